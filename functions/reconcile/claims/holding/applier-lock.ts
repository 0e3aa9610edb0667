import * as z from 'zod';
import { attempt, type JsonObject, MINUTE, Problem, sameJson } from '#core/data';
import type { Cluster } from '#core/kube';
import { failed, recordBell } from '#core/reconcile';
import { parseSpec, recordKey, refOfKey, resolveRef } from '#core/records';
import { itemKeys, type Slot } from '#core/state';
import { describeApplier, readApplier } from '../applier/applier.ts';
import { type Hold, holdSchema } from '../applier/hold.ts';
import { handBack } from '../applier/sync-switch.ts';
import { applierNameOf, type ClaimRun, type ClaimState, type Provider } from '../run/claim-run.ts';

/** The queue of claims on one applier. The first owns the lock, and the next inherits its hold when it leaves. */
const applierLockSchema = z.object({ claimants: z.array(z.string()), hold: holdSchema.optional() });
export type ApplierLock = z.infer<typeof applierLockSchema>;

const MAX_SUCCESSOR_WAIT = MINUTE;

export function applierLockSlot(clusterUid: string, applier: string): Slot<ApplierLock> {
  return { ...itemKeys.applierLock(clusterUid, applier), schema: applierLockSchema };
}

function slotOf({ driver, applierName }: ClaimRun, providerUid: string): Slot<ApplierLock> {
  return applierLockSlot(providerUid, describeApplier(driver, applierName));
}

async function readLock(run: ClaimRun): Promise<ApplierLock | undefined> {
  const { provider } = run.saved;
  return provider && run.context.state.get(slotOf(run, provider.uid));
}

/** The hold, if it is this claim's. */
export async function readHold(run: ClaimRun): Promise<Hold | undefined> {
  const lock = await readLock(run);
  return lock?.claimants[0] === run.claim.key ? lock.hold : undefined;
}

export async function storeHold(run: ClaimRun, hold: Hold | undefined): Promise<void> {
  const { provider } = run.saved;
  if (!provider) throw new Error(`${run.claim.key} has no lock to store a hold in`);
  await run.context.state.update(slotOf(run, provider.uid), (lock) => {
    if (lock?.claimants[0] !== run.claim.key) throw new Error(`${run.claim.key} does not hold its applier`);
    return sameJson(lock.hold, hold) ? undefined : { ...lock, hold };
  });
}

/** Joins the lock's queue, and returns the key of the claim that owns it. */
export async function joinLock(run: ClaimRun, { uid, spec }: Provider): Promise<string> {
  const { key } = run.claim;
  const connection: JsonObject = spec.secretRef ? { secretRef: spec.secretRef } : { inCluster: { ...spec.inCluster } };
  await run.save({ provider: { uid, connection }, leavingSince: undefined });
  let first = key;
  await run.context.state.update(slotOf(run, uid), (lock = { claimants: [] }) => {
    first = lock.claimants[0] ?? key;
    return lock.claimants.includes(key) ? undefined : { ...lock, claimants: [...lock.claimants, key] };
  });
  return first;
}

/**
 * The cluster of the locked applier, even if the claim's grant has been withdrawn or the provider deleted since.
 * `undefined` if the provider is deleted and its credential has gone too.
 */
async function lockedCluster(run: ClaimRun, locked: NonNullable<ClaimState['provider']>): Promise<Cluster | undefined> {
  const { reader, remotes } = run.context;
  const ref = resolveRef(run.claim, 'KubeProvider', run.claim.spec.kubeProviderRef);
  const present = await reader.load(ref);
  if (present?.uid === locked.uid) return remotes.cluster(present);
  const spec = parseSpec(ref, locked.connection);
  const former: Provider = { ...ref, key: recordKey(ref), uid: locked.uid, createdAt: 0, spec, requests: {} };
  const { value, issue } = await attempt(() => remotes.cluster(former));
  if (issue && failed(issue).state === 'failing') throw new Problem(issue.reason, issue.message);
  return value;
}

/** Hands the applier back as it was, and forgets the hold. */
export async function endHold(run: ClaimRun, keepTheirs: boolean): Promise<void> {
  const { driver, applierName, saved, context } = run;
  const hold = await readHold(run);
  if (!hold || !saved.provider) return;
  const cluster = await lockedCluster(run, saved.provider);
  const applier = cluster && (await readApplier(cluster, driver, applierName));
  if (applier) await handBack(applier, hold, keepTheirs);
  const fields = { record: run.claim.key, applier: describeApplier(driver, applierName) };
  if (cluster) context.telemetry.info('Applier handed back', fields);
  else context.telemetry.warn('The applier stays held, because its provider and credential are both deleted', fields);
  await storeHold(run, undefined);
}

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
  return now < leavingSince + MAX_SUCCESSOR_WAIT;
}

/** Leaves the lock's queue. The hold passes to the next claim, or is ended if there is none. */
export async function leaveLock(run: ClaimRun): Promise<void> {
  const { provider } = run.saved;
  if (!provider) return;
  const { state, bells } = run.context;
  const { key } = run.claim;
  const slot = slotOf(run, provider.uid);
  // The last claim may not leave while there is a hold. Checking that and leaving must be one conditional write.
  const depart = (lock: ApplierLock | undefined): ApplierLock | undefined => {
    const claimants = lock?.claimants.filter((claimant) => claimant !== key) ?? [];
    return lock && (claimants.length > 0 || !lock.hold) ? { ...lock, claimants } : undefined;
  };
  let left = await state.update(slot, depart);
  if (!left) {
    await endHold(run, false);
    left = await state.update(slot, depart);
  }
  await Promise.all((left?.claimants ?? []).map((claimant) => bells.ring(recordBell(claimant))));
  await run.save({ provider: undefined });
}
