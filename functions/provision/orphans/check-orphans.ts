import pLimit from 'p-limit';
import { attempt, collect, DAY, earliest, SECOND, timestamp } from '#core/data';
import type { Cluster } from '#core/kube';
import { type ObjectMetadata, readMetadata } from '#core/kube/metadata';
import { RecordReader, refOfKey, shortName } from '#core/records';
import type { RecordServices } from '#core/remotes';
import type { Invocation } from '#core/runtime';
import { membersOf } from '#core/state';
import { CdObjects, CLUSTER_TIMEOUT_MS, DRIVERS, unlessUnserved } from '../drivers/cd-objects.ts';
import type { CdType } from '../drivers/driver.ts';
import { INSTALLATION_LABEL } from '../release/identity.ts';
import { releaseGroup } from '../release/release.ts';
import { judgeObject } from './classify-object.ts';
import { type Site, siteSlot } from './driver-namespaces.ts';

const FORGET_IDLE_SITE_MS = 30 * DAY;
const PARALLEL_READS = 8;
/** Enough for the four calls of a deletion. */
const WRAP_UP_MS = 4 * CLUSTER_TIMEOUT_MS + 5 * SECOND;

interface Found {
  readonly type: CdType;
  readonly metadata: ObjectMetadata;
}

/** Every object with this installation's label, in the order of deletion. Throws unless the listing is complete. */
async function listObjects(cluster: Cluster, site: Site, installationId: string): Promise<Found[]> {
  const labelSelector = `${INSTALLATION_LABEL}=${installationId}`;
  const found: Found[] = [];
  for (const type of DRIVERS[site.driver].types) {
    const listing = cluster.list(type, { namespace: site.driverNamespace, labelSelector, metadataOnly: true });
    const pages = (await collect(listing).catch(unlessUnserved)) ?? [];
    found.push(...pages.flatMap(({ items }) => items.map((item) => ({ type, metadata: readMetadata(item) }))));
  }
  return found;
}

/** Whether an application has the same Helm release as this orphan, whose cascade would uninstall it. */
async function isReleaseClaimed(
  { state }: RecordServices,
  cluster: Cluster,
  site: Site,
  { type, metadata }: Found,
): Promise<boolean> {
  const live = await cluster.get(type, metadata.namespace, metadata.name);
  if (!live) return false;
  return (await membersOf(state, releaseGroup(site.provider, DRIVERS[site.driver].placeOf(live)))).length > 0;
}

/** Deletes an orphan unless a last look at its record or at itself says otherwise. Gives the reason if it did not. */
async function removeOrphan(
  services: RecordServices,
  cluster: Cluster,
  site: Site,
  orphan: Found,
): Promise<string | undefined> {
  const { type, metadata } = orphan;
  const judgement = await judgeObject(services, site, metadata);
  if (judgement.is !== 'orphan') return 'its record is back';
  const objects = new CdObjects(cluster, services.settings.installationId, judgement.address);
  const [releaseType] = DRIVERS[site.driver].types;
  const { value: why, issue } = await attempt(async () => {
    if (type === releaseType && (await isReleaseClaimed(services, cluster, site, orphan))) {
      return 'deleting it would uninstall the Helm release of another application';
    }
    if (type !== releaseType && (await objects.isStaying(releaseType))) return `its ${releaseType.kind} is still there`;
    return (await objects.remove(type, metadata.uid)) === 'foreign' ? 'it changed after it was listed' : undefined;
  });
  return issue ? `the deletion failed (${issue.reason})` : why;
}

/** Finds the CD objects at a site whose record is gone, and removes those whose time has come, if the stack says so. */
export async function checkSite(services: RecordServices, invocation: Invocation, key: string): Promise<void> {
  const { state, records, remotes, settings, telemetry, bells, now } = services;
  const slot = siteSlot(key);
  const site = await state.get(slot);
  if (!site) return;
  const ref = refOfKey('KubeProvider', site.provider);
  const where = { source_cluster: shortName(ref), namespace: site.driverNamespace };
  const { idleSince = now() } = site;
  const rest = (): Promise<void> =>
    now() > idleSince + FORGET_IDLE_SITE_MS
      ? state.delete(slot)
      : state.put(slot, { ...site, orphanedAt: {}, idleSince });

  const provider = await new RecordReader(records, state).load(ref);
  if (!provider) {
    telemetry.info('Skipped the orphan check', { ...where, why: 'the provider does not exist' });
    return rest();
  }
  const { value: listing, issue } = await attempt(async () => {
    const cluster = await remotes.cluster(provider, CLUSTER_TIMEOUT_MS);
    return { cluster, found: await listObjects(cluster, site, settings.installationId) };
  });
  if (!listing) {
    return telemetry.warn('Skipped the orphan check', {
      ...where,
      why: `the listing is incomplete: ${issue?.message}`,
    });
  }
  if (listing.found.length === 0) return rest();

  const about = ({ type, metadata }: Found): Record<string, string> => ({
    ...where,
    kind: type.kind,
    name: metadata.name,
  });
  const judged = await pLimit(PARALLEL_READS).map(listing.found, async (found) => {
    const judgement = await judgeObject(services, site, found.metadata);
    if (judgement.is === 'unclear') telemetry.info('Kept a CD object', { ...about(found), why: judgement.why });
    return judgement.is === 'orphan' ? [{ ...found, since: site.orphanedAt[found.metadata.uid] ?? now() }] : [];
  });
  const orphans = judged.flat();
  const orphanedAt = Object.fromEntries(orphans.map(({ metadata, since }) => [metadata.uid, since]));
  await state.put(slot, { ...site, orphanedAt, idleSince: undefined });

  const { enabled, graceMs } = settings.orphanRemoval;
  let wakeAt: number | undefined;
  for (const orphan of orphans) {
    const dueAt = orphan.since + graceMs;
    let why: string | undefined;
    if (orphan.metadata.deletedAt !== undefined) why = 'it is already being deleted';
    else if (!enabled) why = "the stack's orphanRemoval is off";
    else if (now() < dueAt || invocation.getRemainingTimeInMillis() < WRAP_UP_MS) {
      why = now() < dueAt ? `its grace period lasts until ${timestamp(dueAt)}` : 'time ran out; the check goes on';
      wakeAt = earliest(wakeAt, dueAt);
    } else why = await removeOrphan(services, listing.cluster, site, orphan);
    telemetry.warn(why ? 'Kept an orphan' : 'Deleted an orphan', { ...about(orphan), why });
  }
  if (wakeAt !== undefined) await bells.ringAt({ to: 'provision', key }, wakeAt);
}
