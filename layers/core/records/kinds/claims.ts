import * as z from 'zod';
import { issueSchema } from '#core/data';
import { duration, fields, interval, list, reference, word } from './fields.ts';
import { defineKind } from './kind-definition.ts';

const common = {
  kubeProviderRef: reference.describe('The cluster that runs the applier.'),
  interval: interval.prefault('1m').describe('Time between checks for pushes that no webhook announced.'),
  catchUpAfter: duration
    .prefault('1h')
    .describe("How long the applier's revision may be behind when nothing needs applying. `0s` is for ever."),
  reviewHold: duration
    .prefault('1h')
    .describe(
      "How long an apply waits while it would undo a live edit that the branch's `base` lacks. `0s` never waits.",
    ),
  applierUsers: list(word)
    .default([])
    .describe('Other users or IAM ARNs that the applier signs in as; `*` matches any text.'),
};

const facts = z.object({
  /** Why it does not control its applier now. Its targets report this as `ApplierClaimReady`. */
  unready: issueSchema.optional(),
  /** By record key, the targets that name it and that its applier does not follow. This outranks `unready`. */
  mismatched: z.record(z.string(), issueSchema).optional(),
});

export const FluxClaim = defineKind({
  spec: fields({
    ...common,
    kustomizationRef: reference.describe("The Flux `Kustomization` to hold. Default namespace: the claim's."),
  }),
  immutable: ['kubeProviderRef', 'kustomizationRef'],
  facts,
});

export const ArgoCDClaim = defineKind({
  spec: fields({
    ...common,
    applicationRef: reference.describe("The Argo CD `Application` to hold. Default namespace: the claim's."),
  }),
  immutable: ['kubeProviderRef', 'applicationRef'],
  facts,
});
