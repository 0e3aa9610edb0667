import { describe, expect, it } from 'vitest';
import type { JsonObject } from '#core/data';
import { holdFields, overridesIn, transformedFields } from '#core/manifest/applier';
import type { Applier } from '../../../functions/reconcile/claims/applier/applier.ts';
import { applyingManagerOf, handBackPatch, newHold } from '../../../functions/reconcile/claims/applier/sync-switch.ts';
import { inputsOf } from '../../../functions/reconcile/claims/applying/folder-inputs.ts';
import { MemoryTree } from '../../support/memory-tree.ts';
import { application, kustomization } from './appliers.ts';

const request = { token: 'ours', commit: 'c1' };
const sourceOf = (applier: Applier, sameNamespace = false) => applier.driver.readSource(applier, sameNamespace, []);
const ready = (status: string) => [{ type: 'Ready', status, reason: 'Why', message: 'words' }];

describe('following Flux', () => {
  const handled = { lastHandledReconcileAt: 'ours', lastAppliedRevision: 'main@sha1:c1', conditions: ready('True') };
  const stamped = { annotations: { 'reconcile.fluxcd.io/requestedAt': 'ours' } };
  const artifact = { revision: 'main@sha1:c2' };

  it.each([
    ['a handled token on a ready one is success', { status: handled }, 'done'],
    ['a token that a suspended one handled proves nothing', { status: handled, spec: { suspend: true } }, undefined],
    [
      'an earlier success does not count',
      { status: { ...handled, lastHandledReconcileAt: 'old' }, metadata: stamped },
      'waiting',
    ],
    ['a token that was replaced is lost', { status: { ...handled, lastHandledReconcileAt: 'old' } }, undefined],
    [
      'a reconcile that has begun since is waited for',
      { status: { ...handled, conditions: ready('Unknown') } },
      'waiting',
    ],
    [
      'a later tip of the source is success',
      { status: { ...handled, lastAppliedRevision: artifact.revision } },
      'done',
    ],
    ['any other revision is a failure', { status: { ...handled, lastAppliedRevision: 'main@sha1:c0' } }, 'failed'],
  ])('%s', async (_sentence, object, state) => {
    const applier = kustomization(object, { status: { artifact } });
    expect((await applier.driver.follow(applier, request))?.state).toBe(state);
  });

  it.each([
    [
      'SourceSuspended',
      { spec: { suspend: true }, status: { lastHandledReconcileAt: 'ours', conditions: ready('True'), artifact } },
    ],
    ['FetchFailed', { status: { lastHandledReconcileAt: 'ours', conditions: ready('False'), artifact } }],
  ])('does not resume on an old artifact: %s', async (reason, source) => {
    const applier = kustomization({}, source);
    expect(await applier.driver.prepare(applier, request)).toMatchObject({ issue: { reason } });
  });
});

describe('following Argo CD', () => {
  const operation = (value: string) => ({ info: [{ name: 'backflow/token', value }] });
  const state = (value: string, phase: string) => ({ operationState: { operation: operation(value), phase } });

  it.each<[string, JsonObject, string | undefined]>([
    ["another's success is not ours", { status: state('theirs', 'Succeeded') }, undefined],
    [
      'a request that has not started is waited for',
      { operation: operation('ours'), status: state('theirs', 'Succeeded') },
      'waiting',
    ],
    ['so is one that is being terminated', { status: state('ours', 'Terminating') }, 'waiting'],
    ['an error is a failure', { status: state('ours', 'Error') }, 'failed'],
  ])('%s', async (_sentence, object, expected) => {
    const applier = application({}, object);
    expect((await applier.driver.follow(applier, request))?.state).toBe(expected);
  });

  const manifest = 'kind: ConfigMap\n';
  it.each([
    ['a nested file that it does not recurse into', {}, { 'live/shop/a.yaml': manifest }, false],
    ['a nested file that it does', { recurse: true }, { 'live/shop/a.yaml': manifest }, true],
    ['an excluded file', { recurse: true, exclude: 'shop/*' }, { 'live/shop/deep/a.yaml': manifest }, false],
    ['one of two included patterns', { include: '{*.yml,*.y[a-c]m?}' }, { 'live/a.yaml': manifest }, true],
    ['a README', {}, { 'live/README.md': manifest }, false],
    [
      'a kustomization that lists nothing',
      {},
      { 'live/kustomization.yaml': 'resources: []\n', 'live/a.yaml': manifest },
      false,
    ],
    ['a kustomization with a base', {}, { 'live/kustomization.yaml': 'resources: [../base]\n' }, true],
  ])('tells whether %s is something to sync to', async (_what, directory, files, expected) => {
    const applier = application({ directory }, { status: { resources: [{}] } });
    expect(await applier.driver.hasContent(applier, new MemoryTree(files), 'live')).toBe(expected);
  });
});

describe('what an applier adds to the build', () => {
  const files = { 'live/kustomization.yaml': 'components: [../listed]\n', 'listed/a': '', 'part/a': '' };
  const components = ['../listed', '../part', '../missing'];
  const added = async (applier: Applier, mayRead = (_path: string) => true) =>
    overridesIn(new MemoryTree(files), 'live', (await sourceOf(applier)).overrides ?? {}, mayRead);

  it('is nothing unless a setting is in use', async () => {
    const applier = kustomization({ spec: { namePrefix: '', components: [], ignoreMissingComponents: true } });
    expect((await sourceOf(applier)).overrides).toBeUndefined();
  });

  it('is fields of a kustomization, and only Argo CD leaves out a component that is listed', async () => {
    const names = { namePrefix: 'p-', nameSuffix: '-s' };
    const flux = kustomization({ spec: { ...names, targetNamespace: 'n', components } });
    const argo = application({ kustomize: { ...names, namespace: 'n', components } });
    expect(await added(flux)).toEqual({ ...names, namespace: 'n', components });
    expect(await added(argo)).toEqual({ ...names, namespace: 'n', components: ['../part', '../missing'] });
  });

  it('lacks a missing component if it ignores those, and the path may be looked at', async () => {
    const settings = { components: ['../part', '../missing'], ignoreMissingComponents: true };
    for (const applier of [kustomization({ spec: settings }), application({ kustomize: settings })]) {
      expect(await added(applier)).toEqual({ components: ['../part'] });
      expect(await added(applier, (path) => path !== 'missing')).toEqual({ components: settings.components });
    }
  });

  it('is among what it reads, with what a component names', async () => {
    const inputs = (more) =>
      inputsOf(
        new MemoryTree({ ...files, 'part/kustomization.yaml': 'resources: [../b]', ...more }),
        'live',
        components,
      );
    const changes = [{ other: '' }, { 'part/a': 'new' }, { b: '' }, { 'missing/a': '' }];
    const before = await inputs({});
    expect(await Promise.all(changes.map(async (more) => (await inputs(more)) !== before))).toEqual([
      false,
      true,
      true,
      true,
    ]);
  });

  it('can be all that Argo CD has to sync to', async () => {
    const applier = application({ kustomize: { components: ['../part'] } });
    const tree = new MemoryTree({ ...files, 'live/kustomization.yaml': 'resources: []\n' });
    expect(await applier.driver.hasContent(applier, tree, 'live')).toBe(true);
  });
});

describe("an applier's source", () => {
  it.each([
    [kustomization(), 'master'],
    [kustomization({}, { spec: { ref: { name: 'refs/heads/live', branch: 'other' } } }), 'live'],
    [application({ targetRevision: 'HEAD' }), undefined],
    [application({ targetRevision: 'refs/heads/live' }), 'live'],
  ])('names its branch as the applier reads it (%#)', async (applier, branch) => {
    expect((await sourceOf(applier)).branch).toBe(branch);
  });

  it.each([
    ['OCIRepository', kustomization({ spec: { sourceRef: { kind: 'OCIRepository', name: 'x' } } })],
    ['wildcard', application({ kustomize: { components: ['../parts/*'] } })],
    [
      'patch (number 1)',
      kustomization({ spec: { patches: [{ patch: '[{op: replace, path: /metadata/name, value: x}]' }] } }),
    ],
    ['follows no branch', kustomization({}, { spec: { ref: { branch: 'main', commit: 'c1' } } })],
    ['follows no branch', application({ targetRevision: 'a'.repeat(40) })],
    ['plugin', application({ plugin: {} })],
    ['no folder or values file', application({ chart: 'web' })],
    ['hydrator', application({}, { spec: { sourceHydrator: {} } })],
  ])('is unsupported, and says why: %s', async (words, applier) => {
    await expect(sourceOf(applier)).rejects.toMatchObject({
      reason: 'UnsupportedSource',
      message: expect.stringContaining(words),
    });
  });

  it("must be in an outsider's own namespace", async () => {
    const applier = kustomization({
      spec: { sourceRef: { kind: 'GitRepository', name: 'repo', namespace: 'flux-system' } },
    });
    await expect(sourceOf(applier, true)).rejects.toMatchObject({ reason: 'NamespaceNotAuthorized' });
  });
});

describe('the fields that an applier transforms', () => {
  const containers = [
    { name: 'web', image: 'registry.invalid:5000/web:2' },
    { name: 'proxy', image: 'proxy:1' },
  ];
  const deployment = (name: string, labels = {}) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace: 'shop', name, labels },
    spec: { template: { spec: { containers } } },
  });
  const fields = async (applier: Applier, object: JsonObject) =>
    transformedFields(object, (await sourceOf(applier)).transforms).map((steps) => steps.join(' '));

  it('are only the images that it overrides', async () => {
    const expected = ['spec template spec containers web image'];
    const flux = kustomization({ spec: { images: [{ name: 'web', newName: 'registry.invalid:5000/web' }] } });
    expect(await fields(flux, deployment('a'))).toEqual(expected);
    expect(
      await fields(application({ kustomize: { images: ['web=registry.invalid:5000/web:2'] } }), deployment('a')),
    ).toEqual(expected);
  });

  it('are found on an object that it renames and moves', async () => {
    const patch = '[{op: replace, path: /spec/replicas, value: 2}]';
    const names = { namePrefix: 'p-', nameSuffix: '-s' };
    const patches = [{ patch, target: { name: 'a', namespace: 'before' } }];
    for (const applier of [
      kustomization({ spec: { ...names, targetNamespace: 'after', patches } }),
      application({ kustomize: { ...names, replicas: [{ name: 'a' }] } }),
    ]) {
      expect(await fields(applier, deployment('p-a-s'))).toEqual(['spec replicas']);
      expect(await fields(applier, deployment('p-b-s'))).toEqual([]);
    }
  });

  it("are a patch's leaves, on the objects that it selects", async () => {
    const patch = JSON.stringify({
      ...deployment('a'),
      metadata: { name: 'a', annotations: { 'example.com/owner': 'x' } },
      spec: { template: { spec: { containers: [{ name: 'web', env: [{ name: 'MODE', value: 'x' }] }] } } },
    });
    const expected = ['metadata annotations example.com/owner', 'spec template spec containers web env MODE'];
    const named = kustomization({ spec: { patches: [{ patch }] } });
    const selected = kustomization({ spec: { patches: [{ patch, target: { labelSelector: 'tier=web' } }] } });
    expect(await fields(named, deployment('a'))).toEqual(expected);
    expect(await fields(named, deployment('b'))).toEqual([]);
    expect(await fields(selected, deployment('b', { tier: 'web' }))).toEqual(expected);
    expect(await fields(selected, deployment('a'))).toEqual([]);
  });

  it("include Argo CD's replicas and common labels", async () => {
    const kustomize = { replicas: [{ name: 'a' }], commonLabels: { team: 'x' } };
    expect(await fields(application({ kustomize }), deployment('a'))).toEqual(
      expect.arrayContaining(['spec replicas', 'spec selector matchLabels team', 'spec template metadata labels team']),
    );
    expect(await fields(application({ kustomize }), deployment('b'))).not.toContain('spec replicas');
  });
});

describe('the switch', () => {
  const ownedBy = (manager: string, operation: string) => [
    { manager, operation, fieldsV1: { 'f:spec': { 'f:suspend': {} } } },
  ];
  const annotations = { 'backflow/hold': 'old', 'backflow/previous-state': '{"spec":{"suspend":false}}' };
  const suspended = (metadata: object) => kustomization({ spec: { suspend: true }, metadata });

  it.each([
    ['kustomize-controller', 'Apply', true],
    ['argocd-controller', 'Update', true],
    ['kubectl', 'Apply', false],
    ['flux', 'Update', false],
  ])('set by %s with %s is owned: %s', (manager, operation, owned) => {
    expect(applyingManagerOf(suspended({ managedFields: ownedBy(manager, operation) })) !== undefined).toBe(owned);
  });

  it('keeps the earlier state of a hold that was abandoned, unless a person has set it since', () => {
    expect(newHold(suspended({ annotations, managedFields: ownedBy('backflow-claim', 'Apply') })).previous).toBe(false);
    expect(newHold(suspended({ annotations, managedFields: ownedBy('flux', 'Update') })).previous).toBe(true);
  });

  it('is not handed back into an automated block that someone has removed', () => {
    const hold = {
      ...newHold(application({}, { spec: { syncPolicy: { automated: { enabled: true } } } })),
      switch: 'written' as const,
    };
    expect(handBackPatch(application(), hold, false)).toBeUndefined();
  });

  it('is left out of a mirrored applier only while that is held', () => {
    expect(holdFields(suspended({ annotations }).object)).toContainEqual(['spec', 'suspend']);
    expect(holdFields(suspended({}).object)).toEqual([]);
  });
});
