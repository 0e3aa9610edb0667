import * as z from 'zod';
import { jsonObjectSchema } from '#core/data';
import { overridesSchema, transformSchema } from '#core/manifest/applier';
import type { Slot } from './item-codec.ts';
import { itemKeys } from './keys.ts';

/** What a bound claim tells the committer and the inventory about one of its targets. Only the claim writes it. */
const claimBindingSchema = z.object({
  /** The claim's record key. */
  claim: z.string(),
  applier: z.object({ kind: z.enum(['Flux', 'ArgoCD']), namespace: z.string(), name: z.string() }),
  transforms: z.array(transformSchema),
  overrides: overridesSchema.optional(),
  /** What an Argo CD application renders, if it has a chart or several sources. It may be in another cluster. */
  application: jsonObjectSchema.optional(),
  /** Whether the applier fills in `${…}`. */
  substitutes: z.boolean().optional(),
  applierUsers: z.array(z.string()).optional(),
  /** A new value asks for a cycle that waits for nothing. It is published when the target's `cycle.barrier` equals it. */
  barrier: z.string().optional(),
});
export type ClaimBinding = z.infer<typeof claimBindingSchema>;

export function claimBindingSlot(targetUid: string): Slot<ClaimBinding> {
  return { ...itemKeys.claimBinding(targetUid), schema: claimBindingSchema };
}

const APPLY_REASONS = ['Adoption', 'Repair', 'Refusal', 'Values'] as const;

/** The live edits that an apply of the branch's base would undo, as of the target's last barrier. */
export const underReviewSchema = z.object({
  /** The branch's commit that was compared with the base. */
  tip: z.string().optional(),
  /** The first of the objects, or of the files where objects cannot be told, and how many there are. */
  objects: z.array(z.string()),
  count: z.number(),
  /** When there last were none. */
  clearAt: z.number(),
});
export type UnderReview = z.infer<typeof underReviewSchema>;

/** What the committer tells a target's claim, as part of the target's progress. */
export const claimReportSchema = z.object({
  /** By reason, when the mirror last called for an apply. */
  wanted: z.partialRecord(z.enum(APPLY_REASONS), z.number()),
  /** The newest live edits that the applier overwrote before their content was seen. */
  overwritten: z.array(z.object({ object: z.string(), user: z.string(), at: z.number() })),
  /** The newest identities that used an applier's client, and that the claim did not list. */
  unlisted: z.array(z.object({ user: z.string(), arn: z.string().optional(), at: z.number() })).optional(),
});
export type ClaimReport = z.infer<typeof claimReportSchema>;
