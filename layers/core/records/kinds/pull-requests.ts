import type * as z from 'zod';
import { checked, choice, fields, flag, list, localReference, text, word } from './fields.ts';

function apiUrlProblem(input: string): string | undefined {
  const url = URL.canParse(input) ? new URL(input) : undefined;
  if (input === '' || (url && /^https?:$/.test(url.protocol) && !url.username && !url.password)) return undefined;
  return 'must be a URL with no credentials, such as https://git.example.com/api/v1';
}

/** How pull requests are opened. */
export const pullRequests = fields({
  type: choice(['github', 'gitlab', 'gitea']).describe("The host's API. Forgejo is `gitea`."),
  apiUrl: checked(apiUrlProblem, text).default('').describe("Default: derived from the provider's URL."),
  secretRef: localReference.optional().describe("A secret with the API's token. Default: the provider's credential."),
  labels: list(word).default([]),
  reviewers: list(word).default([]).describe('User names on the host.'),
  draft: flag.default(false),
  autoMerge: flag.default(false).describe('Has the host merge each one when its checks and reviews pass.'),
});
export type PullRequestSettings = z.infer<typeof pullRequests>;
