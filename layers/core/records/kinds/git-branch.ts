import * as z from 'zod';
import { issueSchema } from '#core/data';
import { branchNameProblem } from '#core/git/url';
import { checked, fields, reference } from './fields.ts';
import { defineKind } from './kind-definition.ts';
import { pullRequests } from './pull-requests.ts';
import { seenRequestSchema } from './seen-request.ts';

export const GitBranch = defineKind({
  spec: fields({
    gitProviderRef: reference.describe("A `GitProvider` in the branch's own namespace."),
    branch: checked(branchNameProblem).describe('Created at the first push if it is missing.'),
    base: checked(branchNameProblem).optional().describe('A branch to start from, and to merge whenever it moves.'),
    pullRequests: pullRequests.optional().describe('Proposes live edits to `base`, on branches `<branch>-proposal-…`.'),
  })
    .refine(({ branch, base }) => base !== branch, {
      path: ['base'],
      message: 'is the branch itself; give Backflow a branch of its own, such as backflow/history',
    })
    .refine(({ base, pullRequests }) => base !== undefined || !pullRequests, {
      path: ['pullRequests'],
      message: 'needs base, the branch that they are to be merged into',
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
