import { digest, MINUTE } from '#core/data';
import { recordKey, refOfKey, resolveRef } from '#core/records';
import { applierNameOf, type ClaimRun } from '../run/claim-run.ts';
import { readSeat } from './applier-lock.ts';

const MAX_WAIT = MINUTE;

/** The keys of the claims on the same applier that this one's former targets name now. */
async function successorsOf({ claim, applierName, memory, context }: ClaimRun): Promise<string[]> {
  const { reader } = context;
  const providerKey = recordKey(resolveRef(claim, 'KubeProvider', claim.spec.kubeProviderRef));
  const keys: string[] = [];
  for (const key of Object.values(memory.bound)) {
    const named = (await reader.load(refOfKey('GitTarget', key)))?.spec.applierClaimRef;
    if (named?.kind !== claim.kind || named.name === claim.name) continue;
    const ref = resolveRef(claim, named.kind, named);
    const spec = (await reader.spec(ref))?.spec;
    const sameProvider = spec && recordKey(resolveRef(ref, 'KubeProvider', spec.kubeProviderRef)) === providerKey;
    if (sameProvider && digest(applierNameOf(ref, spec)) === digest(applierName)) keys.push(recordKey(ref));
  }
  return keys;
}

/** A target that moves to another claim rings both. The holder waits for the other, or the applier would run in between. */
export async function awaitsSuccessor(run: ClaimRun): Promise<boolean> {
  const successors = await successorsOf(run);
  const seat = await readSeat(run);
  if (!seat?.hold || successors.length === 0 || seat.claimants.length > 1) return false;
  const now = run.context.now();
  const { leavingSince = now } = run.memory;
  await run.remember({ leavingSince });
  return now < leavingSince + MAX_WAIT;
}
