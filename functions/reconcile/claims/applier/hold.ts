import * as z from 'zod';
import { issueSchema } from '#core/data';
import { failureSchema } from '#core/state';

// Everything here is stored before the act that rests on it.

/** By cause, a value that changes whenever that cause calls for another apply. A key starts with the reason's name. */
const causesSchema = z.record(z.string(), z.string());
export type Causes = z.infer<typeof causesSchema>;

const requestSchema = z.object({ token: z.string(), commit: z.string() });
/** `causes` is what applying the commit answers, and `listedAt` when the inventory before it ended. */
const chosen = { request: requestSchema, causes: causesSchema, listedAt: z.number() };

const stepSchema = z.discriminatedUnion('phase', [
  /** The covered targets take an inventory and publish. If that shows a risk, it is repeated at `retryAt`. */
  z.object({ phase: z.literal('Publishing'), barrier: z.string(), risk: failureSchema.optional() }),
  /** The applier gets ready for the commit. */
  z.object({ phase: z.literal('Preparing'), ...chosen }),
  z.object({ phase: z.literal('Applying'), ...chosen }),
  /** The outcome is known, and the applier comes to rest. */
  z.object({ phase: z.literal('Settling'), ...chosen, issue: issueSchema.optional() }),
]);
export type Step = z.infer<typeof stepSchema>;

const operationSchema = z.object({
  id: z.string(),
  reasons: z.array(z.string()),
  startedAt: z.number(),
  step: stepSchema,
  /** What it is waiting for. */
  message: z.string(),
  /** Times that it went back to an earlier step. */
  restarts: z.number(),
  unresolved: z.boolean().optional(),
});
export type Operation = z.infer<typeof operationSchema>;

const resultSchema = operationSchema.pick({ id: true, reasons: true, startedAt: true, message: true }).extend({
  phase: z.enum(['Succeeded', 'Failed', 'Skipped']),
  commit: z.string().optional(),
  endedAt: z.number(),
  causes: causesSchema,
});
export type Result = z.infer<typeof resultSchema>;

export const holdSchema = z.object({
  applierUid: z.string(),
  /** New with each adoption. */
  token: z.string(),
  /** The switch before the hold; `null` if it was not set. */
  previous: z.boolean().nullable(),
  wasOff: z.boolean(),
  /** `intended`: the write may or may not have happened. `passive`: it was off, and nothing was written. */
  switch: z.enum(['intended', 'written', 'passive']),
  operation: operationSchema.optional(),
  last: resultSchema.optional(),
  failure: failureSchema.optional(),
});
export type Hold = z.infer<typeof holdSchema>;
