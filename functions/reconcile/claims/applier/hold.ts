import * as z from 'zod';
import { issueSchema } from '#core/data';
import { failureSchema } from '#core/state';

// A hold is a claim's control of an applier. Each state is stored before the cluster write that it calls for.

/** Maps `<reason> <subject>`, such as `Push <branch>`, to a value that changes whenever another apply is needed. */
const causesSchema = z.record(z.string(), z.string());
export type Causes = z.infer<typeof causesSchema>;

/** One try at applying a commit. The applier echoes the token in its status, which identifies the result as ours. */
const requestSchema = z.object({
  token: z.string(),
  commit: z.string(),
  /** Set if Git has nothing new, so that no hook is to run. With `differences`, only what differs is written. */
  scope: z.enum(['objects', 'differences']).optional(),
});
export type Request = z.infer<typeof requestSchema>;

/** `causes` are those known when the commit was chosen. `listedAt` is when the inventory before that ended. */
const chosen = { request: requestSchema, causes: causesSchema, listedAt: z.number() };

const stepSchema = z.discriminatedUnion('phase', [
  /** The covered targets take an inventory and publish. If that shows a risk, it is repeated at `retryAt`. */
  z.object({ phase: z.literal('Publishing'), barrier: z.string(), risk: failureSchema.optional() }),
  /** The applier gets ready for the commit. */
  z.object({ phase: z.literal('Preparing'), ...chosen }),
  z.object({ phase: z.literal('Applying'), ...chosen }),
  /** The outcome is known, and the applier is being stopped again. */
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
  /** When it first had to wait for edits under review. */
  reviewSince: z.number().optional(),
  /** Set while it does: the barrier that last showed them, the time of the last look, and how many came before. */
  review: z.object({ barrier: z.string(), lookedAt: z.number(), looks: z.number() }).optional(),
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
  /** New each time that the applier is taken over. It is written to the hold annotation. */
  token: z.string(),
  /** The sync switch's value before the hold; `null` if it was not set. */
  previous: z.boolean().nullable(),
  wasOff: z.boolean(),
  /** `intended`: the write may or may not have happened. `passive`: it was off, and nothing was written. */
  switch: z.enum(['intended', 'written', 'passive']),
  /** The apply under way, the last one that ended, and the backoff if that one failed. */
  operation: operationSchema.optional(),
  last: resultSchema.optional(),
  failure: failureSchema.optional(),
});
export type Hold = z.infer<typeof holdSchema>;
