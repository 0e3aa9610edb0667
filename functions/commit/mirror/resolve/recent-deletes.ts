import { groupBy, objectKey } from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import { bodyOf, type Change, type ChangeOf, isCollection, type JournaledChange, requestId, timeOf } from '#core/state';
import type { LaneContext } from '../lane/lane-context.ts';
import type { Ledger } from '../lane/ledger.ts';
import { retryLater, type Wait } from '../lane/waits.ts';
import { findGone, isInScope } from './expand-deletes.ts';

// A delete that names no object leaves no mark on one that the ledger has not heard of. So the last few are kept, and a
// late event from before one of them cannot bring its object back.

const REMEMBERED = 16;

type Collection = ChangeOf<'collection'>;

function deletesAmong(items: readonly JournaledChange[]): Collection[] {
  return items
    .filter(isCollection)
    .map(({ change }) => change)
    .filter(({ cause, dryRun }) => cause !== 'generate-name' && !dryRun);
}

/** The deletes to remember after a round with these changes. */
export function nextRecentDeletes(known: readonly Collection[], items: readonly JournaledChange[]): Collection[] {
  const distinct = new Map([...known, ...deletesAmong(items)].map((change) => [requestId(change.request), change]));
  return [...distinct.values()].slice(-REMEMBERED);
}

/** A namespace's or a type's objects can still be read and written for a while after its delete. */
function isOfOlderObject(change: Change, deletion: Collection): boolean {
  const createdAt = deletion.cause === 'delete-collection' ? undefined : readMetadata(bodyOf(change)).createdAt;
  return Math.min(timeOf(change), createdAt ?? Number.POSITIVE_INFINITY) < timeOf(deletion);
}

/** Gives a delete for each object that is first heard of from before a remembered delete, and is gone. */
export async function repeatRecentDeletes(
  lane: LaneContext,
  ledger: Ledger,
  items: readonly JournaledChange[],
): Promise<{ changes: JournaledChange[]; waits: Wait[] }> {
  const { now } = lane.planning;
  const inRound = new Set(deletesAmong(items).map(({ request }) => requestId(request)));
  const recent = (lane.progress.recentDeletes ?? [])
    .filter(({ request }) => !inRound.has(requestId(request)))
    .sort((a, b) => timeOf(a) - timeOf(b));
  const changes: JournaledChange[] = [];
  const waits: Wait[] = [];
  const news = items.filter(({ change }) => {
    if (change.op !== 'write' && change.op !== 'found') return false;
    const { live, seenAt } = ledger.get(change.object);
    return !live && seenAt <= timeOf(change);
  });
  for (const deletion of recent) {
    const overtaken = news.filter(
      ({ change }) => isOfOlderObject(change, deletion) && isInScope(deletion, change.object),
    );
    const objects = [...groupBy(overtaken, ({ change }) => objectKey(change.object)).values()];
    const candidates = objects.flatMap(([first]) => (first ? { object: first.change.object } : []));
    const item = { change: deletion, receivedAt: now };
    const gone = await findGone(lane, item, candidates);
    changes.push(...gone.changes);
    if (gone.issue || gone.isPartial) waits.push(retryLater(now, deletion.object, [item]));
  }
  return { changes, waits };
}
