import { objectKey } from '#core/data';
import {
  type CycleReport,
  type JournalEntry,
  type JournaledChange,
  journalSlot,
  type Put,
  parseJournalKey,
  putOf,
  type Stored,
} from '#core/state';
import type { LanePolicy } from '../lane/lane-policy.ts';
import { openBursts } from '../steps/commit-window.ts';

/** What one lane has ready for this round. The keys are the sort keys of journal entries. */
export interface LaneWork {
  readonly policy: LanePolicy;
  readonly changes: readonly JournaledChange[];
  readonly cycles: readonly { sk: string; report: CycleReport }[];
  readonly requests: readonly { record: string; uid: string; message?: string }[];
  /** Someone is waiting, so no window or grace applies. */
  readonly urgent: boolean;
  readonly readKeys: ReadonlySet<string>;
  /** The entries of changes and requests that were taken whole. */
  readonly takenKeys: readonly string[];
  /** Entries cut down to the changes that a commit window still holds, and when the first window closes. */
  readonly remainders: readonly Put[];
  readonly heldUntil?: number;
  /** The first entry that was left for a later round. */
  readonly nextKey?: string;
  /** No change that was journaled by this time was left for a later round. */
  readonly readThrough: number;
  /** The same work for fewer objects, unless it is for just one. */
  narrowed(): LaneWork | undefined;
}

const NARROWING = 4;

/** The changes of all but the first few objects. */
function pastFirstObjects(all: readonly JournaledChange[], count: number): JournaledChange[] {
  const keys = [...new Set(all.map(({ change }) => objectKey(change.object)))];
  const first = new Set(keys.slice(0, count));
  return all.filter(({ change }) => !first.has(objectKey(change.object)));
}

/** Sorts a lane's due entries by what they ask for, and holds back the changes of authors who are still busy. */
export function laneWork(
  policy: LanePolicy,
  entries: readonly Stored<JournalEntry>[],
  nextKey: string | undefined,
  now: number,
  maxObjects: number = Number.POSITIVE_INFINITY,
): LaneWork {
  const all = entries.flatMap(({ value }) => (value.type === 'changes' ? value.changes : []));
  const cycles = entries.flatMap(({ sk, value }) => (value.type === 'cycle' ? { sk, report: value.report } : []));
  const urgent = cycles.some(({ report }) => report.urgent);
  // A reconciler that died after journaling a request journals it again.
  const asked = entries.flatMap(({ value }) => (value.type === 'request' ? value : []));
  const requests = [...new Map(asked.map((request) => [request.uid, request])).values()];
  const window = urgent || requests.length > 0 ? 0 : policy.destination.provider.spec.push.commitWindow;
  const { held, until } = openBursts(all, window, now);
  const left = pastFirstObjects(
    all.filter((item) => !held.has(item)),
    maxObjects,
  );
  for (const item of left) held.add(item);
  // A report or a request is answered only behind all that came before it.
  const isWhole = left.length === 0;
  const ready = all.filter((item) => !held.has(item));
  const takenKeys: string[] = [];
  const remainders: Put[] = [];
  for (const { sk, value } of entries) {
    if (value.type === 'request' && isWhole) takenKeys.push(sk);
    if (value.type !== 'changes') continue;
    const changes = value.changes.filter((item) => held.has(item));
    if (changes.length === 0) takenKeys.push(sk);
    else if (changes.length < value.changes.length)
      remainders.push(putOf(journalSlot(policy.lane.branch, sk), { ...value, changes }));
  }
  return {
    policy,
    changes: ready,
    cycles: isWhole ? cycles : [],
    requests: isWhole ? requests : [],
    urgent,
    readKeys: new Set(entries.map(({ sk }) => sk)),
    takenKeys,
    remainders,
    heldUntil: isWhole ? until : now,
    nextKey,
    readThrough: nextKey ? Math.min(now, parseJournalKey(nextKey).dueAt) : now,
    narrowed() {
      const objects = new Set(ready.map(({ change }) => objectKey(change.object))).size;
      return objects > 1 ? laneWork(policy, entries, nextKey, now, Math.ceil(objects / NARROWING)) : undefined;
    },
  };
}
