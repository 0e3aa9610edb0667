import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { AUDIT_POLICY } from '../../lib/cli/connect/audit-setup.ts';
import { readGitCredential } from '../../lib/cli/connect/git-credential.ts';
import { Session } from '../../lib/cli/session.ts';
import { kubeconfigWith } from '../support/kube-objects.ts';
import { serveHttps } from '../support/loopback-https.ts';
import { lacks } from '../support/programs.ts';
import { run } from './run.ts';

const dir = mkdtempSync(join(tmpdir(), 'backflow-connect-'));
afterAll(() => rmSync(dir, { recursive: true }));

const EKS = 'arn:aws:eks:eu-west-1:111122223333:cluster/Prod_1';
const REPOSITORY = 'https://127.0.0.1:1/acme/live.git';
const KUBECONFIG = join(dir, 'config');
const entries = { lab: {}, [EKS]: {}, unsafe: { 'insecure-skip-tls-verify': true } };
writeFileSync(
  KUBECONFIG,
  JSON.stringify({
    'current-context': 'lab',
    clusters: Object.entries(entries).map(([name, more]) => ({
      name,
      cluster: { server: 'https://127.0.0.1:1', ...more },
    })),
    contexts: Object.keys(entries).map((name) => ({ name, context: { cluster: name, user: 'me' } })),
    users: [{ name: 'me', user: { token: 'my-own-token' } }],
  }),
);

const dryRun = (words: string, PATH = process.env.PATH) =>
  run(`connect ${words} -n ops --dry-run`, {
    env: { PATH, HOME: dir, KUBECONFIG, BACKFLOW_GIT_TOKEN: 'my-git-token' },
  });

describe.skipIf(lacks('kubectl'))('connect --dry-run', () => {
  it('prints the RBAC, the records, and the audit files and flags of the manual, with no secret', async () => {
    const { code, stdout, stderr } = await dryRun(REPOSITORY);
    expect(stderr).toContain('warning: The first push is not shown');
    const documents = parseAllDocuments(stdout).map((document) => document.toJS());
    expect(code).toBe(0);
    expect(documents.map(({ kind }) => kind).join(' ')).toBe(
      'ServiceAccount Secret ClusterRole ClusterRoleBinding Secret Secret Secret ' +
        'KubeProvider GitProvider GitBranch WatchRule ClusterWatchRule GitTarget Policy Config',
    );
    expect(new Set(documents[2].rules.flatMap(({ verbs }: { verbs: string[] }) => verbs))).toEqual(
      new Set(['get', 'list']),
    );
    expect(stdout).not.toMatch(/my-own-token|my-git-token/);

    const manual = readFileSync(new URL('../../docs/clusters.md', import.meta.url), 'utf8');
    const [, policy = ''] = /```yaml\n(apiVersion: audit.*?)```/s.exec(manual) ?? [];
    expect(parseAllDocuments(policy)[0]?.toJS()).toEqual(AUDIT_POLICY);
    const flags = (text: string) => new Set(text.match(/--audit-webhook-(batch|truncate)[\w=-]+/g));
    expect(flags(stdout)).toEqual(flags(manual));
  });

  it('gives the EKS steps for an EKS context', async () => {
    const { stdout } = await dryRun(`${EKS} ${REPOSITORY}`);
    expect(stdout).toContain('aws eks update-cluster-config --region eu-west-1 --name Prod_1 ');
    expect(stdout).toContain('[{"clusterName":"Prod_1","kubeProvider":"ops/prod-1"}]');
    expect(stdout).not.toContain('audit-webhook');
  });

  it('prints a branch with pull requests, whose API token is a secret of its own', async () => {
    const file = join(dir, 'api-token');
    writeFileSync(file, 'my-api-token\n');
    const flags = `--pull-requests gitlab --base trunk --api-token-file ${file} --reviewer ann,bo --label live`;
    const { stdout } = await dryRun(`ssh://git@127.0.0.1:1/acme/live.git ${flags}`);
    const documents = parseAllDocuments(stdout).map((document) => document.toJS());
    const specOf = (wanted: string) => documents.find(({ kind }) => kind === wanted).spec;
    expect(specOf('GitProvider').allowedBranches).toEqual(['backflow/history', 'backflow/history-proposal-*']);
    expect(specOf('GitBranch')).toMatchObject({
      branch: 'backflow/history',
      base: 'trunk',
      pullRequests: { type: 'gitlab', secretRef: { name: 'live-api' }, reviewers: ['ann', 'bo'], labels: ['live'] },
    });
    expect(documents.find(({ metadata }) => metadata?.name === 'live-api').stringData).toEqual({ token: 'REDACTED' });
  });

  it.each([
    [`${REPOSITORY} --pull-requests`, 'Or name it: --pull-requests github|gitlab|gitea'],
    ['ssh://git@127.0.0.1:1/acme/live.git --pull-requests', 'give one with --api-token-file'],
    [`${REPOSITORY} --pull-requests gitea --branch main`, 'cannot be the base main'],
    [`${REPOSITORY} --reviewer ann`, 'need --pull-requests'],
    [`absent ${REPOSITORY}`, 'absent'],
    [`unsafe ${REPOSITORY}`, 'skips TLS verification'],
    [`${REPOSITORY} --path ../up`, 'GitTarget lab: spec.path'],
    ['https://me:hunter2@127.0.0.1/live.git', 'holds a password'],
    ['git@127.0.0.1:live.git --ssh-key key', 'ssh-keyscan -p 22 127.0.0.1'],
  ])('refuses %s', async (words, message) => {
    expect(await dryRun(words)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });

  it('reads a cluster behind a gateway at its own path, as the caller', async () => {
    const requests: string[] = [];
    const gateway = await serveHttps(({ url, headers }, _body, response) => {
      requests.push(`${url?.split('?')[0]} ${headers.authorization}`);
      response.end('{}');
    });
    onTestFinished(gateway.stop);
    const server = `${new URL(gateway.url).origin}/k8s/clusters/c-1`;
    const file = join(dir, 'gateway');
    const cluster = { server, 'certificate-authority-data': btoa(gateway.ca) };
    writeFileSync(file, kubeconfigWith(cluster, { token: 'mine' }));
    await dryRun(`x ${REPOSITORY} --kubeconfig ${file}`);
    expect(requests).toContain('/k8s/clusters/c-1/api Bearer mine');
  });

  it('says so if there is no kubectl', async () => {
    expect((await dryRun(REPOSITORY, dir)).stderr).toBe('error: kubectl is not on the PATH; install it\n');
  });
});

it.each([
  ['UTF-8', Buffer.from('tök\n')],
  ['UTF-8 with a byte order mark', Buffer.from('\uFEFFtök\r\n')],
  ['UTF-16, as PowerShell redirects', Buffer.from('\uFEFFtök\r\n', 'utf16le')],
  ['big-endian UTF-16', Buffer.from('\uFEFFtök\r\n', 'utf16le').swap16()],
])('reads a token file in %s', async (_name, bytes) => {
  const gitTokenFile = join(dir, 'token.txt');
  writeFileSync(gitTokenFile, bytes);
  const credential = await readGitCredential(new Session(process), REPOSITORY, { gitTokenFile });
  expect(credential).toEqual({ username: 'git', password: 'tök' });
});
