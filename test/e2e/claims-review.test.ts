import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { CLAIM_PROGRAMS, type ClaimsWorld, configMapFile, startClaimsWorld } from '../support/appliers/claimed.ts';
import { type Gitea, startGitea } from '../support/gitea.ts';
import { configMap, deployment, eventually, PATIENCE, record, secret } from '../support/installation.ts';
import { lacks } from '../support/programs.ts';

// These take minutes, so only `npm run test:controllers` runs them.

const BASED = {
  git: { allowedBranches: ['history', 'history-proposal-*'] },
  branch: { branch: 'history', base: 'main' },
};

describe
  .skipIf(lacks(...CLAIM_PROGRAMS, 'gitea', 'ssh-keygen'))
  .concurrent('an applier of the base', { timeout: 8 * PATIENCE }, () => {
    let world: ClaimsWorld;
    let gitea: Gitea;
    beforeAll(async () => {
      [world, gitea] = await Promise.all([startClaimsWorld(), startGitea()]);
    });
    afterAll(() => Promise.all([world?.stop(), gitea?.stop()]));

    it('Flux: takes edits through review on a protected branch of Gitea', async () => {
      const namespace = 'reviewed';
      const repository = await gitea.createRepository(namespace);
      const fileOf = (name: string, data: Record<string, string>) =>
        Object.entries(configMapFile(namespace, name, data))[0];
      await repository.addFile(...fileOf('settings', { size: 'small' }));
      await repository.protect('main');
      const bot = await gitea.createUser('backflow');
      await repository.addCollaborator('backflow');
      await world.apply(
        secret(namespace, 'git', bot.secret),
        secret(namespace, 'hook', { token: 'hook-token' }),
        record('GitReceiver', namespace, 'gitea', { type: 'gitea', secretRef: { name: 'hook' } }),
      );
      const site = await world.claimed('Flux', namespace, {
        repository,
        git: { ...BASED.git, url: repository.url, secretRef: { name: 'git' } },
        branch: { ...BASED.branch, pullRequests: { type: 'gitea' } },
        rules: [{ resources: ['configmaps'] }],
        before: () => world.createSecret(namespace, 'git', repository.secret),
        source: { secretRef: { name: 'git' } },
      });
      const receiver = world.handle('GitReceiver', namespace, 'gitea');
      await receiver.ready();
      await repository.addWebhook(world.cloud.ingressUrl + (await receiver.status()).webhookPath, 'hook-token');
      await site.operation({ phase: 'Succeeded' });

      const pullRequestOf = (user: string) =>
        eventually(async () => {
          const [found] = (await repository.pullRequests('open')).filter(({ body }) => body.includes(user));
          expect(found).toBeDefined();
          return found;
        }, 500);
      async function edit(user: string, size: string) {
        await site.kubectl(user, ['patch', 'configmap', 'settings', '-p', JSON.stringify({ data: { size } })]);
        return pullRequestOf(user);
      }
      /** Someone adds another object to `main`, by a pull request of their own. */
      async function deploy(name: string) {
        await repository.api('POST', '/branches', { new_branch_name: name });
        await repository.addFile(...fileOf(name, { key: name }), name);
        const { number } = await repository.api('POST', '/pulls', { base: 'main', head: name, title: name });
        await repository.merge(number);
      }
      const awaits = ({ html_url: url }) =>
        site.operation({ phase: 'AwaitingReview', pullRequests: [url], message: expect.stringContaining(url) });

      // Merged: the apply that was waiting follows.
      const merged = await edit('alice', 'large');
      await deploy('first');
      await awaits(merged);
      await site.claim.condition('Ready', { reason: 'AwaitingReview' });
      expect([await site.live('first'), (await site.live('settings')).data]).toEqual([undefined, { size: 'large' }]);
      await repository.merge(merged.number, 'squash');
      await site.liveData('first', { key: 'first' });
      expect((await site.live('settings')).data).toEqual({ size: 'large' });
      await site.settled();

      // Closed: the cluster is put back.
      await repository.close((await edit('bob', 'huge')).number);
      await site.branch.reconcile();
      await site.liveData('settings', { size: 'large' });
      expect(await site.settled()).toMatchObject({ reasons: ['Rejection'] });

      // A new object holds nothing up, and is adopted once it is merged.
      await site.kubectl('bob', ['create', 'configmap', 'made', '--from-literal=key=live']);
      const made = await pullRequestOf('bob');
      await deploy('second');
      await site.liveData('second', { key: 'second' });
      await repository.merge(made.number, 'rebase');
      await eventually(async () => expect((await site.live('made')).metadata.labels).toBeDefined(), 200);
      await site.settled();

      // The hold runs out: the pull request stays, is told, and can still be merged.
      const late = await edit('alice', 'tiny');
      await deploy('third');
      await awaits(late);
      await site.claim.edit({ reviewHold: '1s' });
      await site.liveData('third', { key: 'third' });
      await site.liveData('settings', { size: 'large' });
      await eventually(async () => expect(await repository.comments(late.number)).toHaveLength(1), 500);
      await site.claim.edit({ reviewHold: '1h' });
      await site.staysQuiet();
      await deploy('fourth');
      await site.liveData('fourth', { key: 'fourth' });
      expect((await repository.pullRequests('open')).map(({ number }) => number)).toEqual([late.number]);
      await repository.merge(late.number);
      await site.liveData('settings', { size: 'tiny' });
      await site.staysQuiet();

      expect(await repository.pullRequests('open')).toEqual([]);
      expect(await repository.bare.git('diff', 'main', 'history')).toBe('');
      const ofMain = (await repository.bare.git('rev-list', '--first-parent', 'main')).split('\n');
      expect(site.applies().length).toBeGreaterThan(5);
      expect(site.applies().filter(({ commit }) => !ofMain.includes(commit))).toEqual([]);
    });

    it('Argo CD: waits for a scale in an overlay, and goes on once it is undone by hand', async () => {
      const namespace = 'scaled';
      const kustomization = (...resources: string[]) => stringify({ namespace, resources: ['../base', ...resources] });
      const site = await world.claimed('ArgoCD', namespace, {
        ...BASED,
        rules: [{ resources: ['configmaps', 'deployments'] }],
        files: {
          'base/kustomization.yaml': 'resources: [web.yaml]\n',
          'base/web.yaml': stringify(deployment('web', { replicas: 2 })),
          'live/kustomization.yaml': kustomization(),
        },
        createApplier: ({ spec, ...manifest }) =>
          world.create('Application', namespace, manifest.metadata.name, {
            ...spec,
            source: { ...spec.source, directory: undefined },
          }),
      });
      const replicas = async () =>
        (await world.call('GET', `/apis/apps/v1/namespaces/${namespace}/deployments/web`)).spec.replicas;
      await site.settled();
      await site.kubectl('alice', ['scale', 'deployment', 'web', '--replicas=5']);
      const commit = await site.push({
        'live/added.yaml': stringify(configMap('added', { key: 'Git' })),
        'live/kustomization.yaml': kustomization('added.yaml'),
      });
      await site.operation({ phase: 'AwaitingReview', message: expect.stringContaining('scaled/web') });
      expect([await replicas(), await site.live('added')]).toEqual([5, undefined]);
      await site.kubectl('alice', ['scale', 'deployment', 'web', '--replicas=2']);
      await site.operation({ phase: 'Succeeded', commit });
      await site.liveData('added', { key: 'Git' });
    });

    it.each([
      ['Flux', 'loose-flux', { interval: '2s' }],
      ['ArgoCD', 'loose-argo', { syncPolicy: { automated: { prune: true, selfHeal: true } } }],
    ] as const)('%s: without a claim undoes an edit, which stays in history', async (driver, namespace, applier) => {
      const site = await world.claimed(driver, namespace, {
        ...BASED,
        applier,
        target: { applierClaimRef: undefined },
      });
      await site.target.ready();
      await site.liveData('settings', { colour: 'red', size: 'small' });
      await site.delivered();
      await site.kubectl('alice', ['patch', 'configmap', 'settings', '-p', '{"data":{"size":"large"}}']);
      await site.liveData('settings', { colour: 'red', size: 'small' });
      await site.delivered();
      const tip = await site.repo.tip('history');
      await sleep(6000);
      await site.target.reconcile();
      await site.delivered();
      expect((await site.repo.log('history')).map(({ oid, author }) => [oid, author.name])[0]).toEqual([tip, 'alice']);
      expect((await site.document('configmaps/settings', 'history')).data).toEqual({ colour: 'red', size: 'large' });
    });
  });
