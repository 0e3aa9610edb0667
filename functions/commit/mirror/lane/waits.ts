import { earliest, groupBy, type Issue, MINUTE, type ObjectRef, objectKey, SECOND } from '#core/data';
import { type JournaledChange, journalChanges, type Lane, type LedgerEntry, type Put } from '#core/state';
import { OUT_OF_TIME } from './cluster-reader.ts';
import type { Ledger } from './ledger.ts';

// For an object that cannot be written or read for a long time. The newest changes hold what the older ones did.
const MAX_WAITING_PER_OBJECT = 200;
const MAX_REASON_LENGTH = 500;
const MAX_RETRY_DELAY = 5 * MINUTE;

/** Changes that go back to the journal. The next change of `object` recalls them before their time. */
export interface Wait {
  readonly object: ObjectRef;
  readonly changes: readonly JournaledChange[];
  readonly until: number;
  /** Set if they wait for a read of the cluster, which failed or for which the round had no time left. */
  readonly read?: 'failed' | 'postponed';
  /** Set if they cannot be written, with the reason that the target's status shows. */
  readonly refused?: string;
}

/** Waits as long again as the changes have waited so far, so the delay doubles from a second. */
export function retryLater(now: number, object: ObjectRef, changes: readonly JournaledChange[]): Wait {
  const age = changes.reduce((most, { receivedAt }) => Math.max(most, now - receivedAt), SECOND);
  return { object, changes, until: now + Math.min(age, MAX_RETRY_DELAY) };
}

export function retryRead(now: number, object: ObjectRef, changes: readonly JournaledChange[], issue: Issue): Wait {
  if (issue.reason === OUT_OF_TIME) return { object, changes, until: now, read: 'postponed' };
  return { ...retryLater(now, object, changes), read: 'failed' };
}

export function setAside(now: number, object: ObjectRef, changes: readonly JournaledChange[], reason: string): Wait {
  return { ...retryLater(now, object, changes), refused: reason.slice(0, MAX_REASON_LENGTH) };
}

/** The `objectKey` of each object whose changes were set aside. */
export function refusedObjects(waits: readonly Wait[]): Set<string> {
  return new Set(waits.filter(({ refused }) => refused !== undefined).map(({ object }) => objectKey(object)));
}

/** Journal entries for the waiting changes, and the ledger with each object's entry pointing at its own. */
export function journalWaits(
  lane: Lane,
  ledger: Ledger,
  waits: readonly Wait[],
): { puts: Put[]; ledger: Ledger; wakeAt?: number } {
  const puts: Put[] = [];
  const entries: LedgerEntry[] = [];
  let wakeAt: number | undefined;
  for (const own of groupBy(waits, ({ object }) => objectKey(object)).values()) {
    const { object, until } = own.reduce((soonest, wait) => (wait.until < soonest.until ? wait : soonest));
    const all = own.flatMap(({ changes }) => changes).sort((a, b) => a.receivedAt - b.receivedAt);
    // Requests that name no object each stand for other objects, so a newer one does not make up for an older.
    const journaled = journalChanges(lane, object.name ? all.slice(-MAX_WAITING_PER_OBJECT) : all, until);
    entries.push({
      ...ledger.get(object),
      waiting: journaled.length > 0 ? journaled.map(({ sk }) => sk) : undefined,
      refused: own.findLast(({ refused }) => refused !== undefined)?.refused,
    });
    puts.push(...journaled);
    if (journaled.length > 0) wakeAt = earliest(wakeAt, until);
  }
  return { puts, ledger: ledger.with(entries), wakeAt };
}
