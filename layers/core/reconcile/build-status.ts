import {
  type ConditionState,
  type Kind,
  type RecordState,
  type Status,
  setConditions,
  unlessEmpty,
} from '#core/records';
import type { Outcome, Readiness } from './reconciler.ts';

/** `Ready`, `Reconciling` and `Stalled`, in that order. */
export function standardConditions({ state, reason, message }: Readiness): ConditionState[] {
  const truths = {
    Ready: state === 'ready',
    Reconciling: state === 'progressing' || state === 'failing',
    Stalled: state === 'stalled',
  };
  return Object.entries(truths).map(([type, truth]) => ({
    type,
    status: truth ? 'True' : 'False',
    reason,
    message: truth || type === 'Ready' ? message : '',
  }));
}

export function buildStatus(state: RecordState, outcome: Omit<Outcome<Kind>, 'facts'>, now: number): Status {
  const conditions = [...standardConditions(outcome.readiness), ...(outcome.conditions ?? [])];
  return {
    ...outcome.status,
    observedGeneration: state.generation,
    observedSpecHash: state.specHash,
    lastHandledReconcileAt: state.handledRequest,
    conditions: setConditions(state.conditions, conditions, state.generation, now),
    warnings: unlessEmpty(outcome.warnings?.filter((warning) => typeof warning === 'string')),
  };
}
