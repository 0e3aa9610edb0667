import * as z from 'zod';
import { issueSchema } from '#core/data';
import { branchNameProblem } from '#core/git/url';
import { checked, fields, reference } from './fields.ts';
import { defineKind } from './kind-definition.ts';
import { seenRequestSchema } from './seen-request.ts';

export const GitBranch = defineKind({
  spec: fields({
    gitProviderRef: reference.describe("A `GitProvider` in the branch's own namespace."),
    branch: checked(branchNameProblem).describe('Created at the first push if it is missing.'),
  }),
  facts: z.object({
    /** The `destinationOf` that it has shown it can push to, and whether it is the one record that may write there. */
    proven: z.string().optional(),
    holds: z.boolean(),
    /** Why it cannot be written now. */
    unwritable: issueSchema.optional(),
    /** Changes with anything that makes a failed push worth trying again at once. */
    attempt: z.string(),
    request: seenRequestSchema.optional(),
  }),
});
