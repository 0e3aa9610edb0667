import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type JsonObject, stringifyJson } from '#core/data';
import { unpack } from '#core/state';
import { AwsError } from '../../lib/local/services/service.ts';
import { atEksLevel, eksDelivery } from '../support/api-server.ts';
import type { BareRepository } from '../support/git-repository.ts';
import { type Gitea, startGitea } from '../support/gitea.ts';
import {
  configMap,
  deployment,
  eventually,
  SERVERS,
  secret,
  startInstallation,
  type TestInstallation,
  type TestMirror,
} from '../support/installation.ts';
import { lacks } from '../support/programs.ts';
import { sshKeyPair } from '../support/ssh-keys.ts';

const CANARY = 'canary-9f2c51d7e3ab';
const FUNCTIONS = ['ingress', 'commit', 'inventory', 'reconcile'];
const base64 = (text: string) => Buffer.from(text).toString('base64');

/** A text as it is, and the part of its base64 that is the same wherever in a longer text it starts. */
function spellings(text: string) {
  return [text, ...['', 'x', 'xx'].map((lead) => base64(lead + text).slice(4, -4))];
}

async function ageKey() {
  const identity = await generateX25519Identity();
  return { identity, recipient: await identityToRecipient(identity) };
}

const encryptedTo = (...keys: { recipient: string }[]) => ({
  encryption: { age: { recipients: keys.map(({ recipient }) => recipient) } },
});

describe.skipIf(lacks(...SERVERS, 'gitea', 'sops', 'ssh-keygen'))('secrets, signed pushes and EKS', () => {
  let world: TestInstallation;
  let gitea: Gitea;
  /** What must be plain nowhere, all that the functions sent to a table or a queue, and where they pushed. */
  const confidential = [CANARY, 'audit-token'];
  const sent: string[] = [];
  const repositories: BareRepository[] = [];

  beforeAll(async () => {
    const eksLogSubscriptions = ['eks-one', 'eks-two', 'eks-replay'].map((name) => ({
      clusterName: name,
      kubeProvider: `${name}/prod`,
    }));
    const props = { eksLogSubscriptions, sensitiveTypes: ['podtemplates'] };
    [world, gitea] = await Promise.all([startInstallation({ schedule: false, props }), startGitea()]);
    confidential.push(world.api.token('backflow'));
    // Journal entries do not last, so items are looked at as they are written.
    world.cloud.intercept(({ functionName, action, input }, proceed) => {
      const expand = (key: string, value: string) => (key === 'B' ? unpack(Buffer.from(value, 'base64')) : value);
      if (functionName && !action.startsWith('secretsmanager:')) sent.push(JSON.stringify(input, expand));
      return proceed();
    });
  });
  afterAll(() => Promise.all([world?.stop(), gitea?.stop()]));

  async function mirror(...args: Parameters<TestInstallation['mirror']>) {
    const made = await world.mirror(...args);
    repositories.push(made.repo);
    return made;
  }

  async function sops({ repo, path, namespace }: TestMirror, object: string, { identity }: { identity: string }) {
    const file = join(world.cloud.dir, `${namespace}.sops.yaml`);
    await writeFile(file, await repo.read(path(`${object}.sops`)));
    const env = {
      PATH: process.env.PATH,
      HOME: world.cloud.dir,
      SOPS_AGE_KEY: identity,
      SOPS_DISABLE_VERSION_CHECK: '1',
    };
    return JSON.parse((await promisify(execFile)('sops', ['decrypt', '--output-type=json', file], { env })).stdout);
  }

  const dbSecret = (password: string) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'db' },
    stringData: { password },
  });
  const rules = [{ resources: ['secrets', 'configmaps', 'serviceaccounts', 'podtemplates'] }];

  describe.concurrent('a target', () => {
    it('writes a Secret that sops decrypts, once for each change and each set of recipients', async () => {
      const [first, second] = await Promise.all([ageKey(), ageKey()]);
      const shop = await mirror('sealed', { rules, target: encryptedTo(first) });
      const events = await shop.capture(() =>
        shop.kubectl('alice', ['apply', '-f', '-'], stringifyJson(dbSecret(CANARY))),
      );
      expect(stringifyJson(events)).toContain(CANARY);
      await shop.publish(...events);
      expect(await sops(shop, 'secrets/db', first)).toEqual({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'db', namespace: 'sealed' },
        data: { password: base64(CANARY) },
      });

      // A new version in the cluster, whose document is the same.
      const metadata = { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': `{"was":"${CANARY}"}` } };
      await shop.publish(await shop.send('bob', 'PATCH', 'secrets/db', { metadata }));
      await shop.target.reconcile();
      expect(await shop.commits()).toEqual([expect.stringMatching(/^alice \(read-back\)/)]);

      await shop.publish(await shop.send('bob', 'PATCH', 'secrets/db', { stringData: { password: `${CANARY}-2` } }));
      expect((await shop.commits()).slice(1)).toEqual([expect.stringMatching(/^bob \(read-back\)/)]);

      await shop.target.edit(encryptedTo(second));
      await shop.target.ready();
      expect((await sops(shop, 'secrets/db', second)).data).toEqual({ password: base64(`${CANARY}-2`) });
      await expect(sops(shop, 'secrets/db', first)).rejects.toThrow('Failed to get the data key');
      expect(await shop.commits()).toHaveLength(3);

      await shop.publish(await shop.send('bob', 'DELETE', 'secrets/db'));
      expect(await shop.repo.files()).toEqual([]);
    });

    it("encrypts the stack's sensitive types, and keeps no token that was requested", async () => {
      const key = await ageKey();
      const shop = await mirror('listed', { rules, target: encryptedTo(key) });
      const template = { spec: { containers: [{ name: 'a', image: 'a', args: [CANARY] }] } };
      const created = await shop.send('alice', 'POST', 'podtemplates', { metadata: { name: 'job' }, template });
      const account = await shop.send('alice', 'POST', 'serviceaccounts', { metadata: { name: 'robot' } });
      const request = await shop.send('alice', 'POST', 'serviceaccounts/robot/token', { spec: {} });
      confidential.push(request.responseObject.status.token);
      await shop.deliver(created, account, request);
      await shop.drained();
      expect(await shop.repo.files()).toEqual([shop.path('podtemplates/job.sops'), shop.path('serviceaccounts/robot')]);
      expect(await sops(shop, 'podtemplates/job', key)).toMatchObject({ template });
    });

    it('without recipients skips Secrets and says so, and writes them once it has some', async () => {
      const shop = await mirror('bare', { rules });
      await shop.deliver(
        await shop.send('alice', 'POST', 'secrets', dbSecret(CANARY)),
        await shop.send('alice', 'POST', 'configmaps', configMap('a')),
      );
      const { warnings } = await shop.target.reconcile();
      expect(warnings).toContainEqual(expect.stringMatching(/^secrets are skipped.*spec\.encryption/));
      expect(await shop.repo.files()).toEqual([shop.path('configmaps/a')]);

      const key = await ageKey();
      await shop.target.edit(encryptedTo(key));
      expect(await shop.target.ready()).not.toHaveProperty('warnings');
      expect((await sops(shop, 'secrets/db', key)).data).toEqual({ password: base64(CANARY) });
    });

    it.each(['https', 'ssh'])('pushes signed commits to Gitea over %s', async (protocol) => {
      const [hosted, signing] = await Promise.all([gitea.createRepository(protocol), sshKeyPair()]);
      const credentials = protocol === 'ssh' ? await hosted.addKey() : hosted.secret;
      const keyLine = (pem: string) => pem.split('\n')[4];
      confidential.push(credentials.password ?? keyLine(credentials.identity), keyLine(signing.privateKey));
      repositories.push(hosted.bare);
      const namespace = `over-${protocol}`;
      const shop = await world.mirror(namespace, {
        git: {
          url: protocol === 'ssh' ? hosted.sshUrl : hosted.url,
          secretRef: { name: 'git' },
          commit: { signing: { secretRef: { name: 'signing' } } },
        },
        before: () =>
          world.apply(
            secret(namespace, 'git', credentials),
            secret(namespace, 'signing', { identity: signing.privateKey }),
          ),
      });
      await shop.publish(await shop.send('alice', 'POST', 'configmaps', configMap('a')));
      expect(await hosted.bare.log()).toMatchObject([
        { author: { name: 'alice' }, files: [shop.path('configmaps/a')] },
      ]);

      const { signingPublicKey } = await shop.gitProvider.status();
      expect(signingPublicKey).toBe(signing.publicKey);
      const allowed = join(world.cloud.dir, `${protocol}-signers`);
      await writeFile(allowed, `backflow ${signingPublicKey}\n`);
      await hosted.bare.git('-c', `gpg.ssh.allowedSignersFile=${allowed}`, 'verify-commit', 'main');
      await hosted.bare.fsck();
    });

    /** The event as EKS would log it for someone who signed in as `arn`. */
    function fromEks(event: JsonObject, arn: string, username = arn.replace('@', '-')) {
      const extra = { arn: [arn], sessionName: [arn.split('/').at(-1)] };
      return atEksLevel({ ...event, user: { username, groups: ['system:authenticated'], extra } });
    }
    const SSO = 'arn:aws:sts::123456789012:assumed-role/AWSReservedSSO_Admin_0123456789abcdef/alice@example.com';
    const ROLE = 'arn:aws:sts::123456789012:assumed-role/Deployer/pipeline-7';
    const USER = 'arn:aws:iam::123456789012:user/team/carol';
    const noWebhook = { provider: { audit: null } };

    it("takes its EKS log group's events, with readable authors, past a cut line", async () => {
      const key = await ageKey();
      const [shop, neighbour] = await Promise.all([
        mirror('eks-one', { ...noWebhook, rules: [{ resources: ['*'] }], target: encryptedTo(key) }),
        mirror('eks-two', { ...noWebhook, rules: [{ resources: ['configmaps'], sourceNamespace: 'eks-one' }] }),
      ]);
      const lines = [
        fromEks(await shop.send('alice', 'POST', 'configmaps', configMap('a')), SSO),
        fromEks(await shop.send('alice', 'POST', 'deployments', deployment('web')), ROLE),
        fromEks(await shop.send('alice', 'POST', 'secrets', dbSecret(CANARY)), USER, 'kubernetes-admin'),
      ];
      const cut = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","note":"${CANARY}`;
      await world.cloud.invoke('ingress', eksDelivery(lines, 'unlisted'));
      expect(await shop.journal()).toEqual([]);
      await world.cloud.invoke('ingress', eksDelivery([lines[0], cut, ...lines.slice(1)], 'eks-one'));
      await shop.drained();

      // A read-back waits for other events, so it can land after a later change that has a body.
      const log = await shop.repo.log();
      expect(
        log
          .map(({ author, trailers }) => [author.name, trailers['Backflow-Evidence'], trailers['Backflow-ARN']])
          .sort(),
      ).toEqual([
        ['alice@example.com', 'read-back', SSO],
        ['carol', 'read-back', USER],
        ['pipeline-7 (Deployer)', 'audit', ROLE],
      ]);
      expect([await neighbour.journal(), await neighbour.commits()]).toEqual([[], []]);
      expect(world.cloud.logOf('ingress')).toMatch(/"source_cluster":"eks-one\/prod","malformed":1/);
    });

    it('gets an EKS delivery that could not be stored when it is replayed', async () => {
      const shop = await mirror('eks-replay', noWebhook);
      const line = fromEks(await shop.send('alice', 'POST', 'configmaps', configMap('a')), SSO);
      let refusals = 0;
      // Lambda's own three tries, and the first replay.
      world.cloud.intercept(({ functionName, action, input }, proceed) => {
        const journals = functionName === 'ingress' && action === 'dynamodb:BatchWriteItem';
        if (!journals || !JSON.stringify(input).includes('eks-replay') || refusals === 4) return proceed();
        refusals++;
        throw new AwsError('ResourceNotFoundException', 'the table is away');
      });
      await world.cloud.invokeAsync('ingress', eksDelivery([line], 'eks-replay'));
      await eventually(async () =>
        expect(await shop.commits()).toEqual([expect.stringMatching(/^alice@example.com \(read-back\)/)]),
      );
      expect(refusals).toBe(4);
    });
  });

  it('left no secret value and no credential in any table, queue, log or commit', async () => {
    const objects = repositories.map((repository) => repository.git('cat-file', '--batch-all-objects', '--batch'));
    const places = {
      'tables and queues': sent.join('\n'),
      logs: FUNCTIONS.map((name) => world.cloud.logOf(name)).join('\n'),
      commits: (await Promise.all(objects)).join('\n'),
    };
    // Each place was really looked into: a compressed journal entry, a bell, a status, a log line and a file.
    for (const seen of ['example.com/web:1.0', 'MessageBody', 'signingPublicKey'])
      expect(places['tables and queues']).toContain(seen);
    expect(places.logs).toContain('Journaled changes');
    expect(places.commits).toContain('ENC[AES256_GCM');
    const leaks = Object.entries(places).flatMap(([place, text]) =>
      confidential.flatMap(spellings).flatMap((spelling) => (text.includes(spelling) ? `${place}: ${spelling}` : [])),
    );
    expect(leaks).toEqual([]);
  });
});
