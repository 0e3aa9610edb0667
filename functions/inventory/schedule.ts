import { issueOf, MINUTE, type Problem, SECOND } from '#core/data';
import { KubeError } from '#core/kube';
import { type ClusterProgress, nextFailure, type RoutedTarget } from '#core/state';
import type { Cycle } from './cycle.ts';

// When a cluster's cycles run. Requests are state and not messages, so any number of them fold into one cycle. Pure.

// A new CRD is served a moment after it is created.
const SETTLE_MS = 2 * SECOND;
const MAX_RETRY_AFTER = 5 * MINUTE;

export const NO_PROGRESS: ClusterProgress = { startedAt: 0, endedAt: 0, nextAt: 0, served: {} };

/** Notes that something happened at `since` which calls for a cycle, unless one has begun that must have seen it. */
export function noteChange(progress: ClusterProgress, since: number | undefined): ClusterProgress {
  if (since === undefined || since + SETTLE_MS <= progress.startedAt) return progress;
  return { ...progress, wantedAt: Math.max(progress.wantedAt ?? 0, progress.failure ? since : since + SETTLE_MS) };
}

/** When the next cycle for all targets is due. */
export function dueAt({ endedAt, failure, wantedAt }: ClusterProgress, interval: number): number {
  const retryAt = failure?.retryAt ?? Number.POSITIVE_INFINITY;
  // A short interval may cut the backoff short, but not a wait that the API server asked for.
  const regular = failure?.reason === 'Throttled' ? retryAt : Math.min(retryAt, endedAt + interval);
  return Math.min(regular, wantedAt ?? regular);
}

/** Whether the target's `demand` hash is new. One that a failed cycle has tried is left to the backoff. */
export function wantsOwnCycle({ failure, tried, served }: ClusterProgress, { uid, demand }: RoutedTarget): boolean {
  return demand !== (failure ? tried?.[uid] : served[uid]?.demand);
}

/** If `outcome` is a 429, the time until which the API server asked to be left alone. */
export function throttledUntil(outcome: unknown, now: number): number | undefined {
  if (!(outcome instanceof KubeError && outcome.reason === 'Throttled')) return undefined;
  return now + Math.min(outcome.retryAfterMs ?? SECOND, MAX_RETRY_AFTER);
}

/** A cycle that has succeeded or failed. */
interface EndedCycle extends Pick<Cycle, 'startedAt' | 'scheduled'> {
  readonly endedAt: number;
  readonly interval: number;
  /** All the cluster's targets, whether it served them or not. */
  readonly routed: readonly RoutedTarget[];
}

function ended(before: ClusterProgress, run: EndedCycle, change: Partial<ClusterProgress>): ClusterProgress {
  const { startedAt, endedAt } = run;
  const wantedAt = (before.wantedAt ?? 0) > startedAt ? before.wantedAt : undefined;
  const after = { ...before, ...(run.scheduled && { startedAt, endedAt, wantedAt }), ...change };
  return { ...after, nextAt: dueAt(after, run.interval) };
}

/** `served` holds the targets that the cycle reported to. One that a scheduled cycle skipped gets its own later. */
export function afterSuccess(
  before: ClusterProgress,
  run: EndedCycle,
  served: ClusterProgress['served'],
  serverVersion: string,
): ClusterProgress {
  const all = run.routed.flatMap(({ uid }) => {
    const earlier = before.served[uid];
    // An empty `demand` equals no target's, so `wantsOwnCycle` becomes true.
    const entry = served[uid] ?? (earlier && run.scheduled ? { ...earlier, demand: '' } : earlier);
    return entry ? [[uid, entry] as const] : [];
  });
  return ended(before, run, { served: Object.fromEntries(all), serverVersion, failure: undefined, tried: undefined });
}

export function afterFailure(before: ClusterProgress, run: EndedCycle, problem: Problem): ClusterProgress {
  const failure = nextFailure(before.failure, issueOf(problem), run.endedAt);
  return ended(before, run, {
    failure: { ...failure, retryAt: Math.max(failure.retryAt, throttledUntil(problem, run.endedAt) ?? 0) },
    tried: Object.fromEntries(run.routed.map(({ uid, demand }) => [uid, demand])),
  });
}
