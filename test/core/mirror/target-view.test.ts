import { generateIdentity, identityToRecipient } from 'age-encryption';
import { describe, expect, it } from 'vitest';
import { listingsOf } from '#core/mirror';
import { MemoryTree } from '../../support/memory-tree.ts';
import { viewOf } from './view.ts';

const ID = { group: '', version: 'v1', kind: 'ConfigMap', resource: 'configmaps', namespace: 'shop', name: 'a' };
const SECRET = { ...ID, kind: 'Secret', resource: 'secrets' };
const encrypting = { encryption: { age: { recipients: [await identityToRecipient(await generateIdentity())] } } };

const configMap = (metadata: object = {}, data: object = { key: 'one' }) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace: 'shop', name: 'a', ...metadata },
  data,
});
const claimedBy = (name: string, transforms: { match: object; fields: string[] }[] = []) => ({
  claim: 'shop/FluxClaim/apps',
  applier: { kind: 'Flux' as const, namespace: 'flux-system', name },
  transforms,
});

describe('what a target selects', () => {
  it('gives each namespace that its rules name once, and none if a rule takes them all', () => {
    const rulesFor = (...names: string[]) => names.map((sourceNamespace) => ({ resources: ['*'], sourceNamespace }));
    expect(viewOf({ rules: rulesFor('shop', 'books', 'shop') }).namespaces).toEqual(['shop', 'books']);
    expect(viewOf({ rules: rulesFor('shop', '*') }).namespaces).toBeUndefined();
  });

  it('covers Secrets and the stack’s sensitive types only with encryption', () => {
    const options = { rules: [{ resources: ['configmaps', 'secrets', 'services'] }], sensitiveTypes: ['configmaps'] };
    const objects = [ID, SECRET, { ...ID, resource: 'services' }];
    const covered = (target: object) => objects.map((id) => viewOf({ ...options, target }).covering(id).length);
    expect(covered({})).toEqual([0, 0, 1]);
    expect(covered(encrypting)).toEqual([1, 1, 1]);
  });

  it('lists only the types that it may hold, in the namespaces of its rules', () => {
    const served = { singular: '', shortNames: [], namespaced: true, versions: ['v1'], verbs: ['list'] };
    const types = [ID, SECRET].map((id) => ({ ...id, ...served }));
    const listings = listingsOf(viewOf({ rules: [{ resources: ['configmaps', 'secrets'] }] }), types);
    expect(listings).toMatchObject([{ type: { resource: 'configmaps' }, namespaces: ['shop'] }]);
  });

  it('matches the labels of the object and of its namespace', () => {
    const view = viewOf({ rules: [{ resources: ['*'], labelSelector: 'app=web', namespaceSelector: 'team=a' }] });
    const web = configMap({ labels: { app: 'web' } });
    expect([view, viewOf()].map((one) => one.needsNamespaceLabels(ID))).toEqual([true, false]);
    expect(view.selecting(ID, web, { team: 'a' })).toHaveLength(1);
    expect(view.selecting(ID, web, { team: 'b' })).toEqual([]);
    expect(view.selecting(ID, configMap(), { team: 'a' })).toEqual([]);
  });

  it('leaves out what a controller owns, unless a rule includes it', () => {
    const owned = configMap({ ownerReferences: [{ kind: 'Operator', name: 'x', controller: true }] });
    expect(viewOf().selecting(ID, owned)).toEqual([]);
    expect(viewOf({ rules: [{ resources: ['*'], includeGenerated: true }] }).selecting(ID, owned)).toHaveLength(1);
  });

  it('leaves out another applier’s objects while a claim is bound', () => {
    const applied = (name: string, namespace: string) =>
      configMap({
        labels: { 'kustomize.toolkit.fluxcd.io/name': name, 'kustomize.toolkit.fluxcd.io/namespace': namespace },
      });
    const objects = [
      configMap(),
      applied('apps', 'flux-system'),
      applied('infra', 'flux-system'),
      applied('apps', 'x'),
    ];
    const claimed = viewOf({ binding: claimedBy('apps') });
    expect(objects.map((object) => claimed.selecting(ID, object).length)).toEqual([1, 1, 0, 0]);
    expect(objects.map((object) => viewOf().selecting(ID, object).length)).toEqual([1, 1, 1, 1]);
  });

  const underClaim = { applierClaimRef: { kind: 'FluxClaim', name: 'apps' } };

  it.each([
    ['HelmRelease', 'helm.toolkit.fluxcd.io'],
    ['ResourceSet', 'resourceset.fluxcd.controlplane.io'],
  ])('leaves to a %s in a claimed folder what it made', (kind, prefix) => {
    const made = configMap({ labels: { [`${prefix}/name`]: 'web', [`${prefix}/namespace`]: 'shop' } });
    const view = viewOf({ target: underClaim, binding: claimedBy('apps') });
    expect([view.selecting(ID, made), view.otherOwnerOf(made)]).toEqual([[], `${kind} shop/web`]);
  });

  it.each([
    ['helm.sh/hook', 'pre-upgrade', false],
    ['argocd.argoproj.io/hook', 'PreSync', false],
    ['argocd.argoproj.io/hook', 'Skip', true],
  ])('mirrors and removes an object with %s: %s only if that makes it no hook', (key, value, isMirrored) => {
    const object = configMap({ annotations: { [key]: value } });
    const claimed = viewOf({ target: underClaim, rules: [{ resources: ['*'], includeGenerated: true }] });
    for (const view of [viewOf(), claimed])
      expect([view.selecting(ID, object).length > 0, view.mayRemove(ID, object, false, {})]).toEqual([
        isMirrored,
        isMirrored,
      ]);
  });
});

describe('what a target keeps of an object', () => {
  it('drops the server’s fields, its own ignored ones, and those that its applier sets', () => {
    const view = viewOf({
      target: { ignore: { fields: ['data.ignored'], annotations: ['example.com/*'] } },
      binding: claimedBy('apps', [{ match: { kind: 'ConfigMap' }, fields: ['data.patched'] }]),
    });
    const live = configMap(
      { uid: '1', resourceVersion: '7', annotations: { 'example.com/seen': 'now', note: 'kept' } },
      { key: 'one', ignored: 'x', patched: 'y' },
    );
    expect(view.clean(live).document).toEqual(configMap({ annotations: { note: 'kept' } }));
  });
});

describe('a target’s folder', () => {
  const tree = () =>
    new MemoryTree({
      'live/kustomization.yaml': 'resources: [../base]\n',
      'base/kustomization.yaml': 'resources: [a.yaml]\n',
      'base/a.yaml': JSON.stringify(configMap()),
    });

  it('reads a base outside its path only where that is granted', async () => {
    const granted = await viewOf().openFolder(tree());
    expect((await granted.read(ID))?.document).toEqual(configMap());

    const refused = viewOf({ isGranted: (path) => path.startsWith('live') });
    await expect(refused.openFolder(tree()).then((folder) => folder.read(ID))).rejects.toThrow('base');
  });
});
