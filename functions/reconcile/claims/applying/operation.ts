import { type Issue, MINUTE } from '#core/data';
import { nextFailure } from '#core/state';
import type { Progress } from '../applier/driver.ts';
import type { Causes, Hold, Operation, Result, Step } from '../applier/hold.ts';
import type { BarrierState } from './barrier.ts';

// The state machine of an apply. Each function takes what was observed and gives the hold that follows from it.

const UNRESOLVED_AFTER = 5 * MINUTE;
/** After this long an inventory says too little about edits that are not in Git. */
const INVENTORY_LIFE = MINUTE;
/** A cluster that is edited without pause must still get its applies. */
const MAX_RESTARTS = 3;

/** A hold whose operation is in a given phase. */
export type At<Phase extends Step['phase'] = Step['phase']> = Hold & {
  readonly operation: Operation & { readonly step: Extract<Step, { phase: Phase }> };
};

export function isAt<Phase extends Step['phase']>(hold: Hold, phase: Phase): hold is At<Phase> {
  return hold.operation?.step.phase === phase;
}

/** The time, and a token that was never used. */
export interface Moment {
  readonly now: number;
  readonly token: string;
}

/** The branch's tip, with the causes that were known before it was read. No commit means nothing to apply. */
export interface Choice {
  readonly commit: string | undefined;
  readonly causes: Causes;
}

const PUBLISHING = 'Waiting for an inventory to be published';

function update(hold: At, change: Partial<Operation>): Hold {
  return { ...hold, operation: { ...hold.operation, ...change } };
}

function end(hold: At, result: Omit<Result, 'id' | 'reasons' | 'startedAt'>, issue?: Issue): Hold {
  const { id, reasons, startedAt } = hold.operation;
  const failure = issue && nextFailure(hold.failure, issue, result.endedAt);
  return { ...hold, operation: undefined, last: { id, reasons, startedAt, ...result }, failure };
}

function conclude(hold: At<'Preparing' | 'Applying' | 'Settling'>, issue: Issue | undefined, endedAt: number): Hold {
  const { request, causes } = hold.operation.step;
  const message = issue?.message ?? `Applied ${request.commit}`;
  return end(hold, { phase: issue ? 'Failed' : 'Succeeded', commit: request.commit, message, causes, endedAt }, issue);
}

function restart(hold: At, { token }: Moment): Hold {
  const restarts = hold.operation.restarts + 1;
  return update(hold, { step: { phase: 'Publishing', barrier: token }, message: PUBLISHING, restarts });
}

export function begin(hold: Hold, reasons: string[], { now, token }: Moment): Hold {
  const step: Step = { phase: 'Publishing', barrier: token };
  return { ...hold, operation: { id: token, reasons, startedAt: now, step, message: PUBLISHING, restarts: 0 } };
}

/** A barrier that shows a risk is repeated, after a longer wait each time. */
export function afterBarrier(
  hold: At<'Publishing'>,
  barrier: Exclude<BarrierState, { state: 'passed' }>,
  { now, token }: Moment,
): Hold {
  const { step } = hold.operation;
  if (barrier.state === 'waiting') return step.risk ? hold : update(hold, { message: barrier.message });
  if (step.risk && now < step.risk.retryAt) return hold;
  const risk = nextFailure(step.risk, barrier.issue, now);
  return update(hold, { step: { ...step, barrier: step.risk ? token : step.barrier, risk }, message: risk.message });
}

export function afterChoice(
  hold: At<'Publishing'>,
  { commit, causes }: Choice,
  listedAt: number,
  moment: Moment,
): Hold {
  if (commit === undefined) {
    const message = 'The folder has nothing that the applier reads, and is never applied empty';
    return end(hold, { phase: 'Skipped', message, causes, endedAt: moment.now });
  }
  const step: Step = { phase: 'Preparing', request: { token: moment.token, commit }, causes, listedAt };
  return update(hold, { step, message: 'Preparing the applier' });
}

/** `tip` is the branch's now, and is needed only once the applier is ready. */
export function afterPreparing(
  hold: At<'Preparing'>,
  progress: Progress,
  tip: string | undefined,
  moment: Moment,
): Hold {
  if (progress.state === 'waiting') return update(hold, { message: progress.message });
  if (progress.state === 'failed') return conclude(hold, progress.issue, moment.now);
  const { step, restarts } = hold.operation;
  const commit = progress.commit ?? step.request.commit;
  const outdated = tip !== commit || moment.now - step.listedAt > INVENTORY_LIFE;
  if (outdated && restarts < MAX_RESTARTS) return restart(hold, moment);
  const request = { token: moment.token, commit };
  return update(hold, { step: { ...step, phase: 'Applying', request }, message: 'Waiting for the applier' });
}

/** No trace of the request means that we crashed before making it, or that someone has stepped in since. */
export function afterApplying(hold: At<'Applying'>, progress: Progress | undefined, moment: Moment): Hold {
  const { step, restarts } = hold.operation;
  if (!progress && restarts < MAX_RESTARTS) return restart(hold, moment);
  if (progress?.state === 'waiting') return update(hold, { message: progress.message });
  const lost = {
    reason: 'ApplyInterrupted',
    message: 'Something else keeps suspending the applier or replacing the request',
  };
  const issue = progress ? (progress.state === 'failed' ? progress.issue : undefined) : lost;
  const commit = (progress?.state === 'done' && progress.commit) || step.request.commit;
  const settling: Step = { ...step, phase: 'Settling', request: { token: moment.token, commit }, issue };
  return update(hold, { step: settling, message: 'Waiting for the applier to come to rest' });
}

export function afterSettling(hold: At<'Settling'>, settled: boolean, { now }: Moment): Hold {
  return settled ? conclude(hold, hold.operation.step.issue, now) : hold;
}

/** An operation that takes too long is marked, and followed all the same. */
export function noteDelay(hold: Hold, now: number): Hold {
  const { operation } = hold;
  const late = operation && now - operation.startedAt >= UNRESOLVED_AFTER;
  return late ? { ...hold, operation: { ...operation, unresolved: true } } : hold;
}
