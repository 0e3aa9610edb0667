import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { CLAIM_PROGRAMS, type ClaimsWorld, startClaimsWorld } from '../support/appliers/claimed.ts';
import { configMap, deployment, PATIENCE } from '../support/installation.ts';
import { lacks } from '../support/programs.ts';

const CONTAINER = '/spec/template/spec/containers/0';

const jsonPatch = (path: string, value: unknown) => ({
  target: { kind: 'Deployment' },
  patch: stringify([{ op: 'add', path, value }]),
});
const component = (path: string, value: unknown) =>
  stringify({ apiVersion: 'kustomize.config.k8s.io/v1alpha1', kind: 'Component', patches: [jsonPatch(path, value)] });

/** The overlay `live`. Only the applier names the component `parts/added`. */
const FILES = {
  'base/kustomization.yaml': stringify({ resources: ['web.yaml'] }),
  'base/web.yaml': stringify(deployment('web')),
  'parts/settings/kustomization.yaml': component(`${CONTAINER}/envFrom`, [{ configMapRef: { name: 'settings' } }]),
  'parts/added/kustomization.yaml': component('/spec/minReadySeconds', 5),
  'live/kustomization.yaml': stringify({
    namespace: 'elsewhere',
    namePrefix: 'own-',
    resources: ['../base'],
    components: ['../parts/settings'],
    configMapGenerator: [{ name: 'settings', literals: ['colour=red', 'size=small'] }],
    patches: [jsonPatch(`${CONTAINER}/env`, [{ name: 'MODE', value: 'calm' }])],
  }),
};
const ADDED = { nameSuffix: '-eu', components: ['../parts/added', '../parts/absent'], ignoreMissingComponents: true };

describe.skipIf(lacks(...CLAIM_PROGRAMS))('a folder that its applier adds to', { timeout: 4 * PATIENCE }, () => {
  let world: ClaimsWorld;
  beforeAll(async () => {
    world = await startClaimsWorld();
  });
  afterAll(() => world?.stop());

  const claimed = {
    Flux: (namespace: string) => ({ applier: { ...ADDED, targetNamespace: namespace, namePrefix: 'flux-' } }),
    ArgoCD: (namespace: string) => ({
      createApplier(manifest) {
        const { directory: _directory, ...source } = manifest.spec.source;
        const kustomize = { ...ADDED, namespace, commonAnnotations: { team: 'shop' } };
        const spec = { ...manifest.spec, source: { ...source, kustomize } };
        return world.create('Application', namespace, 'app', spec);
      },
    }),
  };

  it.each([
    ['Flux', 'fluxed', 'flux-web-eu'],
    ['ArgoCD', 'synced', 'own-web-eu'],
  ] as const)(
    "may be an overlay, which under %s gets people's edits and no other commit",
    async (driver, namespace, name) => {
      const rules = [{ resources: ['configmaps', 'deployments'] }];
      const site = await world.claimed(driver, namespace, { files: FILES, rules, ...claimed[driver](namespace) });
      async function live() {
        const { spec } = await world.call('GET', `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`);
        const [{ image, env, envFrom }] = spec.template.spec.containers;
        return { image, env, settings: envFrom[0].configMapRef.name, minReadySeconds: spec.minReadySeconds };
      }
      /** The authors since the first commit, once the applier, the audit events and an inventory are all dealt with. */
      async function authors() {
        await site.settled();
        const status = await site.target.reconcile();
        expect([status.setAside ?? [], status.notices ?? []], JSON.stringify(status)).toEqual([[], []]);
        return (await site.repo.log())
          .reverse()
          .slice(1)
          .map(({ author }) => author.name);
      }

      expect(await authors()).toEqual([]);
      const before = await live();
      expect(before).toMatchObject({ minReadySeconds: 5, settings: expect.stringMatching(/-settings-eu-\w{10}$/) });

      await site.kubectl('alice', ['set', 'image', `deployment/${name}`, 'web=example.com/web:2.0']);
      await site.kubectl('bob', ['set', 'env', `deployment/${name}`, 'MODE=busy']);
      await site.kubectl('alice', ['patch', 'configmap', before.settings, '-p', '{"data":{"colour":"blue"}}']);
      expect(await authors()).toEqual(['alice', 'bob', 'alice']);
      expect(await site.repo.read('live/kustomization.yaml')).toContain('colour=blue');

      const commit = await site.push({ 'parts/added/kustomization.yaml': component('/spec/minReadySeconds', 7) });
      await site.operation({ phase: 'Succeeded', commit });
      await site.liveData(before.settings, undefined);
      const after = await live();
      const env = [{ name: 'MODE', value: 'busy' }];
      expect(after).toMatchObject({ image: 'example.com/web:2.0', env, minReadySeconds: 7 });
      await site.liveData(after.settings, { colour: 'blue', size: 'small' });

      expect(await authors()).toHaveLength(4);
      expect(await world.cloud.backflow('diff', 'live', '-n', namespace)).toMatchObject({ code: 0 });
      expect(world.cloud.invocations('render')).toBeGreaterThan(0);
    },
  );

  it('may be plain files in a subfolder, which Flux moves to its targetNamespace', async () => {
    const files = {
      'live/settings.yaml': stringify(configMap('settings', { colour: 'red' }, { namespace: 'unused' })),
    };
    const site = await world.claimed('Flux', 'moved', { files, applier: { path: './', targetNamespace: 'moved' } });
    await site.settled();
    await site.kubectl('alice', ['patch', 'configmap', 'settings', '-p', '{"data":{"colour":"blue"}}']);
    await site.send('bob', 'POST', 'configmaps', configMap('added'));
    await site.operation({ phase: 'Succeeded', reasons: ['Adoption'] });
    await site.settled();

    expect((await site.repo.log()).slice(0, -1).map(({ author }) => author.name)).toEqual(['bob', 'alice']);
    expect(await site.repo.read('live/settings.yaml')).toBe(files['live/settings.yaml'].replace('red', 'blue'));
    expect((await site.live('added')).metadata.labels).toMatchObject({ 'kustomize.toolkit.fluxcd.io/name': 'app' });
  });
});
