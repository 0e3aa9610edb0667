import { SECOND } from '#core/data';
import type { Transition } from '#core/notify';
import type { RecordState } from '#core/records';
import type { Readiness } from './reconciler.ts';

/** Records are applied in any order, so a new one may miss another for a moment without anything being wrong. */
const CREATION_GRACE_MS = 30 * SECOND;
const MISSING_RECORD = /NotFound$|NotReady$|^NoRules$/;

interface DueTransition {
  readonly transition?: Transition;
  /** Set while a new record's failure is held back: when to report it, if it lasts. */
  readonly recheckAt?: number;
}

/** Compares with the last transition sent, so `progressing` in between neither hides a recovery nor repeats one. */
export function dueTransition(
  { state, reason }: Readiness,
  { notified, createdAt }: Pick<RecordState, 'notified' | 'createdAt'>,
  now: number,
): DueTransition {
  if (state === 'progressing') return {};
  if (state === 'ready') {
    if (notified === 'Failed') return { transition: 'Recovered' };
    return notified ? {} : { transition: 'Ready' };
  }
  if (notified === 'Failed') return {};
  const settledAt = createdAt + CREATION_GRACE_MS;
  return !notified && now < settledAt && MISSING_RECORD.test(reason)
    ? { recheckAt: settledAt }
    : { transition: 'Failed' };
}
