import { MINUTE, sameJson } from '#core/data';
import { recordKey, refOfKey, resolveRef } from '#core/records';
import { applierNameOf, type ClaimRun } from '../run/claim-run.ts';
import { readLock } from './applier-lock.ts';

const MAX_WAIT = MINUTE;

/** The keys of the claims on the same applier that this one's former targets name now. */
async function successorsOf({ claim, applierName, saved, context }: ClaimRun): Promise<string[]> {
  const { reader } = context;
  const providerKey = recordKey(resolveRef(claim, 'KubeProvider', claim.spec.kubeProviderRef));
  const keys: string[] = [];
  for (const key of Object.values(saved.bound)) {
    const named = (await reader.load(refOfKey('GitTarget', key)))?.spec.applierClaimRef;
    if (named?.kind !== claim.kind || named.name === claim.name) continue;
    const ref = resolveRef(claim, named.kind, named);
    const spec = (await reader.spec(ref))?.spec;
    const sameProvider = spec && recordKey(resolveRef(ref, 'KubeProvider', spec.kubeProviderRef)) === providerKey;
    if (sameProvider && sameJson(applierNameOf(ref, spec), applierName)) keys.push(recordKey(ref));
  }
  return keys;
}

/** If its targets move to another claim, the holder waits until that one queues, or the applier would run meanwhile. */
export async function awaitsSuccessor(run: ClaimRun): Promise<boolean> {
  const successors = await successorsOf(run);
  const lock = await readLock(run);
  if (!lock?.hold || successors.length === 0 || lock.claimants.length > 1) return false;
  const now = run.context.now();
  const { leavingSince = now } = run.saved;
  await run.save({ leavingSince });
  return now < leavingSince + MAX_WAIT;
}
