import type * as z from 'zod';
import { checked, choice, fields, flag, list, localReference, text, word } from './fields.ts';

const MAX_NAMES = 15;

function apiUrlProblem(input: string): string | undefined {
  const url = URL.canParse(input) ? new URL(input) : undefined;
  if (
    input === '' ||
    (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash))
  )
    return undefined;
  return 'must be a URL with no credentials, "?" or "#", such as https://git.example.com/api/v1';
}

const reviewer = word
  .transform((name) => name.replace(/^@/, ''))
  .refine((name) => /^\w[\w.-]*(\/\w[\w.-]*)?$/.test(name), 'must be a user name, or a team as org/team');

function names(name: z.ZodType<string, unknown>): z.ZodDefault<z.ZodType<string[], unknown>> {
  return list(name)
    .refine((all) => all.length <= MAX_NAMES, `is over the limit of ${MAX_NAMES}`)
    .default([]);
}

/** How pull requests are opened. */
export const pullRequests = fields({
  type: choice(['github', 'gitlab', 'gitea']).describe("The host's API. Forgejo is `gitea`."),
  apiUrl: checked(apiUrlProblem, text).default('').describe("Default: derived from the provider's URL."),
  secretRef: localReference.optional().describe("A secret with the API's token. Default: the provider's credential."),
  labels: names(word).describe('Added to each one. On Gitea they must exist.'),
  reviewers: names(reviewer).describe('Users on the host, or teams as `org/team`.'),
  draft: flag.default(false).describe('Opens each one as a draft.'),
  autoMerge: flag.default(false).describe('Has the host merge each one when its checks and reviews pass.'),
});
export type PullRequestSettings = z.infer<typeof pullRequests>;
