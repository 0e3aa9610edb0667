import { attempt, digest, groupBy, objectKey, typeName } from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import type { CycleReport, LedgerEntry, Review } from '#core/state';
import type { LaneContext } from '../lane/lane-context.ts';
import { makeStep, type Step } from '../steps/step.ts';
import type { Orphan, Survey } from './survey.ts';

const MAX_WITHOUT_APPROVAL = 10;
const MAX_SINGLE_READS = 10;
const MAX_KEPT_LISTED = 300;

interface Absent extends Orphan {
  readonly missedSince: number;
}

/** Asks the cluster now. `unsure` says that some could not be asked about; those are in neither list. */
async function checkGone(
  { cluster }: LaneContext,
  orphans: readonly Orphan[],
): Promise<{ gone: Orphan[]; alive: Orphan[]; unsure: boolean }> {
  const gone: Orphan[] = [];
  const alive: Orphan[] = [];
  for (const group of groupBy(orphans, ({ id }) => `${typeName(id)}/${id.namespace}`).values()) {
    await attempt(async () => {
      const scope = group.length > MAX_SINGLE_READS ? group[0]?.id : undefined;
      const existing = scope && (await cluster.existing(scope, scope.namespace));
      for (const orphan of group) {
        const body = existing ? undefined : (await cluster.read(orphan.id)).body;
        const exists =
          existing?.has(objectKey(orphan.id)) ?? (body !== undefined && readMetadata(body).deletedAt === undefined);
        (exists ? alive : gone).push(orphan);
      }
    });
  }
  return { gone, alive, unsure: gone.length + alive.length < orphans.length };
}

/** The policy that allowed the cycle and the one in force now must both allow removal. */
export function mayInferRemoval({ policy, services }: LaneContext, report: CycleReport): boolean {
  const { spec, problem } = policy.target;
  const always = report.pruneMode === 'Always' && spec.prune.mode.effective === 'Always';
  return always && services.settings.inferredRemoval && !problem && report.revision === policy.routed.revision;
}

export interface Pruning extends Pick<Review, 'retained' | 'kept' | 'held'> {
  readonly steps: readonly Step[];
  /** The ledger entries that change, as they are before the steps. */
  readonly entries: readonly LedgerEntry[];
  readonly unsure: boolean;
}

/**
 * An inventory reports as missing only what the ledger knows, so for any other document of a listed type the cluster is
 * asked. `noted` are the entries of those that it lacks.
 */
async function findAbsent(
  lane: LaneContext,
  orphans: readonly Orphan[],
  isListed: (orphan: Orphan) => boolean,
): Promise<{ absent: Absent[]; noted: LedgerEntry[]; unsure: boolean }> {
  const { planning } = lane;
  const { gone, unsure } = await checkGone(
    lane,
    orphans.filter((orphan) => orphan.entry.missedSince === undefined && isListed(orphan)),
  );
  const noted = gone.map((orphan) => ({ ...orphan, entry: { ...orphan.entry, missedSince: planning.now } }));
  const absent = [...orphans, ...noted].flatMap((orphan) =>
    orphan.entry.missedSince === undefined ? [] : { ...orphan, missedSince: orphan.entry.missedSince },
  );
  return { absent, noted: noted.map(({ entry }) => entry), unsure };
}

/**
 * A large removal waits for `approvePrune`. It is measured by all absent documents, due or not, so that it cannot slip
 * through a type at a time. Its id is a hash of exactly those absences, so an approval covers nothing else.
 */
function holdForApproval({ policy }: LaneContext, going: readonly Absent[], documents: number): Review['held'] {
  if (going.length <= MAX_WITHOUT_APPROVAL || going.length * 2 <= documents) return undefined;
  const id = digest(going.map(({ id, missedSince }) => `${objectKey(id)} ${missedSince}`).sort()).slice(0, 12);
  return policy.target.requests.approvePrune === id ? undefined : { id, documents: going.length };
}

function removal({ planning, services }: LaneContext, { id, entry }: Orphan): Step {
  const uid = entry.live?.uid;
  const tombstones = uid ? [...entry.tombstones, uid] : entry.tombstones;
  const update = { live: undefined, missedSince: undefined, tombstones, seenAt: planning.now, knownAt: services.now() };
  return makeStep(entry, { update, action: { type: 'remove', id, uid }, cause: 'prune' });
}

/** Their ledger entries get no `missedSince`: if the type comes back empty, the grace period starts only then. */
function keptUnserved({ progress, planning }: LaneContext, unserved: readonly Orphan[]): Review['kept'] {
  const since = new Map(progress.review?.kept.map(({ object, missedSince }) => [object, missedSince]));
  return unserved.map(({ id, path }) => ({
    object: objectKey(id),
    path,
    missedSince: since.get(objectKey(id)) ?? planning.now,
  }));
}

/** Decides which documents without an object go. All others are kept, with the time at which they were first missed. */
export async function planPrune(
  lane: LaneContext,
  report: CycleReport,
  { orphans, unserved, documents }: Pick<Survey, 'orphans' | 'unserved' | 'documents'>,
): Promise<Pruning> {
  const { policy, planning } = lane;
  const complete = new Set(report.complete.map(typeName));
  const isListed = ({ id }: Orphan): boolean => complete.has(typeName(id));
  const { absent, noted, unsure } = await findAbsent(lane, orphans, isListed);

  const allowed = mayInferRemoval(lane, report);
  const removeAt = ({ missedSince }: Absent): number => missedSince + policy.target.spec.prune.gracePeriod;
  const going = allowed ? absent : [];
  const due = going.filter((one) => isListed(one) && !one.entry.waiting && removeAt(one) <= planning.now);
  const held = due.length > 0 ? holdForApproval(lane, going, documents) : undefined;
  const confirmed = await checkGone(lane, held ? [] : due);

  const settled = new Set<Orphan>([...confirmed.gone, ...confirmed.alive]);
  const kept = absent
    .filter((one) => !settled.has(one))
    .map((one): Review['kept'][number] => ({
      object: objectKey(one.id),
      path: one.path,
      missedSince: one.missedSince,
      removeAt: allowed ? removeAt(one) : undefined,
    }))
    .concat(keptUnserved(lane, unserved));
  return {
    steps: confirmed.gone.map((orphan) => removal(lane, orphan)),
    entries: [
      ...noted,
      ...confirmed.gone.map(({ entry }) => entry),
      ...confirmed.alive.map(({ entry }) => ({ ...entry, missedSince: undefined })),
    ],
    retained: kept.length,
    kept: kept.slice(0, MAX_KEPT_LISTED),
    held,
    unsure: unsure || confirmed.unsure,
  };
}
