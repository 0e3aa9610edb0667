import * as z from 'zod';
import type { Slot } from './item-codec.ts';
import { itemKeys } from './keys.ts';
import { failureSchema } from './progress.ts';

/** What the committer tells a target's status and its claim about the target's proposals. */
const proposalReportSchema = z.object({
  /** Oldest first. One has no `url` until its pull request is open. */
  open: z.array(
    z.object({
      branch: z.string(),
      number: z.number().optional(),
      url: z.string().optional(),
      authors: z.array(z.string()),
      /** The first of its objects, and how many it has. */
      objects: z.array(z.string()),
      objectCount: z.number(),
      since: z.number(),
    }),
  ),
  /** The first objects whose edits were in a closed pull request, and are still in the branch. */
  rejected: z.array(z.object({ object: z.string(), url: z.string() })),
  rejectedCount: z.number(),
  /** Changes when a closed proposal's edits have been taken out of the branch, so that an apply puts the cluster back. */
  rejection: z.string().optional(),
  warnings: z.array(z.string()),
  failure: failureSchema.optional(),
});
export type ProposalReport = z.infer<typeof proposalReportSchema>;

export function proposalReportSlot(targetUid: string): Slot<ProposalReport> {
  return { ...itemKeys.proposalReport(targetUid), schema: proposalReportSchema };
}

/** The last apply that went ahead over a target's edits under review, and its commit of the base. Only the claim writes it. */
const overriddenSchema = z.object({ at: z.number(), commit: z.string() });
export type Overridden = z.infer<typeof overriddenSchema>;

export function overriddenSlot(targetUid: string): Slot<Overridden> {
  return { ...itemKeys.overridden(targetUid), schema: overriddenSchema };
}
