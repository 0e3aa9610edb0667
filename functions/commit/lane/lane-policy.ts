import { attempt, Problem } from '#core/data';
import {
  type AdmittedTarget,
  admitTarget,
  auditGrace,
  checkReadable,
  folderConflicts,
  grantedRules,
  type RecordReader,
  refOfKey,
} from '#core/records';
import type { RecordServices } from '#core/remotes';
import type { Rule } from '#core/rules';
import {
  type ClaimBinding,
  claimBindingSlot,
  type Lane,
  type Member,
  partitions,
  type RoutedTarget,
  routedTargetSlot,
} from '#core/state';

/** What governs a lane right now, which may not be what governed it when its changes were journaled. */
export interface LanePolicy extends AdmittedTarget {
  readonly lane: Lane;
  readonly ledger: string;
  readonly routed: RoutedTarget;
  readonly rules: readonly Rule[];
  readonly grace: number;
  readonly binding?: ClaimBinding;
}

/** `void` if the target is gone, and `held` while it may not publish. Its status says why. */
export async function resolveLane(
  { state, settings }: RecordServices,
  reader: RecordReader,
  folders: () => Promise<Member[]>,
  { id, target: key }: Pick<Lane, 'id' | 'target'>,
): Promise<LanePolicy | 'held' | 'void'> {
  const target = await reader.load(refOfKey('GitTarget', key));
  if (target?.uid !== id) return 'void';
  const { value } = await attempt(async (): Promise<LanePolicy> => {
    checkReadable(target);
    const admitted = await admitTarget(reader, target);
    const { cluster, destination } = admitted;
    checkReadable(cluster);
    const [routed, members] = await Promise.all([state.get(routedTargetSlot(cluster.uid, id)), folders()]);
    const holdsFolder = members.some((member) => member.key === key) && !folderConflicts(members).has(key);
    if (target.spec.suspend || !routed || !holdsFolder) throw new Problem('Held', 'the target may not publish');
    return {
      ...admitted,
      lane: { branch: destination.branch.key, id, target: key, cluster: cluster.uid },
      ledger: partitions.ledger(id, cluster.uid),
      routed,
      rules: grantedRules(routed.rules, cluster, target),
      binding: target.spec.applierClaimRef && (await state.get(claimBindingSlot(id))),
      grace: auditGrace(cluster, settings),
    };
  });
  return value ?? 'held';
}
