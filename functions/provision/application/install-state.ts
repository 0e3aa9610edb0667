import * as z from 'zod';
import { type RecordRef, recordKey } from '#core/records';
import { itemKeys, type Slot } from '#core/state';

const footprintSchema = z.object({
  /** What was last asked of the driver. */
  release: z.object({ version: z.string(), namespace: z.string(), releaseName: z.string() }),
  /** By kind, a hash of what was sent and what the server made of it. */
  receipts: z.record(z.string(), z.string()),
  /** The id of the last hook call that succeeded. */
  hooked: z.string().optional(),
  /** When the deletion began. */
  removingSince: z.number().optional(),
});
export type Footprint = z.infer<typeof footprintSchema>;

/** What an application may have left in a cluster. It is stored before the first write, so none means nothing. */
export function footprintSlot(application: RecordRef): Slot<Footprint> {
  return { ...itemKeys.footprint(recordKey(application)), schema: footprintSchema };
}
