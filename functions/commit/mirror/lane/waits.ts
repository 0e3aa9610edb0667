import { earliest, groupBy, type Issue, MINUTE, type ObjectRef, objectKey, SECOND, stringifyJson } from '#core/data';
import {
  bodyOf,
  type JournaledChange,
  journalChanges,
  type Lane,
  type LedgerEntry,
  type Put,
  requestOf,
  withoutBody,
} from '#core/state';
import { ROUND_FULL } from './cluster-reader.ts';
import type { Ledger } from './ledger.ts';

// For an object that cannot be written or read for a long time.
const MAX_WAITING_PER_OBJECT = 200;
const MAX_WAITING_TEXT = 4_000_000;
const MAX_REASON_LENGTH = 500;
const MAX_RETRY_DELAY = 5 * MINUTE;

/** Changes that go back to the journal. The next change of `object` recalls them before their time. */
export interface Wait {
  readonly object: ObjectRef;
  readonly changes: readonly JournaledChange[];
  readonly until: number;
  /** Set if they wait for a read of the cluster, which failed or for which the round had no time or room left. */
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
  if (issue.reason === ROUND_FULL) return { object, changes, until: now, read: 'postponed' };
  return { ...retryLater(now, object, changes), read: 'failed' };
}

export function setAside(now: number, object: ObjectRef, changes: readonly JournaledChange[], reason: string): Wait {
  return { ...retryLater(now, object, changes), refused: reason.slice(0, MAX_REASON_LENGTH) };
}

/** The `objectKey` of each object whose changes were set aside. */
export function refusedObjects(waits: readonly Wait[]): Set<string> {
  return new Set(waits.filter(({ refused }) => refused !== undefined).map(({ object }) => objectKey(object)));
}

/**
 * The newest changes hold what the older ones did. So past the limits the older ones lose their bodies, and then all
 * but each user's last of each verb go, which still names everyone.
 */
function withinLimits(oldestFirst: readonly JournaledChange[]): JournaledChange[] {
  const kept: JournaledChange[] = [];
  const named = new Set<string>();
  let text = 0;
  for (const item of oldestFirst.toReversed()) {
    const request = requestOf(item.change);
    const act = request ? `${request.verb} ${request.user}` : item.change.op;
    const isOld = kept.length >= MAX_WAITING_PER_OBJECT;
    if (isOld && named.has(act)) continue;
    named.add(act);
    kept.push(isOld || text > MAX_WAITING_TEXT ? { ...item, change: withoutBody(item.change) } : item);
    text += stringifyJson(bodyOf(item.change) ?? '').length;
  }
  return kept.reverse();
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
    const journaled = journalChanges(lane, object.name ? withinLimits(all) : all, until);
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
