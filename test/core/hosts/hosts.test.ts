import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { parseRepositoryUrl } from '#core/git/url';
import { type HostOptions, openHost } from '#core/hosts';
import { Remotes } from '#core/remotes';
import { locateApi } from '../../../layers/core/hosts/api-location.ts';
import { startGitHub } from '../../support/hosts/github.ts';
import { startGitLab } from '../../support/hosts/gitlab.ts';
import { PullStore } from '../../support/hosts/pull-store.ts';

const network = { allowLoopback: true, allowPlainHttp: false };
const REQUEST = { branch: 'fix', base: 'main', title: 'Live edit', body: '', draft: false };
const problem = (reason: string, text = '') => ({ reason, message: expect.stringContaining(text) });

async function github(secret: Record<string, string> = { bearerToken: 'writer' }) {
  const store = new PullStore({ tip: () => 'a'.repeat(40) });
  const server = await startGitHub(store);
  onTestFinished(server.stop);
  const url = `${server.url}/team/live.git`;
  const open = (more: Partial<HostOptions> = {}) =>
    openHost({ type: 'github', url, gitSecret: { ...secret, 'ca.crt': server.ca }, network, ...more });
  return { store, server, open, url };
}

it.each([
  ['github', 'https://github.com/Team/live.git', '', 'https://api.github.com', 'Team/live'],
  ['github', 'git@github.com:team/live.git', '', 'https://api.github.com', 'team/live'],
  ['github', 'ssh://git@ssh.github.com:443/team/live', '', 'https://api.github.com', 'team/live'],
  ['github', 'acme@acme.ghe.com:team/live.git', '', 'https://api.acme.ghe.com', 'team/live'],
  ['github', 'https://me@git.example.com:8443/team/live/', '', 'https://git.example.com:8443/api/v3', 'team/live'],
  ['gitlab', 'https://gitlab.com/a/b/c/live.git', '', 'https://gitlab.com/api/v4', 'a/b/c/live'],
  [
    'gitlab',
    'https://example.com/lab/a/live.git',
    'https://example.com/lab/',
    'https://example.com/lab/api/v4',
    'a/live',
  ],
  [
    'gitlab',
    'git@example.com:lab/a/live.git',
    'https://example.com/lab/api/v4',
    'https://example.com/lab/api/v4',
    'lab/a/live',
  ],
  ['gitea', 'https://example.com/tools/git/team/live.git', '', 'https://example.com/tools/git/api/v1', 'team/live'],
  ['gitea', 'ssh://git@example.com:2222/team/live.git', '', 'https://example.com/api/v1', 'team/live'],
] as const)('finds the %s API of %s %s', (type, url, apiUrl, api, path) => {
  expect(locateApi({ type, apiUrl }, parseRepositoryUrl(url))).toEqual({ api, repository: path.split('/') });
});

it('reaches a GitLab below a path, with nested groups', async () => {
  const server = await startGitLab(new PullStore({ tip: () => 'a' }), 'a/b/live', '/lab');
  onTestFinished(server.stop);
  const options = {
    type: 'gitlab',
    url: `${server.url}/lab/a/b/live.git`,
    apiUrl: `${server.url}/lab`,
    network,
  } as const;
  const as = (token: string) => openHost({ ...options, gitSecret: { token, 'ca.crt': server.ca } });
  expect(await as('writer').open(REQUEST)).toMatchObject({ number: 1 });
  await expect(as('reporter').checkRights()).rejects.toMatchObject(problem('ApiPermissionDenied', 'Developer'));
});

describe("a provider's credential", () => {
  const provider = { namespace: 'ops', spec: { url: 'https://127.0.0.1:1/team/live.git', secretRef: { name: 'git' } } };
  const secrets = { 'ops/git': { username: 'git', password: 'writer' }, 'shop/git': { token: 'tenant' } };
  const settings = { allowLoopbackRemotes: true, allowPlainHttpRemotes: true };
  const remotes = new Remotes({ read: async (namespace, name) => secrets[`${namespace}/${name}`] }, settings);

  it.each([
    ['another host', 'ops', { apiUrl: 'https://localhost:1/api/v3' }],
    ['another host, by naming its secret', 'ops', { apiUrl: 'https://localhost:1', secretRef: { name: 'git' } }],
    ['plain HTTP', 'ops', { apiUrl: 'http://127.0.0.1:1/api/v3' }],
    ["another port, at a tenant's word", 'shop', { apiUrl: 'https://127.0.0.1:2/api/v3' }],
    ["another path, at a tenant's word", 'shop', { apiUrl: 'https://127.0.0.1:1/pages/shop' }],
  ])('is not sent to %s', async (_where, namespace, more) => {
    await expect(remotes.pullRequests(provider, { type: 'github', ...more }, namespace)).rejects.toMatchObject(
      problem('ApiUrlInvalid', 'secretRef'),
    );
  });

  it("gives way to a tenant's own secret of the same name", async () => {
    const { server } = await github();
    secrets['shop/git']['ca.crt'] = server.ca;
    const own = { type: 'github', apiUrl: `${server.url}/api/v3`, secretRef: { name: 'git' } } as const;
    await expect((await remotes.pullRequests(provider, own, 'shop')).get(1)).rejects.toThrow('401');
    expect(server.requests.map(({ authorization }) => authorization)).toEqual(['Bearer tenant']);
  });

  it('follows no redirect, and is in no message even if the host repeats it', async () => {
    const { server, open } = await github();
    server.intercept = ({ authorization }) => [307, { message: `Moved ${authorization}` }, { location: '/elsewhere' }];
    await expect(open().get(1)).rejects.toMatchObject(problem('ApiUrlInvalid', '"Moved Bearer ***"'));
    expect(server.requests).toHaveLength(1);
  });

  it('is of no use if it is an SSH key, whose passphrase is no token', () => {
    const options = {
      type: 'gitea',
      url: 'git@127.0.0.1:team/live.git',
      gitSecret: { identity: 'key', password: 'passphrase' },
      network,
    } as const;
    expect(() => openHost(options)).toThrow(expect.objectContaining(problem('ApiTokenMissing', 'An SSH key cannot')));
  });
});

it("keeps to the address guard, and takes the provider's CA for a token that has none", async () => {
  const { open, server } = await github();
  const guarded = open({ network: { ...network, allowLoopback: false } });
  await expect(guarded.checkRights()).rejects.toMatchObject({ reason: 'AddressNotAllowed' });
  await expect(open({ gitSecret: { token: 'writer' } }).checkRights()).rejects.toMatchObject(
    problem('ApiUnreachable', 'ca.crt'),
  );
  expect(server.requests).toEqual([]);
  await open({ apiSecret: { token: 'writer\r\n' } }).checkRights();
});

it.each([
  ['Retry-After in seconds', 429, () => ({ 'retry-after': '120' }), 120_000],
  ['Retry-After as a date', 503, () => ({ 'retry-after': new Date(Date.now() + 90_000).toUTCString() }), 90_000],
  [
    'a spent quota',
    403,
    () => ({ 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': `${Date.now() / 1000 + 600}` }),
    600_000,
  ],
  ['a bare 429', 429, () => ({}), 60_000],
  ['a wait of a year', 429, () => ({ 'retry-after': '31536000' }), 3_600_000],
])('sends nothing more after %s, until that is over', async (_what, status, headers, retryAfterMs) => {
  const { open, server } = await github();
  vi.useFakeTimers({ toFake: ['Date'], now: Math.floor(Date.now() / 1000) * 1000 });
  onTestFinished(() => void vi.useRealTimers());
  server.intercept = () => [status, {}, headers()];
  await expect(open().find(REQUEST)).rejects.toMatchObject({ reason: 'ApiRateLimited', retryAfterMs });
  server.intercept = undefined;
  vi.setSystemTime(Date.now() + retryAfterMs - 1000);
  await expect(open().find(REQUEST)).rejects.toMatchObject({ reason: 'ApiRateLimited', retryAfterMs: 1000 });
  expect(server.requests).toHaveLength(1);
  vi.setSystemTime(Date.now() + 1000);
  expect(await open().find(REQUEST)).toBeUndefined();
});

it('does not take a repository that it has lost for a deleted pull request', async () => {
  const { open, server } = await github();
  server.intercept = () => [404, { message: 'Not Found' }];
  await expect(open().get(1)).rejects.toMatchObject(problem('ApiNotFound', 'apiUrl'));
});

it('finds its comment beyond the first page', async () => {
  const { open, store } = await github();
  const pull = await open().open(REQUEST);
  store.pulls[0].comments.push(...Array(120).fill('Talk'));
  await open().comment(pull, 'key', 'Once');
  await open().comment(pull, 'key', 'Once');
  expect(store.pulls[0].comments).toHaveLength(121);
});

it('merges at once on GitHub if nothing is awaited, by a method that keeps the authors', async () => {
  const { open, store, server } = await github();
  store.checksPending = false;
  server.settings.methods.allow_merge_commit = false;
  expect(await open().autoMerge(await open().open(REQUEST))).toBe('done');
  expect([store.pulls[0].state, server.requests.at(-1)?.body.merge_method]).toEqual(['merged', 'rebase']);
});

it("asks for a GitHub App's permissions as it needs them, so that it proposes without those for merging", async () => {
  const privateKey = generateKeyPairSync('rsa', { modulusLength: 2048 })
    .privateKey.export({ type: 'pkcs1', format: 'pem' })
    .toString();
  const { open, server, store } = await github({ githubAppID: '5', githubAppPrivateKey: privateKey });
  server.settings.app = { privateKey, permissions: { contents: 'read' } };
  await expect(open().checkRights()).rejects.toMatchObject(problem('ApiPermissionDenied', 'pull_requests: write'));

  server.settings.app.permissions.pull_requests = 'write';
  const pull = await open().open(REQUEST);
  await open().update(pull, REQUEST);
  await expect(open().autoMerge(pull)).rejects.toMatchObject(problem('ApiPermissionDenied', 'contents: write'));
  server.settings.app.permissions = { pull_requests: 'write', contents: 'write', members: 'read', issues: 'write' };
  store.users.push('team/sre');
  expect([await open().autoMerge(pull), await open().addReviewers(pull, ['team/sre'])]).toEqual(['done', []]);
  expect(store.pulls[0]).toMatchObject({ autoMerge: true, reviewers: ['team/sre'] });
  const asked = server.requests.filter(({ path }) => path.endsWith('/access_tokens')).map(({ body }) => body);
  expect(asked).toHaveLength(5);
  expect(asked[1]).toEqual({ repositories: ['live'], permissions: { pull_requests: 'write', contents: 'read' } });
});
