import { HOUR } from '#core/data';
import type { WriteBudget } from '#core/state';

// A full bucket and an hour's refill make the 60 writes that one author may cause in any hour.
const BURST = 20;
const REFILL_MS = HOUR / 40;

export const FULL_BUDGET: WriteBudget = { fullAt: 0 };

/** The time from which a write leaves `reserve` more. */
export function affordableAt({ fullAt }: WriteBudget, reserve: number): number {
  return fullAt - (BURST - 1 - reserve) * REFILL_MS;
}

export function spend({ fullAt }: WriteBudget, now: number): WriteBudget {
  return { fullAt: Math.max(fullAt, now) + REFILL_MS };
}
