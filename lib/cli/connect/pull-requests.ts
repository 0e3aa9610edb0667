import { attempt, type JsonObject, Problem } from '#core/data';
import { parseRepositoryUrl } from '#core/git/url';
import { HOST_TYPES, type HostType, openHost, type PullRequestHost } from '#core/hosts';
import type { SecretData } from '#core/remotes';
import { usageError } from '../arguments.ts';
import { readText } from '../read-files.ts';
import type { Session } from '../session.ts';

export interface PullRequestOptions {
  /** `true` if the type is left to be found. */
  readonly pullRequests?: HostType | true;
  readonly apiUrl?: string;
  readonly apiTokenFile?: string;
  readonly gitCa?: string;
  readonly reviewer?: readonly string[];
  readonly label?: readonly string[];
}

/** How a connection opens pull requests. */
export interface Proposing {
  readonly type: HostType;
  readonly apiUrl?: string;
  /** A token for the API alone, if one was given. */
  readonly secret?: SecretData;
  readonly reviewers: readonly string[];
  readonly labels: readonly string[];
}

const KNOWN_HOSTS: readonly (readonly [RegExp, HostType])[] = [
  [/(^|\.)(github|ghe)\.com$/, 'github'],
  [/(^|\.)gitlab\.com$/, 'gitlab'],
  [/^(codeberg\.org|gitea\.com)$/, 'gitea'],
];

export function hostOf(
  { network }: Session,
  url: string,
  gitSecret: SecretData | undefined,
  { type, apiUrl, secret }: Proposing,
): PullRequestHost {
  return openHost({ type, apiUrl, url, gitSecret, apiSecret: secret, network });
}

/** The type whose API lists the repository's pull requests. */
async function findType(url: string, open: (type: HostType) => PullRequestHost): Promise<HostType> {
  const { host } = parseRepositoryUrl(url);
  const known = KNOWN_HOSTS.find(([name]) => name.test(host));
  if (known) return known[1];
  const causes = new Map<string, string>();
  for (const type of HOST_TYPES) {
    const { issue } = await attempt(async () => open(type).find({ branch: 'backflow', base: 'main' }));
    if (!issue) return type;
    causes.set(issue.reason, issue.message);
  }
  const cause =
    causes.get('ApiAuthenticationFailed') ?? causes.get('ApiPermissionDenied') ?? [...causes.values()].at(-1);
  const hint = causes.has('ApiTokenMissing') ? 'it takes a token, so give one with --api-token-file' : cause;
  throw usageError(`Cannot tell which API ${host} has: ${hint}\nOr name it: --pull-requests ${HOST_TYPES.join('|')}`);
}

/** What the options say about pull requests, if they ask for them. */
export async function readProposing(
  session: Session,
  url: string,
  gitSecret: SecretData | undefined,
  { pullRequests, apiUrl, apiTokenFile, gitCa, reviewer = [], label = [] }: PullRequestOptions,
): Promise<Proposing | undefined> {
  if (!pullRequests) {
    if (!apiUrl && !apiTokenFile && reviewer.length + label.length === 0) return undefined;
    throw usageError('--api-url, --api-token-file, --reviewer and --label need --pull-requests');
  }
  const token = (apiTokenFile ? await readText(session, apiTokenFile) : session.io.env.BACKFLOW_API_TOKEN)?.trim();
  if (apiTokenFile && !token) throw usageError(`${apiTokenFile} is empty; put the API token in it`);
  const secret = token ? { token, ...(gitCa && { 'ca.crt': await readText(session, gitCa) }) } : undefined;
  const split = (values: readonly string[]): string[] =>
    values
      .flatMap((one) => one.split(','))
      .map((one) => one.trim())
      .filter(Boolean);
  const rest = { apiUrl, secret, reviewers: split(reviewer), labels: split(label) };
  const open = (type: HostType): PullRequestHost => hostOf(session, url, gitSecret, { ...rest, type });
  return { ...rest, type: pullRequests === true ? await findType(url, open) : pullRequests };
}

/** The `pullRequests` of the `GitBranch`. */
export function pullRequestsSpec(
  { type, apiUrl, secret, reviewers, labels }: Proposing,
  secretName: string,
): JsonObject {
  return {
    type,
    ...(apiUrl && { apiUrl }),
    ...(secret && { secretRef: { name: secretName } }),
    ...(reviewers.length > 0 && { reviewers: [...reviewers] }),
    ...(labels.length > 0 && { labels: [...labels] }),
  };
}

/** Throws unless the token may open pull requests, or the host cannot be asked from here. */
export async function checkProposing({ terminal }: Session, open: () => Promise<PullRequestHost>): Promise<void> {
  const { issue } = await attempt(async () => (await open()).checkRights());
  if (!issue) return;
  if (['ApiUnreachable', 'ApiRateLimited'].includes(issue.reason)) {
    return terminal.warn(`The right to open pull requests was not checked from here: ${issue.message}`);
  }
  throw new Problem(
    issue.reason,
    `Cannot open pull requests, so nothing was changed: ${issue.message}\nA token for the API alone goes in --api-token-file`,
  );
}
