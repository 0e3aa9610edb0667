import { backoff } from '#core/data';
import { type BranchProgress, type Failure, nextFailure } from '#core/state';

// A committer that runs out of memory or time stores nothing. The next one knows only that the lease was not released.

export const INTERRUPTED = 'Interrupted';
/** One interruption can be a deployment. From this many in a row, committers note which lane they are in. */
export const WATCH_FROM_INTERRUPTIONS = 2;
// Each attempt holds the branch up until its bell comes back, so the backoff starts at about a minute.
const BACKOFF_HEAD_START = 6;

function nextInterruption(previous: Failure | undefined, what: string, now: number): Failure {
  const message =
    `The commit function was stopped again while it ${what}, probably for lack of memory or time. Its log says ` +
    'which; give it more, or mirror less in one target';
  const failure = nextFailure(previous, { reason: INTERRUPTED, message }, now);
  return { ...failure, retryAt: now + backoff(failure.count + BACKOFF_HEAD_START) };
}

/** The progress that a committer starts from, if the last one died. The lane that it was in fails, or else the branch. */
export function afterInterruption(progress: BranchProgress, now: number): BranchProgress {
  const { workingOn, laneFailures, failure } = progress;
  const interruptions = (progress.interruptions ?? 0) + 1;
  const next = { ...progress, interruptions, workingOn: undefined };
  if (workingOn) {
    const own = nextInterruption(laneFailures?.[workingOn], "worked on this target's changes", now);
    return { ...next, laneFailures: { ...laneFailures, [workingOn]: own } };
  }
  if (interruptions <= WATCH_FROM_INTERRUPTIONS) return next;
  return { ...next, failure: nextInterruption(failure, 'fetched or pushed this branch', now) };
}
