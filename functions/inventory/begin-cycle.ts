import { randomUUID } from 'node:crypto';
import { sameJson } from '#core/data';
import type { Cluster } from '#core/kube';
import { type RecordServices, servedTypesSlot } from '#core/remotes';
import type { ClusterProgress, RoutedTarget } from '#core/state';
import type { Cycle, Participant } from './cycle.ts';
import { planPasses } from './plan-passes.ts';

/** A cycle that is to begin. */
export interface CycleRequest extends Pick<Cycle, 'scheduled' | 'startedAt'> {
  readonly targets: readonly RoutedTarget[];
}

function participantOf(
  target: RoutedTarget,
  last: ClusterProgress['served'][string] | undefined,
  id: string,
  startedAt: number,
): Participant {
  const { revision, demand, request, barrier, pruneMode } = target;
  const urgent =
    (request !== undefined && request !== last?.request) || (barrier !== undefined && barrier !== last?.barrier);
  const asked = { revision, demand, request, barrier, pruneMode, urgent };
  const found = { objects: 0, complete: [], incomplete: [], unknown: [], unencrypted: [] };
  return {
    target,
    snapshot: last?.revision === revision ? (last.owed ?? []) : [{}],
    owed: [],
    report: { id, startedAt, endedAt: startedAt, ...asked, ...found },
    findings: 0,
    deferred: 0,
  };
}

/** Discovers the cluster's types and plans the lists. Throws a `Problem` if the cluster cannot be used at all. */
export async function beginCycle(
  { state, settings }: RecordServices,
  cluster: Cluster,
  clusterUid: string,
  { targets, scheduled, startedAt }: CycleRequest,
  served: ClusterProgress['served'],
): Promise<Cycle> {
  const [{ version }, discovery, earlier = []] = await Promise.all([
    cluster.check(),
    cluster.discover(),
    state.get(servedTypesSlot(clusterUid)),
  ]);
  // A group whose discovery failed keeps its earlier types, because the committer needs them for its events.
  const types = [
    ...discovery.types,
    ...earlier.filter((type) => discovery.failedGroups.some(({ group }) => group === type.group)),
  ];
  if (!sameJson(types, earlier)) await state.put(servedTypesSlot(clusterUid), types);

  const id = randomUUID();
  const participants = targets.map((target) => participantOf(target, served[target.uid], id, startedAt));
  const passes = planPasses(participants, discovery, earlier, settings.sensitiveTypes);
  return { id, startedAt, scheduled, serverVersion: version, shares: participants, passes, counts: {} };
}
