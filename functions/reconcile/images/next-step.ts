import { MINUTE } from '#core/data';
import type { RunState } from '#core/images';
import { failed } from '#core/reconcile';
import type { FactsOf } from '#core/records';

const STALLED_RETRY_MS = 5 * MINUTE;

export interface Situation {
  readonly now: number;
  readonly interval: number;
  /** A hash of the settings and policies, and the source branch's tip, as just read. */
  readonly basis: string;
  readonly tip: string | undefined;
  /** It pushes somewhere other than the source branch, so that branch's tip does not tell whether there is work. */
  readonly pushesElsewhere: boolean;
  /** A `reconcileRequestedAt` that has no answer yet. */
  readonly request: string | undefined;
  readonly asked: FactsOf<'ImageUpdateAutomation'>['asked'];
  /** What was asked for is still in the journal. */
  readonly journaled: boolean;
  readonly runs: Pick<RunState, 'run' | 'tip' | 'proposal'>;
}

/** `ask` the committer for a run, `wait` for the one that it has, or `rest` (do nothing) until a time. */
export type Step = { readonly type: 'ask' | 'wait' } | { readonly type: 'rest'; readonly until: number };

/** When to retry a failure that needs a person, since their fix may ring no bell. */
export function stalledRetryAt(since: number, interval: number): number {
  return since + Math.min(interval, STALLED_RETRY_MS);
}

export function nextStep(situation: Situation): Step {
  const { now, interval, asked, request, runs } = situation;
  const { run } = runs;
  if (asked?.basis !== situation.basis) return { type: 'ask' };
  if (run?.id !== asked.id) return { type: situation.journaled ? 'wait' : 'ask' };
  if (runs.tip !== situation.tip) return { type: 'ask' };
  const { failure } = run;
  if (!failure && !situation.pushesElsewhere) return { type: 'rest', until: now + interval };
  let until = Math.min(run.at + interval, runs.proposal?.dueAt ?? Number.POSITIVE_INFINITY);
  if (failure) until = failed(failure).state === 'failing' ? failure.retryAt : stalledRetryAt(run.at, interval);
  const requested = request !== undefined && request !== asked.request;
  return until <= now || requested ? { type: 'ask' } : { type: 'rest', until };
}
