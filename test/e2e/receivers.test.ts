import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { HttpClient } from '#core/net';
import type { Kind } from '#core/records';
import { branchProgressSlot, StateTable } from '#core/state';
import { applyFile } from '../../lib/cli/apply.ts';
import { openInstallation } from '../../lib/cli/installation.ts';
import { readRecordFile } from '../../lib/cli/record-file.ts';
import { waitUntilReady } from '../../lib/cli/wait.ts';
import { AwsError } from '../../lib/local/services/service.ts';
import { type Gitea, startGitea } from '../support/gitea.ts';
import { eventually, PATIENCE, record, secret } from '../support/installation.ts';
import { startTestCloud, type TestCloud } from '../support/local-cloud.ts';
import { lacks } from '../support/programs.ts';
import { SENDERS, typeOfSender } from '../support/push-deliveries.ts';
import { sshKeyPair } from '../support/ssh-keys.ts';

const BRANCH = 'shop/GitBranch/main';

// No cluster takes part, and with the schedule off only a delivery can make the committer look.
describe.skipIf(lacks('gitea', 'ssh-keygen'))('push webhooks', () => {
  let cloud: TestCloud;
  let gitea: Gitea;
  let repo: Awaited<ReturnType<Gitea['createRepository']>>;
  let client: ReturnType<typeof openInstallation>;
  let dynamo: DynamoDBClient;
  let http: HttpClient;
  const rung: string[] = [];

  const apply = (...documents: object[]) =>
    applyFile(client, readRecordFile('test', documents.map((one) => JSON.stringify(one)).join('\n---\n')), () => {});
  const ready = (kind: Kind, namespace: string, name: string) =>
    waitUntilReady(client, { kind, namespace, name }, PATIENCE);
  const statusOf = async (namespace: string, name: string) =>
    (await client.records.get({ kind: 'GitReceiver', namespace, name }))?.status;
  const progress = () => new StateTable(dynamo, 'backflow-state').get(branchProgressSlot(BRANCH));
  const pushed = (ref = 'refs/heads/main') => ({ http: repo.url, ssh: repo.sshUrl, ref });

  async function receiver(name: string, type: string, namespace = 'shop', secretName = 'hook') {
    await apply(record('GitReceiver', namespace, name, { type, secretRef: { name: secretName } }));
    await ready('GitReceiver', namespace, name);
    return statusOf(namespace, name);
  }

  /** The answer, and the branches that the ingress rang before giving it. */
  async function post(path: string, { body, headers }) {
    rung.length = 0;
    const url = new URL(cloud.ingressUrl + path);
    const reply = await http.send({ url, method: 'POST', headers, body, timeoutMs: PATIENCE, maxResponseBytes: 1e6 });
    return { status: reply.status, body: JSON.parse(reply.body.toString()), rung: [...rung] };
  }

  beforeAll(async () => {
    [cloud, gitea] = await Promise.all([startTestCloud({ schedule: false }), startGitea()]);
    client = openInstallation('backflow', cloud.clientConfig);
    dynamo = new DynamoDBClient(cloud.clientConfig);
    http = new HttpClient({ allowLoopback: true, allowPlainHttp: false }, { ca: readFileSync(cloud.caFile) });
    cloud.intercept(({ functionName, action, input }, proceed) => {
      if (functionName === 'ingress' && action === 'sqs:SendMessage') rung.push(JSON.parse(input.MessageBody).key);
      return proceed();
    });
    repo = await gitea.createRepository('shop');
    await repo.addFile('README.md', 'shop\n');
    await apply(
      secret('shop', 'git', await repo.addKey()),
      secret('shop', 'hook', { token: 'token' }),
      record('GitProvider', 'shop', 'repo', {
        url: repo.sshUrl,
        secretRef: { name: 'git' },
        allowedBranches: ['main'],
      }),
      record('GitBranch', 'shop', 'main', { gitProviderRef: { name: 'repo' }, branch: 'main' }),
    );
    await ready('GitBranch', 'shop', 'main');
  });

  afterAll(async () => {
    const violations = cloud.policyViolations();
    http.close();
    dynamo.destroy();
    await Promise.all([cloud.stop(), gitea.stop()]);
    expect(violations).toEqual([]);
  });

  it.each(['json', 'form'])(
    "find a push that Gitea reports as %s, for a provider with the repository's SSH URL",
    async (format) => {
      const { webhookUrl: url } = await receiver('gitea', 'gitea');
      const config = { url, secret: 'token', content_type: format };
      const hook = await gitea.api('POST', '/repos/owner/shop/hooks', {
        type: 'gitea',
        active: true,
        events: ['push'],
        config,
      });
      await cloud.idle();
      const before = await progress();
      const { commit } = await repo.addFile(`${format}.md`, 'by a person\n');
      await eventually(async () => expect((await progress())?.tip).toBe(commit.sha));
      expect((await progress())?.foreignMark).not.toBe(before?.foreignMark);
      await gitea.api('DELETE', `/repos/owner/shop/hooks/${hook.id}`);
    },
  );

  it('have a branch merge its base, with a signed commit, as the schedule does without one', async () => {
    const key = await sshKeyPair();
    await repo.api('POST', '/branches', { new_branch_name: 'trunk' });
    await apply(
      secret('shop', 'signing', { identity: key.privateKey }),
      record('GitProvider', 'shop', 'signed', {
        url: repo.sshUrl,
        secretRef: { name: 'git' },
        allowedBranches: ['history'],
        push: { minInterval: '0s' },
        commit: { signing: { secretRef: { name: 'signing' } } },
      }),
      record('GitBranch', 'shop', 'history', { gitProviderRef: { name: 'signed' }, branch: 'history', base: 'trunk' }),
    );
    await eventually(async () => expect(await repo.bare.tip('history')).toBe(await repo.bare.tip('trunk')));
    const hook = await repo.addWebhook((await receiver('base', 'gitea')).webhookUrl, 'token');
    await cloud.idle();
    const { commit } = await repo.addFile('base.md', 'by a person\n', 'trunk');
    await eventually(async () => expect((await repo.bare.log('history'))[0].parents[1]).toBe(commit.sha));
    const signers = join(cloud.dir, 'signers');
    writeFileSync(signers, `backflow ${key.publicKey}\n`);
    await repo.bare.git('-c', `gpg.ssh.allowedSignersFile=${signers}`, 'verify-commit', 'history');
    await repo.api('DELETE', `/hooks/${hook.id}`);
    await cloud.idle();

    const unannounced = await repo.addFile('quiet.md', 'with no webhook\n', 'trunk');
    await cloud.runSchedule();
    await eventually(async () => expect((await repo.bare.log('history'))[0].parents[1]).toBe(unannounced.commit.sha));
  });

  it.each(Object.entries(SENDERS))('from %s ring the branch that was pushed to, and no other', async (sender, send) => {
    const { webhookPath } = await receiver('any', typeOfSender(sender));
    // Bitbucket Cloud and the generic format give one URL, and Gitea's HTTPS port makes that another server's.
    const push = (ref?: string) => ({ ...pushed(ref), http: 'https://127.0.0.1/Owner/shop.git' });
    expect(await post(webhookPath, send(push(), 'token'))).toEqual({
      status: 200,
      body: { branches: [BRANCH] },
      rung: [BRANCH],
    });
    const elsewhere = { ...push(), http: 'https://127.0.0.1/owner/other', ssh: 'git@127.0.0.1:owner/other' };
    for (const other of [push('refs/heads/other'), push('refs/tags/main'), elsewhere]) {
      expect(await post(webhookPath, send(other, 'token'))).toMatchObject({ status: 200, rung: [] });
    }
  });

  it('get one and the same 401 for a wrong token, path or audit route', async () => {
    const { webhookPath } = await receiver('any', 'github');
    const good = SENDERS.github(pushed(), 'token');
    const answers = [
      await post(webhookPath, SENDERS.github(pushed(), 'wrong')),
      await post(webhookPath, { body: good.body, headers: {} }),
      await post(`/git-webhook/${'0'.repeat(32)}`, good),
      await post(`/git-webhook/${'x'.repeat(3000)}`, good),
      await post('/audit-webhook/shop.prod', good),
    ];
    expect(answers).toEqual(answers.map(() => ({ status: 401, body: { message: 'Unauthorized' }, rung: [] })));
    await eventually(() => expect(cloud.logOf('ingress')).toContain('lacks a valid github signature'));
  });

  it('are told of a body that cannot be read, and to try again when AWS fails', async () => {
    const { webhookPath } = await receiver('any', 'gitlab');
    const good = SENDERS.gitlab(pushed(), 'token');
    expect(await post(webhookPath, { ...good, body: '{' })).toMatchObject({ status: 400, rung: [] });
    const restore = cloud.intercept((call, proceed) => {
      if (call.functionName === 'ingress' && call.action === 'sqs:SendMessage')
        throw new AwsError('Unavailable', 'down');
      return proceed();
    });
    expect(await post(webhookPath, good).finally(restore)).toMatchObject({ status: 503 });
  });

  it("ring another namespace's branch without naming it", async () => {
    await apply(secret('blog', 'hook', { token: 'blog-token' }));
    const { webhookPath } = await receiver('any', 'github', 'blog');
    expect(await post(webhookPath, SENDERS.github(pushed(), 'token'))).toMatchObject({ status: 401 });
    expect(await post(webhookPath, SENDERS.github(pushed(), 'blog-token'))).toEqual({
      status: 200,
      body: { branches: [] },
      rung: [BRANCH],
    });
  });

  it('keep their path from before the secret exists, through edits and new tokens, until the record is deleted', async () => {
    await apply(record('GitReceiver', 'shop', 'life', { type: 'gitea', secretRef: { name: 'late' } }));
    const { webhookPath, webhookUrl } = await eventually(async () => {
      const status = await statusOf('shop', 'life');
      expect(status.conditions[0]).toMatchObject({ status: 'False', reason: 'SecretNotFound' });
      return status;
    });
    expect([webhookPath, webhookUrl]).toEqual([
      expect.stringMatching(/^\/git-webhook\/[0-9a-f]{32}$/),
      cloud.ingressUrl + webhookPath,
    ]);
    const answerTo = async (token: string) => (await post(webhookPath, SENDERS.github(pushed(), token))).status;
    expect((await post(webhookPath, SENDERS.gitea(pushed(), ''))).status).toBe(401);

    await apply(secret('shop', 'late', { token: 'new', previousToken: 'old', nextToken: ' ' }));
    expect(await receiver('life', 'github', 'shop', 'late')).toMatchObject({ webhookPath });
    expect([await answerTo('new'), await answerTo('old'), await answerTo('')]).toEqual([200, 200, 401]);
    await apply(secret('shop', 'late', { token: 'new' }));
    expect([await answerTo('new'), await answerTo('old')]).toEqual([200, 401]);

    await client.records.delete({ kind: 'GitReceiver', namespace: 'shop', name: 'life' });
    await eventually(async () => expect(await answerTo('new')).toBe(401));
    expect((await receiver('life', 'github', 'shop', 'late')).webhookPath).not.toBe(webhookPath);
    expect(JSON.stringify(cloud.events)).toContain('"name":"life"');
    expect(JSON.stringify([cloud.events, cloud.logOf('reconcile'), cloud.logOf('ingress')])).not.toContain(
      webhookPath.slice(-32),
    );
  });
});
