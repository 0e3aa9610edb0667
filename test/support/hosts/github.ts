import { createPublicKey, verify } from 'node:crypto';
import type { PullStore, StoredPull } from './pull-store.ts';
import { type ApiReply, type ApiRequest, page, serveApi } from './stand-in.ts';

type Permissions = Record<string, string>;

const REPO = '/api/v3/repos/team/live';
const NOT_FOUND: ApiReply = [404, { message: 'Not Found' }];
const FORBIDDEN: ApiReply = [403, { message: 'Resource not accessible by personal access token' }];
const invalid = (error: object): ApiReply => [422, { message: 'Validation Failed', errors: [error] }];

const shown = (pull: StoredPull) => ({
  number: pull.number,
  node_id: `PR_${pull.number}`,
  html_url: pull.url,
  state: pull.state === 'open' ? 'open' : 'closed',
  merged_at: pull.state === 'merged' ? '2026-01-01T00:00:00Z' : null,
  draft: pull.draft,
  title: pull.title,
  user: { login: 'bot' },
  head: { ref: pull.branch, sha: pull.head },
  base: { ref: pull.base },
  auto_merge: pull.autoMerge ? { merge_method: 'merge' } : null,
});

/**
 * GitHub Enterprise Server's API for the repository `team/live`, written from its REST and GraphQL references. The token
 * `writer` may do anything, and `reader` only read.
 */
export async function startGitHub(store: PullStore) {
  const tokens = new Map<string, Permissions>([
    ['writer', { pull_requests: 'write', contents: 'write', members: 'read' }],
    ['reader', { pull_requests: 'read', contents: 'read' }],
  ]);
  const settings = {
    app: { privateKey: '', permissions: {} as Permissions },
    drafts: true,
    autoMerge: true,
    methods: { allow_merge_commit: true, allow_rebase_merge: true, allow_squash_merge: true },
  };

  function asApp({ path, authorization, body }: ApiRequest): ApiReply {
    const [header, claims, signature = ''] = authorization.slice('Bearer '.length).split('.');
    const key = createPublicKey(settings.app.privateKey);
    if (!verify('sha256', Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, 'base64url'))) {
      return [401, { message: 'A JSON web token could not be decoded' }];
    }
    if (path.endsWith('/installation')) return [200, { id: 7 }];
    const granted = settings.app.permissions;
    const asked: Permissions = body.permissions ?? granted;
    if (Object.entries(asked).some(([name, level]) => ![level, 'write'].includes(granted[name]))) {
      return [422, { message: 'The permissions requested are not granted to this installation.' }];
    }
    const token = `ghs_${tokens.size}`;
    tokens.set(token, asked);
    return [201, { token, expires_at: new Date(Date.now() + 3_600_000).toISOString() }];
  }

  async function enableAutoMerge({ query, variables }: ApiRequest['body'], may: Permissions): Promise<ApiReply> {
    const refuse = (message: string): ApiReply => [200, { data: null, errors: [{ type: 'UNPROCESSABLE', message }] }];
    const pull = store.pulls.find((one) => shown(one).node_id === variables.id);
    if (!pull || !query.includes('enablePullRequestAutoMerge') || !/^(MERGE|REBASE|SQUASH)$/.test(variables.method)) {
      return refuse('Invalid query');
    }
    if (variables.head !== pull.head) return refuse('Head branch was modified');
    if (may.contents !== 'write') return refuse('Resource not accessible by integration');
    if (!settings.autoMerge) return refuse('Pull request Auto merge is not allowed for this repository');
    if (!store.checksPending) return refuse('Pull request Pull request is in clean status');
    pull.autoMerge = true;
    return [200, { data: { enablePullRequestAutoMerge: { clientMutationId: null } } }];
  }

  async function create({ head, base, title, body = '', draft = false }: ApiRequest['body']): Promise<ApiReply> {
    if (!head || !base) return [422, { message: 'Invalid request.\n\n"base", "head" weren\'t supplied.' }];
    if (body.length > 65_536) return invalid({ message: 'body is too long (maximum is 65536 characters)' });
    if (draft && !settings.drafts)
      return [422, { message: 'Draft pull requests are not supported in this repository.' }];
    const pull = await store.open({ branch: head, base, title, body, draft });
    if (pull === 'no branch') return invalid({ resource: 'PullRequest', field: 'head', code: 'invalid' });
    if (pull === 'duplicate') return invalid({ message: `A pull request already exists for team:${head}.` });
    return [201, shown(pull)];
  }

  async function onPull(route: string, pull: StoredPull, request: ApiRequest, may: Permissions): Promise<ApiReply> {
    const { state, reviewers = [], team_reviewers = [], ...fields } = request.body;
    switch (route) {
      case 'GET pulls':
        return [200, { ...shown(pull), mergeable_state: store.checksPending ? 'blocked' : 'clean' }];
      case 'PATCH pulls':
        if (state === 'closed') await store.close(pull.number);
        Object.assign(pull, { title: fields.title ?? pull.title, body: fields.body ?? pull.body });
        return [200, shown(pull)];
      case 'PUT pulls/merge':
        if (may.contents !== 'write') return FORBIDDEN;
        if (store.checksPending) return [405, { message: 'Required status check is expected.' }];
        if (fields.sha !== pull.head) return [409, { message: 'Head branch was modified.' }];
        await store.merge(pull.number, fields.merge_method);
        return [200, { merged: true }];
      case 'POST pulls/requested_reviewers': {
        const names = [...reviewers, ...team_reviewers.map((slug: string) => `team/${slug}`)];
        if (names.includes('bot')) return [422, { message: 'Review cannot be requested from pull request author.' }];
        if (names.some((name) => !store.users.includes(name)) || (team_reviewers.length > 0 && !may.members)) {
          return [422, { message: 'Reviews may only be requested from collaborators.' }];
        }
        pull.reviewers = [...new Set([...pull.reviewers, ...names])];
        return [201, shown(pull)];
      }
      case 'POST issues/labels':
        pull.labels = [...new Set([...pull.labels, ...fields.labels])];
        return [200, pull.labels.map((name) => ({ name }))];
      case 'GET issues/comments':
        return page(
          request,
          pull.comments.map((body) => ({ body })),
        );
      case 'POST issues/comments':
        pull.comments.push(fields.body);
        return [201, fields];
      default:
        return NOT_FOUND;
    }
  }

  const server = await serveApi(async (request) => {
    const { method, path, query, body } = request;
    if (path === `${REPO}/installation` || path === '/api/v3/app/installations/7/access_tokens') return asApp(request);
    const may = tokens.get(request.authorization.replace(/^Bearer /, ''));
    if (!may) return [401, { message: 'Bad credentials' }];
    if (method !== 'GET' && may.pull_requests !== 'write') return FORBIDDEN;
    if (path === '/api/graphql') return enableAutoMerge(body, may);
    if (path === REPO) return [200, settings.methods];
    const [, user] = path.split(`${REPO}/collaborators/`);
    if (user) return [...store.users, 'bot'].includes(user) ? [204] : NOT_FOUND;
    const [, team] = path.split('/api/v3/orgs/team/teams/');
    if (team) return store.users.includes(`team/${team}`) ? [200, { slug: team }] : NOT_FOUND;
    if (path === `${REPO}/pulls`) {
      if (method === 'POST') return create(body);
      const state = query.get('state') ?? 'open';
      const found = (await store.list()).filter(
        (pull) =>
          // A head with no owner is ignored.
          (!query.get('head')?.includes(':') ||
            query.get('head') === `${pull.fromFork ? 'other' : 'team'}:${pull.branch}`) &&
          [null, pull.base].includes(query.get('base')) &&
          ['all', shown(pull).state].includes(state),
      );
      return page(request, found.reverse().map(shown));
    }
    const [, kind, number, rest = ''] = new RegExp(`^${REPO}/(pulls|issues)/(\\d+)(/\\w+)?$`).exec(path) ?? [];
    const pull = await store.get(Number(number));
    return pull ? onPull(`${method} ${kind}${rest}`, pull, request, may) : NOT_FOUND;
  });
  return Object.assign(server, { settings });
}
