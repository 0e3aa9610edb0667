import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { startTestApiServer } from '../support/api-server.ts';
import {
  CLAIM_PROGRAMS,
  type Claimed,
  type ClaimsWorld,
  configMapFile,
  isHeld,
  ROLE_USER,
  releaseAsDocumented,
  startClaimsWorld,
} from '../support/appliers/claimed.ts';
import { pathOf } from '../support/appliers/crds.ts';
import { chartFiles, EMPTY_SET, personsFile, placeholder } from '../support/appliers/fixtures.ts';
import { configMap, eventually, PATIENCE, record, secret } from '../support/installation.ts';
import { lacks } from '../support/programs.ts';

describe.skipIf(lacks(...CLAIM_PROGRAMS))('Argo CD', { timeout: 4 * PATIENCE }, () => {
  let world: ClaimsWorld;
  beforeAll(async () => {
    world = await startClaimsWorld();
  });
  afterAll(() => world?.stop());

  const destination = (namespace: string) => ({ server: 'https://kubernetes.default.svc', namespace });
  const annotated = (namespace: string, name: string, annotations: Record<string, string>, key = 'one') => {
    const marks = Object.entries(annotations).map(([mark, value]) => [`argocd.argoproj.io/${mark}`, value]);
    const object = configMap(name, { key }, { namespace, annotations: Object.fromEntries(marks) });
    return { [`live/${name}.yaml`]: personsFile(object) };
  };
  const uidOf = async (site: Claimed, name: string) => (await site.live(name)).metadata.uid;
  const syncByHand = (site: Claimed, sync: object) =>
    eventually(async () => {
      const { metadata, operation } = await site.applier();
      expect(operation ?? undefined).toBeUndefined();
      await world.call('PATCH', site.applierPath, {
        metadata: { resourceVersion: metadata.resourceVersion },
        operation: { initiatedBy: { username: 'carol' }, sync },
        status: { operationState: null },
      });
    });

  /** An application of the chart in a repository of its own, through a provider of its own. */
  async function installChart(driver: string, namespace: string, provider = {}) {
    const repo = await world.git.createRepository(namespace, chartFiles());
    world.stage.repositories.set(repo.url, repo);
    await world.call('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    const refs = { helmApplicationRef: { name: 'chart' }, kubeProviderRef: { name: 'prod' } };
    await world.apply(
      secret(namespace, 'prod', { kubeconfig: world.api.kubeconfig('backflow') }),
      record('KubeProvider', namespace, 'prod', { secretRef: { name: 'prod' }, ...provider }),
      record('HelmApplication', namespace, 'chart', {
        versions: [{ version: '1.0.0', repo: repo.url, path: 'chart', branch: 'main' }],
      }),
      record('Application', namespace, 'web', { ...refs, driver, driverNamespace: namespace, namespace }),
    );
    const data = async () => (await world.call('GET', `/api/v1/namespaces/${namespace}/configmaps/charted`))?.data;
    return { repo, data, application: world.handle('Application', namespace, 'web') };
  }

  describe.concurrent('under a claim', () => {
    it('runs hooks for a push to the folder, and for nothing else', async () => {
      const namespace = 'hooked';
      const site = await world.claimed('ArgoCD', namespace, {
        files: {
          ...configMapFile(namespace, 'settings', { size: 'small' }),
          ...annotated(namespace, 'migrate', { hook: 'PreSync' }),
          ...annotated(namespace, 'early', { 'sync-wave': '-1' }),
          ...annotated(namespace, 'replaced', { 'sync-options': 'Force=true,Replace=true' }),
        },
        claim: { catchUpAfter: '0s' },
      });
      await site.settled();
      const first = await uidOf(site, 'migrate');
      const commit = await site.push(annotated(namespace, 'early', { 'sync-wave': '-1' }, 'two'));
      await site.operation({ phase: 'Succeeded', commit });
      await site.staysQuiet();
      const [migrate, { id }] = [await uidOf(site, 'migrate'), await site.settled()];
      expect([migrate === first, await site.repo.tip()]).toEqual([false, commit]);

      await site.push({ 'README.md': 'Nothing to apply\n' });
      await site.send('alice', 'PATCH', 'configmaps/settings', { data: { size: 'large' } });
      await site.gitData('settings', { size: 'large' });
      expect(await site.settled()).toMatchObject({ id });

      const replaced = await uidOf(site, 'replaced');
      await site.claim.edit({ catchUpAfter: '1s' });
      await site.operation({ phase: 'Succeeded', reasons: ['CatchUp'], commit: await site.repo.tip() });
      expect(await uidOf(site, 'replaced')).toBe(replaced);
      await site.claim.edit({ catchUpAfter: '0s' });

      await site.send('bob', 'POST', 'configmaps', configMap('made-live'));
      await site.operation({ phase: 'Succeeded', reasons: ['Adoption'] });
      await site.staysQuiet();
      expect(await uidOf(site, 'migrate')).toBe(migrate);
      expect((await site.commits()).slice(-2).map((line) => line.split(' ')[0])).toEqual(['alice', 'bob']);
    });

    it('syncs for a push to a base outside the folder', async () => {
      const namespace = 'based';
      const base = (size: string) => ({ 'base/settings.yaml': stringify(configMap('settings', { size })) });
      const site = await world.claimed('ArgoCD', namespace, {
        files: {
          ...base('small'),
          'base/kustomization.yaml': 'resources: [settings.yaml]\n',
          'live/kustomization.yaml': `namespace: ${namespace}\nresources: [../base]\n`,
        },
        async createApplier(manifest) {
          delete manifest.spec.source.directory;
          await world.call('POST', pathOf('Application', namespace), manifest);
        },
      });
      await site.settled();
      await site.push(base('large'));
      await site.liveData('settings', { size: 'large' });
    });

    it('holds a child of an app of apps that heals itself, and lets the documented release stand', async () => {
      const namespace = 'nested';
      const syncPolicy = { automated: { prune: true, selfHeal: true } };
      const site = await world.claimed('ArgoCD', namespace, {
        applier: { syncPolicy },
        async createApplier(manifest, repository) {
          await repository.commit({ 'apps/app.yaml': stringify(manifest) });
          const source = { repoURL: manifest.spec.source.repoURL, path: 'apps', targetRevision: 'main' };
          const spec = { project: 'default', source, destination: destination(namespace), syncPolicy };
          await world.create('Application', namespace, 'root', spec);
        },
      });
      await site.settled();
      await site.send('alice', 'PATCH', 'configmaps/settings', { data: { size: 'large' } });
      await site.gitData('settings', { colour: 'red', size: 'large' });
      await site.staysQuiet();
      expect([isHeld(await site.applier()), (await site.live('settings')).data.size]).toEqual([true, 'large']);

      await releaseAsDocumented(world.api, `-n ${namespace} application/app`);
      await site.claim.reconcile();
      await site.claim.condition('Held', { status: 'False', reason: 'Released' });
      await site.handedBack();
      await site.staysQuietUnheld();
      await site.target.edit({ suspend: true });
      await site.send('alice', 'PATCH', 'configmaps/settings', { data: { colour: 'healed soon' } });
      await site.liveData('settings', { colour: 'red', size: 'large' });
      for (const name of ['root', 'app']) await world.call('DELETE', pathOf('Application', namespace, name));
    });

    it('syncs everything after a selective sync, and writes a value that has a literal placeholder', async () => {
      const namespace = 'selective';
      const database = (pool: number) => `url: ${placeholder('DB_URL')}\npool: ${pool}\n`;
      const site = await world.claimed('ArgoCD', namespace, {
        files: {
          ...configMapFile(namespace, 'settings', { database: database(5) }),
          ...annotated(namespace, 'one', {}),
        },
      });
      const { commit: revision } = await site.settled();
      const resources = [{ kind: 'ConfigMap', name: 'one' }];
      await syncByHand(site, { revision, resources, syncStrategy: { hook: { force: true } } });
      await eventually(async () =>
        expect((await site.applier()).status.operationState).toMatchObject({ phase: 'Succeeded' }),
      );
      const commit = await site.push(configMapFile(namespace, 'added', { key: 'in Git' }));
      await site.operation({ phase: 'Succeeded', commit });
      expect((await site.live('added'))?.data).toEqual({ key: 'in Git' });
      expect((await site.applier()).status.operationState.operation.sync).toEqual({ revision: commit, prune: true });

      await site.send('alice', 'PATCH', 'configmaps/settings', { data: { database: database(50) } });
      await site.gitData('settings', { database: database(50) });
      await site.staysQuiet();
    });

    it("obeys a sync window that lets only people through, and then applies that day's tip", async () => {
      const namespace = 'frozen';
      await world.createProject(namespace);
      const project = pathOf('AppProject', 'argocd', namespace);
      const site = await world.claimed('ArgoCD', namespace, { applier: { project: namespace } });
      await site.settled();
      const window = { kind: 'deny', schedule: '* * * * *', duration: '24h', applications: ['*'], manualSync: true };
      await world.call('PATCH', project, { spec: { syncWindows: [window] } });
      await site.push(configMapFile(namespace, 'added', { key: 'first' }));
      await site.claim.condition('Ready', { reason: 'SyncWindowClosed' });
      await site.send('alice', 'PATCH', 'configmaps/settings', { data: { size: 'large' } });
      await site.gitData('settings', { colour: 'red', size: 'large' });
      expect(await site.live('added')).toBeUndefined();

      await world.call('PATCH', project, { spec: { syncWindows: null } });
      await site.operation({ phase: 'Succeeded', commit: await site.repo.tip() });
      expect([(await site.live('added')).data.key, (await site.live('settings')).data.size]).toEqual([
        'first',
        'large',
      ]);
      await site.staysQuiet();
    });

    it("does not claim to hold what an ApplicationSet's RollingSync syncs", async () => {
      const site = await world.claimed('ArgoCD', 'rolling', { target: { suspend: true }, applier: { syncPolicy: {} } });
      await site.claim.condition('Held', { status: 'True' });
      const spec = { ...EMPTY_SET, strategy: { type: 'RollingSync' } };
      const { apiVersion, kind, metadata } = await world.create('ApplicationSet', site.namespace, 'set', spec);
      const ownerReferences = [{ apiVersion, kind, name: 'set', uid: metadata.uid, controller: true }];
      await world.call('PATCH', site.applierPath, { metadata: { ownerReferences } });
      await site.claim.reconcile();
      await site.claim.condition('Held', { status: 'False', message: expect.stringContaining('RollingSync') });
    });

    it('applies from a hub to a second cluster, as a role that it learns of', async () => {
      const namespace = 'spoke';
      const spoke = await startTestApiServer({ users: [ROLE_USER], sink: true });
      try {
        await spoke.request('admin', 'POST', '/api/v1/namespaces', { metadata: { name: namespace } });
        await spoke.startControllers(['garbagecollector']);
        await world.addArgoCluster('spoke', spoke, ROLE_USER);
        const replaced = (key: string) =>
          annotated(namespace, 'replaced', { 'sync-options': 'Force=true,Replace=true' }, key);
        const site = await world.claimed('ArgoCD', namespace, {
          spoke,
          files: { ...configMapFile(namespace, 'settings', { size: 'small' }), ...replaced('one') },
          before: () =>
            world.apply(
              secret(namespace, 'hub', { kubeconfig: world.api.kubeconfig('backflow') }),
              record('KubeProvider', namespace, 'hub', { secretRef: { name: 'hub' } }),
            ),
          claim: { kubeProviderRef: { name: 'hub' } },
        });
        await site.settled();
        const commit = await site.push(replaced('two'));
        await site.liveData('replaced', { key: 'two' });
        await eventually(async () => expect((await site.claim.status()).warnings?.join()).toContain(ROLE_USER));
        await site.settled();
        expect(await site.repo.tip()).toBe(commit);

        await site.claim.edit({ applierUsers: [ROLE_USER] });
        await spoke.request('alice', 'PATCH', `/api/v1/namespaces/${namespace}/configmaps/settings`, {
          data: { size: 'large' },
        });
        await site.gitData('settings', { size: 'large' });
        await site.push({ 'live/replaced.yaml': null });
        await site.liveData('replaced', undefined);
        await site.staysQuiet();
        await site.claim.delete();
        await site.handedBack();
        await site.target.delete();
        site.audit.paused = true;
        await world.call('DELETE', site.applierPath);
      } finally {
        await spoke.stop();
      }
    });
  });

  describe.concurrent.each(['ArgoCD', 'Flux'] as const)('beside %s', (driver) => {
    it('installs, upgrades and removes an application', async () => {
      const namespace = `installed-${driver.toLowerCase()}`;
      const { repo, data, application } = await installChart(driver, namespace);
      await application.condition('Ready', { status: 'True' });
      expect(await data()).toEqual({ size: 'small', version: expect.stringMatching(/^1\.0\.0/) });

      await repo.commit(chartFiles('2.0.0'), { branch: 'next', parent: null });
      const versions = [{ version: '2.0.0', repo: repo.url, path: 'chart', branch: 'next' }];
      await world.handle('HelmApplication', namespace, 'chart').edit({ versions });
      await application.edit({ values: { size: 'large' } });
      await application.condition('Ready', { status: 'True', message: 'Version 2.0.0 is installed' });
      await eventually(async () =>
        expect(await data()).toMatchObject({ size: 'large', version: expect.stringMatching(/^2\.0\.0/) }),
      );

      const kind = driver === 'Flux' ? 'HelmRelease' : 'Application';
      const written = async () => [
        (await world.call('GET', pathOf(kind, namespace))).items.map(({ spec }) => spec),
        (await world.call('GET', `/api/v1/namespaces/${namespace}/configmaps/charted`)).metadata.resourceVersion,
      ];
      const before = await written();
      for (let interval = 0; interval < 10; interval++) await application.reconcile();
      expect(await written()).toEqual(before);

      await application.delete();
      await eventually(async () => expect((await world.call('GET', pathOf(kind, namespace))).items).toEqual([]));
      expect(await data()).toBeUndefined();
    });

    it("makes no commit of an unclaimed applier's writes, and keeps the file of what it replaces", async () => {
      const namespace = `unclaimed-${driver.toLowerCase()}`;
      const marks = { 'argocd.argoproj.io/sync-options': 'Force=true,Replace=true' };
      const files = (key: string) => ({
        ...configMapFile(namespace, 'settings', { key, size: 'small' }),
        'live/frozen.yaml': personsFile({
          ...configMap('frozen', { key }, { namespace, annotations: marks }),
          immutable: true,
        }),
      });
      const site = await world.claimed(driver, namespace, {
        files: files('one'),
        target: { applierClaimRef: undefined, ignore: { users: driver === 'Flux' ? ['*:kustomize-controller'] : [] } },
        applier: driver === 'Flux' ? { force: true } : {},
      });
      const refresh = () =>
        driver === 'Flux'
          ? world.call('PATCH', pathOf('GitRepository', namespace, 'repo'), {
              metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': `${Date.now()}` } },
            })
          : world.call('PATCH', site.applierPath, {
              metadata: { annotations: { 'argocd.argoproj.io/refresh': 'hard' } },
            });
      await site.liveData('frozen', { key: 'one' });
      await site.target.ready();
      await site.delivered();
      const commit = await site.repo.commit(files('two'));
      await refresh();
      await site.liveData('frozen', { key: 'two' });
      await site.delivered();
      await site.target.reconcile();
      expect(await site.repo.tip()).toBe(commit);

      await site.send('alice', 'PATCH', 'configmaps/settings', { data: { size: 'large' } });
      await site.gitData('settings', { key: 'two', size: 'large' });
      const tip = await site.repo.tip();
      for (let interval = 0; interval < 10; interval++) {
        await refresh();
        await site.delivered();
      }
      await site.target.reconcile();
      expect([await site.repo.tip(), (await site.live('settings')).data.size]).toEqual([tip, 'large']);
    });
  });

  it('says what to set where Argo CD refuses its own cluster, and then installs there', async () => {
    await world.call('PATCH', '/api/v1/namespaces/argocd/configmaps/argocd-cm', {
      data: { 'cluster.inClusterEnabled': 'false' },
    });
    await world.addArgoCluster('managed', world.api, ROLE_USER);
    const { data, application } = await installChart('ArgoCD', 'managed');
    await application.condition('Ready', { status: 'False', message: expect.stringContaining('defaultDestination') });
    await world.handle('KubeProvider', 'managed', 'prod').edit({ defaultDestination: { server: world.api.url } });
    await application.condition('Ready', { status: 'True' });
    expect(await data()).toEqual({ size: 'small', version: '1.0.0' });
  });
});
