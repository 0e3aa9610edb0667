import { SECOND } from '#core/data';
import type { Transition } from '#core/notify';
import type { Verdict } from './reconciler.ts';

/** Records are applied in any order, so a new one may miss another for a moment without anything being wrong. */
const SETTLING_MS = 30 * SECOND;
const MISSES_ANOTHER = /NotFound$|NotReady$|^NoRules$/;

export interface News {
  readonly transition?: Transition;
  /** When the same verdict would be news. */
  readonly lookAgainAt?: number;
}

/** Compares with what was last sent, so passing through `progressing` neither hides a recovery nor repeats one. */
export function newsOf(
  { state, reason }: Verdict,
  { notified, createdAt }: { readonly notified?: Transition; readonly createdAt: number },
  now: number,
): News {
  if (state === 'progressing') return {};
  if (state === 'ready') {
    if (notified === 'Failed') return { transition: 'Recovered' };
    return notified ? {} : { transition: 'Ready' };
  }
  if (notified === 'Failed') return {};
  const settledAt = createdAt + SETTLING_MS;
  return !notified && now < settledAt && MISSES_ANOTHER.test(reason)
    ? { lookAgainAt: settledAt }
    : { transition: 'Failed' };
}
