import { compareVersions } from '#core/kube/metadata';
import type { ApiRequest, JournaledChange, LedgerEntry, LiveState, Publication } from '#core/state';
import { HISTORY_LENGTH } from '../steps/next-entry.ts';
import { managerOf, type Observation, type PlanContext, wholeSecond } from '../steps/observation.ts';

export function lastWriteAt(live: LiveState): number {
  return Math.max(0, ...Object.values(live.managers));
}

/** The entries of `managedFields` that this request can have stamped. One that only removes fields stamps none. */
function stampsOf(request: ApiRequest, live: LiveState): string[] {
  const recent = Object.keys(live.managers).filter(
    (key) => (live.managers[key] ?? 0) >= wholeSecond(request.startedAt),
  );
  return recent.filter((key) => request.manager === undefined || managerOf(key) === request.manager);
}

/** Whether the ledger already holds this state of the object, or a later one. */
export function isStale(entry: LedgerEntry, state: Pick<LiveState, 'uid' | 'resourceVersion'>, at: number): boolean {
  if (state.uid && entry.tombstones.includes(state.uid)) return true;
  const order = entry.live && compareVersions(state.resourceVersion, entry.live.resourceVersion);
  return order === undefined ? at < entry.seenAt : order <= 0;
}

/**
 * Whether a body holds more than its own request did: `expected` if the event for that should still come, and
 * `unknowable` if the object is older than the rules and there is nothing to compare it with.
 */
export function missingEvent(
  entry: LedgerEntry,
  { live, metadata: { createdAt = 0 } }: Observation,
  request: ApiRequest,
  context: PlanContext,
): 'none' | 'expected' | 'unknowable' {
  if (request.verb === 'create') return 'none';
  const before = entry.live?.uid === live.uid ? entry.live : undefined;
  const own = stampsOf(request, live);
  const byOtherManager = Object.entries(live.managers).some(
    ([key, time]) => !own.includes(key) && time > (before?.managers[key] ?? 0),
  );
  const skippedGeneration = before
    ? (live.generation ?? 0) > (before.generation ?? Number.POSITIVE_INFINITY) + 1
    : (live.generation ?? 0) > 1;
  // A manager's second write within a second changes no timestamp, so it could pass for the work of a later empty patch.
  const unstamped = before && before.hash !== live.hash && request.manager !== undefined && !leftTrace(request, live);
  const mayHideWrite = unstamped && live.owned >= before.owned && lastWriteAt(before) >= wholeSecond(entry.seenAt);
  if (!byOtherManager && !skippedGeneration && !mayHideWrite) return 'none';
  return before || createdAt >= wholeSecond(context.revisedAt) ? 'expected' : 'unknowable';
}

/** Whether anything in the object shows that this request, and not just an earlier one, wrote it. */
export function leftTrace(request: ApiRequest, live: LiveState): boolean {
  return lastWriteAt(live) === 0 || stampsOf(request, live).length > 0;
}

/** What a stale event says about the state that it wrote. With no version, only its time places it. */
export interface StaleWrite {
  readonly request: ApiRequest;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly live?: LiveState;
}

/** The commit that holds a stale write's change without naming its user, if there is one. */
export function uncreditedWrite(
  entry: LedgerEntry,
  { request, uid, resourceVersion, live }: StaleWrite,
): Publication | undefined {
  const order = (publication: Publication): number | undefined =>
    resourceVersion === undefined ? undefined : compareVersions(publication.resourceVersion ?? '', resourceVersion);
  const index = entry.history.findIndex((publication) =>
    resourceVersion === undefined
      ? publication.at > request.startedAt
      : publication.uid === uid && (order(publication) ?? -1) >= 0,
  );
  const publication = entry.history[index];
  const previous = entry.history[index - 1];
  if (!publication?.resourceVersion || publication.users.includes(request.user)) return undefined;
  // It may belong to a commit that is no longer remembered.
  if (index === 0 && entry.history.length >= HISTORY_LENGTH) return undefined;
  // It came after the request that wrote this very version, so it changed nothing.
  if (order(publication) === 0 && request.startedAt >= publication.at) return undefined;
  if (!live) return publication;
  if (live.hash === previous?.hash) return undefined;
  const onlyRemoved = previous !== undefined && lastWriteAt(live) <= previous.at;
  return leftTrace(request, live) || onlyRemoved ? publication : undefined;
}

/** The commit that removed the document after this request, without naming its user, if there is one. */
export function uncreditedDelete(
  entry: LedgerEntry,
  request: ApiRequest,
  uid: string | undefined,
): Publication | undefined {
  const next = entry.history.find(
    (publication) => publication.at > request.startedAt && (uid === undefined || publication.uid === uid),
  );
  return next && !next.resourceVersion && !next.users.includes(request.user) ? next : undefined;
}

/** The requests of people, as opposed to controllers, that wrote or scaled, in order. */
export function writersOf(items: readonly JournaledChange[]): ApiRequest[] {
  return items.flatMap(({ change }) =>
    (change.op === 'write' || change.op === 'scale') && !change.request.controller ? change.request : [],
  );
}
