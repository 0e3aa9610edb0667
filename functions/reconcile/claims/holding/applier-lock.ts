import * as z from 'zod';
import { attempt, digest, type JsonObject, Problem } from '#core/data';
import type { Cluster } from '#core/kube';
import { failed, recordBell } from '#core/reconcile';
import { type Loaded, parseSpec, recordKey, resolveRef } from '#core/records';
import { itemKeys, type Slot } from '#core/state';
import { describeApplier, readApplier } from '../applier/applier.ts';
import { type Hold, holdSchema } from '../applier/hold.ts';
import { handBack } from '../applier/sync-switch.ts';
import type { ClaimRun, Memory } from '../run/claim-run.ts';

type Provider = Loaded<'KubeProvider'>;

/** One applier's claimants, of which the first holds it. The hold is here so that the next one inherits it. */
const seatSchema = z.object({ claimants: z.array(z.string()), hold: holdSchema.optional() });
export type Seat = z.infer<typeof seatSchema>;

export function seatSlot(clusterUid: string, applier: string): Slot<Seat> {
  return { ...itemKeys.applierLock(clusterUid, applier), schema: seatSchema };
}

function slotOf({ driver, applierName }: ClaimRun, providerUid: string): Slot<Seat> {
  return seatSlot(providerUid, describeApplier(driver, applierName));
}

export async function readSeat(run: ClaimRun): Promise<Seat | undefined> {
  const { provider } = run.memory;
  return provider && run.context.state.get(slotOf(run, provider.uid));
}

/** The hold, if it is this claim's. */
export async function readHold(run: ClaimRun): Promise<Hold | undefined> {
  const seat = await readSeat(run);
  return seat?.claimants[0] === run.claim.key ? seat.hold : undefined;
}

export async function storeHold(run: ClaimRun, hold: Hold | undefined): Promise<void> {
  const { provider } = run.memory;
  if (!provider) throw new Error(`${run.claim.key} has no seat to store a hold in`);
  await run.context.state.update(slotOf(run, provider.uid), (seat) => {
    if (seat?.claimants[0] !== run.claim.key) throw new Error(`${run.claim.key} does not hold its applier`);
    return digest(seat.hold) === digest(hold) ? undefined : { ...seat, hold };
  });
}

/** Joins the applier's claimants, and gives the key of the first. */
export async function takeSeat(run: ClaimRun, { uid, spec }: Provider): Promise<string> {
  const { key } = run.claim;
  const connection: JsonObject = spec.secretRef ? { secretRef: spec.secretRef } : { inCluster: { ...spec.inCluster } };
  await run.remember({ provider: { uid, connection }, leavingSince: undefined });
  let first = key;
  await run.context.state.update(slotOf(run, uid), (seat = { claimants: [] }) => {
    first = seat.claimants[0] ?? key;
    return seat.claimants.includes(key) ? undefined : { ...seat, claimants: [...seat.claimants, key] };
  });
  return first;
}

/**
 * The cluster in which the claim has its seat, whatever has become of its grant or of the provider since.
 * `undefined` if the provider is deleted and its credential has gone too.
 */
async function seatedCluster(run: ClaimRun, seated: NonNullable<Memory['provider']>): Promise<Cluster | undefined> {
  const { reader, remotes } = run.context;
  const ref = resolveRef(run.claim, 'KubeProvider', run.claim.spec.kubeProviderRef);
  const present = await reader.load(ref);
  if (present?.uid === seated.uid) return remotes.cluster(present);
  const spec = parseSpec(ref, seated.connection);
  const former: Provider = { ...ref, key: recordKey(ref), uid: seated.uid, createdAt: 0, spec, requests: {} };
  const { value, issue } = await attempt(() => remotes.cluster(former));
  if (issue && failed(issue).state === 'failing') throw new Problem(issue.reason, issue.message);
  return value;
}

/** Hands the applier back as it was, and forgets the hold. */
export async function endHold(run: ClaimRun, yielding: boolean): Promise<void> {
  const { driver, applierName, memory, context } = run;
  const hold = await readHold(run);
  if (!hold || !memory.provider) return;
  const cluster = await seatedCluster(run, memory.provider);
  const applier = cluster && (await readApplier(cluster, driver, applierName));
  if (applier) await handBack(applier, hold, yielding);
  const fields = { record: run.claim.key, applier: describeApplier(driver, applierName) };
  if (cluster) context.telemetry.info('Applier handed back', fields);
  else context.telemetry.warn('The applier stays held, because its provider and credential are both deleted', fields);
  await storeHold(run, undefined);
}

/** Passes the hold to the next claimant, or ends it if there is none. */
export async function leaveSeat(run: ClaimRun): Promise<void> {
  const { provider } = run.memory;
  if (!provider) return;
  const { state, bells } = run.context;
  const { key } = run.claim;
  const slot = slotOf(run, provider.uid);
  // The last to leave must hand back, so the check and the departure are one write.
  const depart = (seat: Seat | undefined): Seat | undefined => {
    const claimants = seat?.claimants.filter((claimant) => claimant !== key) ?? [];
    return seat && (claimants.length > 0 || !seat.hold) ? { ...seat, claimants } : undefined;
  };
  let left = await state.update(slot, depart);
  if (!left) {
    await endHold(run, false);
    left = await state.update(slot, depart);
  }
  await Promise.all((left?.claimants ?? []).map((claimant) => bells.ring(recordBell(claimant))));
  await run.remember({ provider: undefined });
}
