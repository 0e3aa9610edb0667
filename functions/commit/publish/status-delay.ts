import { MINUTE, SECOND } from '#core/data';
import type { BranchProgress } from '#core/state';

// Bringing statuses up to date costs about as much as a push, so a branch that stays busy does it less and less often.

const MIN_DELAY = 3 * SECOND;
const MAX_DELAY = 2 * MINUTE;
const QUIET = 5 * MINUTE;

/** The branch's `lastPush` after one more. */
export function afterPush({ lastPush }: BranchProgress, commit: string, at: number): BranchProgress['lastPush'] {
  const stillBusy = lastPush !== undefined && at < lastPush.at + QUIET;
  return { commit, at, busySince: stillBusy ? (lastPush.busySince ?? lastPush.at) : at };
}

/** How long the newest commit may take to reach the statuses that show it. */
export function statusDelay({ lastPush }: BranchProgress): number {
  const busy = lastPush?.busySince === undefined ? 0 : lastPush.at - lastPush.busySince;
  return Math.min(Math.max(busy / 10, MIN_DELAY), MAX_DELAY);
}
