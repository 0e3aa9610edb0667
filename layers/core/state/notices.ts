import * as z from 'zod';
import { DAY, groupBy, type Issue, issueSchema } from '#core/data';
import { type Put, putOf, type Slot } from './item-codec.ts';
import { itemKeys } from './keys.ts';
import type { StateTable } from './state-table.ts';

export const NOTICE_LIFETIME = 14 * DAY;
// By reason, so that many of one kind do not push out a rare one.
const MAX_PER_REASON = 10;
const MAX_MESSAGE = 1000;

/** Names something that will not reach Git as it happened, and that no retry can mend. Only the committer writes them. */
const noticeSchema = issueSchema.extend({ at: z.number() });
export type Notice = z.infer<typeof noticeSchema>;

/** Newest first. */
export function noticesSlot(targetUid: string): Slot<Notice[]> {
  return { ...itemKeys.notices(targetUid), schema: z.array(noticeSchema) };
}

/** The put that adds to a target's notices, if there is anything to add. */
export async function noticePuts(
  state: StateTable,
  targetUid: string,
  issues: readonly Issue[],
  now: number,
): Promise<Put[]> {
  if (issues.length === 0) return [];
  const slot = noticesSlot(targetUid);
  const added = issues.map(({ reason, message }) => ({ reason, message: message.slice(0, MAX_MESSAGE), at: now }));
  const all = [...added.reverse(), ...((await state.get(slot)) ?? [])];
  const distinct = [...groupBy(all, ({ message }) => message).values()].flatMap((same) => same.slice(0, 1));
  const kept = [...groupBy(distinct, ({ reason }) => reason).values()].flatMap((same) => same.slice(0, MAX_PER_REASON));
  return [
    putOf(
      slot,
      kept.sort((a, b) => b.at - a.at),
      now + NOTICE_LIFETIME,
    ),
  ];
}
