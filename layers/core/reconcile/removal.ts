import * as z from 'zod';
import { DAY, SECOND } from '#core/data';
import { type RecordRef, type RecordState, recordKey } from '#core/records';
import { itemKeys, type Slot, type StateTable } from '#core/state';

/** When the stream saw a record deleted. It tells delete-then-create from an edit. */
export function removalSlot(ref: RecordRef): Slot<number> {
  return { ...itemKeys.removal(recordKey(ref)), schema: z.number() };
}

export function noteRemoval(table: StateTable, ref: RecordRef, at: number): Promise<void> {
  return table.put(removalSlot(ref), at, at + 30 * DAY);
}

/** The stream's times are rounded down to seconds. A note from before the state began is about an earlier record. */
export function endsRecord(removedAt: number | undefined, state: RecordState): boolean {
  return removedAt !== undefined && state.createdAt < removedAt + SECOND;
}
