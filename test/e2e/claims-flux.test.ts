import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import {
  CLAIM_PROGRAMS,
  type Claimed,
  type ClaimsWorld,
  configMapFile,
  isHeld,
  manifestOf,
  ROLE_USER,
  releaseAsDocumented,
  startClaimsWorld,
} from '../support/appliers/claimed.ts';
import { pathOf } from '../support/appliers/crds.ts';
import { chartFiles, personsFile, placeholder } from '../support/appliers/fixtures.ts';
import { configMap, deployment, eventually, PATIENCE } from '../support/installation.ts';
import { lacks } from '../support/programs.ts';

describe.skipIf(lacks(...CLAIM_PROGRAMS)).concurrent('a claim on Flux', { timeout: 4 * PATIENCE }, () => {
  let world: ClaimsWorld;
  beforeAll(async () => {
    world = await startClaimsWorld();
  });
  afterAll(() => world?.stop());

  const sourceRef = { kind: 'GitRepository', name: 'repo' };
  const warns = (handle: Claimed['claim'], words: string) =>
    eventually(async () => expect(JSON.stringify((await handle.status()).warnings)).toContain(words));
  const reconcile = (path: string) =>
    world.call('PATCH', path, { metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': `${Date.now()}` } } });
  const immutable = (namespace: string, key: string) => ({
    'live/frozen.yaml': personsFile({ ...configMap('frozen', { key }, { namespace }), immutable: true }),
  });

  it('holds a Kustomization that a bootstrap parent applies, and lets the documented release stand', async () => {
    const namespace = 'bootstrapped';
    const parent = pathOf('Kustomization', namespace, 'flux-system');
    const site = await world.claimed('Flux', namespace, {
      async createApplier(manifest, repository) {
        const root = { sourceRef, path: './cluster', prune: true, interval: '1s' };
        await repository.commit({
          'cluster/apps.yaml': stringify(manifest),
          'cluster/flux-system/sync.yaml': stringify(manifestOf('Kustomization', namespace, 'flux-system', root)),
        });
        await reconcile(pathOf('GitRepository', namespace, 'repo'));
        await world.create('Kustomization', namespace, 'flux-system', root);
      },
    });
    await site.settled();
    await site.send('alice', 'PATCH', 'configmaps/settings', { data: { size: 'large' } });
    await site.gitData('settings', { colour: 'red', size: 'large' });
    await site.staysQuiet();
    expect(isHeld(await site.applier())).toBe(true);

    await releaseAsDocumented(world.api, `-n ${namespace} kustomization/app`);
    const { metadata } = await reconcile(parent);
    await eventually(async () =>
      expect((await world.call('GET', parent)).status.lastHandledReconcileAt).toBe(
        metadata.annotations['reconcile.fluxcd.io/requestedAt'],
      ),
    );
    await site.claim.reconcile();
    await site.claim.condition('Held', { status: 'False', reason: 'Released' });
    await site.handedBack();
    await site.staysQuietUnheld();
    await world.call('PATCH', parent, { spec: { suspend: true } });
  });

  it('waits for a dependency and for health, and reports only a check that fails', async () => {
    const namespace = 'dependent';
    const web = (name: string) => stringify(deployment(name, { replicas: 1 }, { namespace }));
    async function becomeAvailable(name: string) {
      const path = `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`;
      const observedGeneration = await eventually(async () => (await world.call('GET', path)).metadata.generation);
      const conditions = [
        { type: 'Available', status: 'True' },
        { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
      ];
      const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
      await world.call('PATCH', `${path}/status`, { status: { observedGeneration, conditions, ...counts } });
    }
    const healthChecks = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'database', namespace }];
    const infra = { sourceRef, path: './infra', prune: true, interval: '1h', timeout: '300s', healthChecks };
    const site = await world.claimed('Flux', namespace, {
      files: { 'infra/database.yaml': web('database'), 'live/web.yaml': web('web') },
      applier: { dependsOn: [{ name: 'infra' }], wait: true, timeout: '30s' },
      beforeClaim: () => world.create('Kustomization', namespace, 'infra', infra),
    });
    const { id } = await site.operation({ message: expect.stringContaining('dependent/infra') });
    await site.claim.ready();
    await becomeAvailable('database');
    await site.operation({ id, phase: 'Applying' });
    await becomeAvailable('web');
    await site.operation({ id, phase: 'Succeeded' });
    await site.staysQuiet();

    await site.push({ 'live/stuck.yaml': web('stuck') });
    await site.claim.condition('Ready', {
      reason: 'ApplyFailed',
      message: expect.stringContaining('HealthCheckFailed'),
    });
    await site.claim.delete();
  });

  it('keeps placeholders under postBuild, names what it withholds, and escapes what only looks like one', async () => {
    const namespace = 'substituted';
    const written = { database: `url: ${placeholder('DB_URL')}\npool: 5\n`, size: 'small' };
    const site = await world.claimed('Flux', namespace, {
      files: configMapFile(namespace, 'settings', written),
      before: () =>
        world.call('POST', `/api/v1/namespaces/${namespace}/configmaps`, configMap('vars', { DB_URL: 'db.internal' })),
      rules: [{ resources: ['configmaps'] }],
      applier: { postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'vars' }] } },
    });
    await site.settled();
    const script = `rm -rf ${placeholder('WORKDIR')}/tmp; kill $$ $PID`;
    await site.send('alice', 'PATCH', 'configmaps/settings', { data: { script } });
    await site.send('alice', 'POST', 'configmaps', configMap('made-live', { script }));
    await site.operation({ phase: 'Succeeded', reasons: ['Adoption'] });
    await site.settled();
    for (const name of ['settings', 'made-live']) expect((await site.live(name)).data.script).toBe(script);
    expect((await site.live('made-live')).metadata.labels).toBeDefined();

    await site.send('bob', 'PATCH', 'configmaps/settings', { data: { database: 'url: db.internal\npool: 50\n' } });
    await warns(site.target, 'data.database');
    expect((await site.document('configmaps/settings')).data.database).toBe(written.database);
    await site.staysQuiet();

    await site.push(configMapFile(namespace, 'unset', { key: placeholder('UNSET') }));
    await site.claim.condition('Ready', { reason: 'ApplyFailed', message: expect.stringContaining('UNSET') });
    await site.claim.delete();
  });

  it('names missing decryption, and then has Flux decrypt the Secret that it wrote', async () => {
    const namespace = 'encrypted';
    const identity = await generateX25519Identity();
    const site = await world.claimed('Flux', namespace, {
      rules: [{ resources: ['configmaps'] }, { resources: ['secrets'], labelSelector: { matchLabels: { in: 'git' } } }],
      target: { encryption: { age: { recipients: [await identityToRecipient(identity)] } } },
    });
    await site.claim.condition('Compatible', {
      status: 'False',
      message: expect.stringContaining('spec.decryption'),
    });
    await world.createSecret(namespace, 'age', { 'key.agekey': identity });
    await world.call('PATCH', site.applierPath, {
      spec: { decryption: { provider: 'sops', secretRef: { name: 'age' } } },
    });
    await site.claim.reconcile();
    await site.claim.condition('Compatible', { status: 'True' });
    await site.settled();

    const secret = { metadata: { name: 'db', labels: { in: 'git' } }, stringData: { password: 'made-up $$' } };
    await site.send('alice', 'POST', 'secrets', secret);
    await site.operation({ phase: 'Succeeded', reasons: ['Adoption'] });
    const { metadata, data } = await world.call('GET', `/api/v1/namespaces/${namespace}/secrets/db`);
    expect([metadata.labels['kustomize.toolkit.fluxcd.io/name'], atob(data.password)]).toEqual(['app', 'made-up $$']);
    await site.staysQuiet();
  });

  it('names what would make the source skip or refuse its commits', async () => {
    const site = await world.claimed('Flux', 'skipping', { target: { suspend: true }, source: { ignore: '*.md' } });
    await site.claim.condition('Compatible', { status: 'True' });
    async function expectNamed(words: string, spec: object) {
      await world.call('PATCH', pathOf('GitRepository', site.namespace, 'repo'), { spec });
      await site.claim.reconcile();
      await site.claim.condition('Compatible', { status: 'False', message: expect.stringContaining(words) });
    }
    await expectNamed('spec.ignore', { ignore: '/*\n!/cluster' });
    await expectNamed('spec.sparseCheckout', { ignore: null, sparseCheckout: ['cluster'] });
    await expectNamed('spec.verify', { sparseCheckout: ['live'], verify: { secretRef: { name: 'keys' } } });
    await site.repo.commit({ 'live/.sourceignore': 'configmaps/\n' });
    await expectNamed('live/.sourceignore', { verify: null });
  });

  it("keeps a person's file that force replaces, under a service account", async () => {
    const namespace = 'forced';
    const binding = {
      metadata: { name: 'deployer' },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'deployer', namespace }],
    };
    const site = await world.claimed('Flux', namespace, {
      files: immutable(namespace, 'one'),
      async before() {
        await world.call('POST', `/api/v1/namespaces/${namespace}/serviceaccounts`, {
          metadata: { name: 'deployer' },
        });
        await world.call('POST', `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings`, binding);
      },
      applier: { force: true, serviceAccountName: 'deployer' },
    });
    await site.settled();
    const commit = await site.push(immutable(namespace, 'two'));
    await site.liveData('frozen', { key: 'two' });
    expect(await site.settled()).toMatchObject({ reasons: ['Push'] });
    await site.staysQuiet();
    expect(await site.repo.tip()).toBe(commit);
  });

  it('keeps the file when Flux deletes through a kubeConfig, and suggests that identity', async () => {
    const namespace = 'remote';
    world.stage.remotes.set('role', { api: world.api, user: ROLE_USER });
    const site = await world.claimed('Flux', namespace, {
      files: immutable(namespace, 'one'),
      before: () => world.createSecret(namespace, 'role', { value: world.api.kubeconfig(ROLE_USER) }),
      applier: { force: true, kubeConfig: { secretRef: { name: 'role' } } },
    });
    await site.settled();
    const commit = await site.push(immutable(namespace, 'two'));
    await site.liveData('frozen', { key: 'two' });
    await warns(site.claim, `${ROLE_USER} `);
    await site.claim.edit({ applierUsers: ['arn:aws:sts::123456789012:assumed-role/deployer/*'] });
    await site.staysQuiet();
    expect([await site.repo.tip(), (await site.claim.status()).warnings]).toEqual([commit, undefined]);
  });

  it("keeps a person's file when its Job's TTL ends", async () => {
    const namespace = 'expiring';
    const containers = [{ name: 'run', image: 'example.com/run:1' }];
    const spec = { ttlSecondsAfterFinished: 1, template: { spec: { restartPolicy: 'Never', containers } } };
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace, name: 'once' }, spec };
    const site = await world.claimed('Flux', namespace, {
      files: { 'live/once.yaml': personsFile(job) },
      rules: [{ resources: ['jobs'] }],
    });
    const { commit, id } = await site.settled();
    const [path, now] = [`/apis/batch/v1/namespaces/${namespace}/jobs/once`, new Date().toISOString()];
    const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({
      type,
      status: 'True',
      lastTransitionTime: now,
    }));
    await world.call('PATCH', `${path}/status`, {
      status: { startTime: now, completionTime: now, succeeded: 1, conditions },
    });
    await eventually(async () => expect(await world.call('GET', path)).toBeUndefined());
    await site.staysQuiet();
    expect([await site.repo.tip(), (await site.settled()).id]).toEqual([commit, id]);
  });

  it("leaves the objects of a HelmRelease outside its folder to that, and names a person's edit of one", async () => {
    const namespace = 'charted';
    const release = manifestOf('HelmRelease', namespace, 'web', {
      interval: '1h',
      chart: { spec: { chart: 'chart', sourceRef } },
    });
    const site = await world.claimed('Flux', namespace, {
      files: { ...chartFiles(), ...configMapFile(namespace, 'settings', { size: 'small' }) },
    });
    await world.call('POST', pathOf('HelmRelease', namespace), release);
    const files = await site.repo.files();
    await site.settled();
    await site.liveData('charted', { size: 'small', version: '1.0.0' });
    await site.send('alice', 'PATCH', 'configmaps/charted', { data: { size: 'large' } });
    await eventually(async () =>
      expect(JSON.stringify(await site.target.status())).toContain('HelmRelease charted/web'),
    );
    await site.staysQuiet();
    expect(await site.repo.files()).toEqual(files);
  });

  it("commits a person's edit under Flux's field manager, and catches Flux up with it", async () => {
    const site = await world.claimed('Flux', 'behind', { claim: { catchUpAfter: '0s' } });
    const { id } = await site.settled();
    const edit = ['patch', 'configmap', 'settings', '-p', '{"data":{"size":"large"}}'];
    await site.kubectl('alice', [...edit, '--field-manager=kustomize-controller']);
    await site.gitData('settings', { colour: 'red', size: 'large' });
    expect((await site.commits()).at(-1)).toMatch(/^alice /);
    await site.staysQuiet();
    expect(await site.settled()).toMatchObject({ id });

    await site.claim.edit({ catchUpAfter: '2s' });
    const commit = await site.repo.tip();
    await site.operation({ phase: 'Succeeded', reasons: ['CatchUp'], commit });
    expect((await site.applier()).status.lastAppliedRevision).toContain(commit);
    await site.staysQuiet();
  });

  it('keeps its hold while the host fails pushes, and hands back for a refusal that lasts', async () => {
    const site = await world.claimed('Flux', 'incident');
    await site.settled();
    const { annotations } = (await site.applier()).metadata;
    site.repo.intercept = async (request, body, serve) => {
      if (!request.url?.endsWith('/git-receive-pack') || body.length <= 4) return serve();
      const line = (text: string) => `${(text.length + 4).toString(16).padStart(4, '0')}${text}`;
      const report = line(`\x01${line('unpack ok\n')}${line('ng refs/heads/main failure\n')}0000`);
      return {
        status: 200,
        headers: { 'content-type': 'application/x-git-receive-pack-result' },
        body: `${report}0000`,
      };
    };
    await site.send('alice', 'PATCH', 'configmaps/settings', { data: { size: 'large' } });
    const { reason } = await site.branch.condition('Writable', { status: 'False' });
    await site.claim.reconcile();
    expect([reason, (await site.applier()).metadata.annotations]).toEqual(['Unreachable', annotations]);

    await site.repo.protect();
    site.repo.intercept = undefined;
    await site.claim.edit({ interval: '2s' });
    await site.claim.condition('Held', { status: 'False', reason: 'BranchProtected' });
    await site.handedBack();
  });
});
