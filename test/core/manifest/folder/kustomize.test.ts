import { generateIdentity, identityToRecipient } from 'age-encryption';
import { describe, expect, it } from 'vitest';
import { emitYaml } from '#core/manifest/yaml';
import { lacks } from '../../../support/programs.ts';
import { deployment, openKustomized, realBuild } from './kustomized.ts';
import { configMap, idOf, open, secret } from './objects.ts';

const K = 'live/kustomization.yaml';
const WEB = 'Deployment/shop/web';
const WEB_PATCH = 'live/patches/deployment-web.yaml';
const head = (apiVersion, kind, name, rest = {}) => ({ apiVersion, kind, metadata: { name }, ...rest });
const webPatch = (spec) => head('apps/v1', 'Deployment', 'web', { spec });
const RBAC = 'rbac.authorization.k8s.io/v1';

const overlay = (settings = {}, files = {}) => ({
  [K]: { resources: ['../base'], namespace: 'shop', ...settings },
  'base/kustomization.yaml': { resources: ['web.yaml', 'a.yaml'] },
  'base/web.yaml': deployment('web'),
  'base/a.yaml': configMap('a', { a: 'one' }, ''),
  ...files,
});

describe.skipIf(lacks('kustomize'))('a kustomization', () => {
  it('is read as kustomize builds it', async () => {
    const template = deployment('x').spec.template;
    const term = { labelSelector: { matchLabels: { a: 'b' } } };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term, {}] } };
    const service = { service: { name: 'web', namespace: 'default' } };
    const objects = [
      head('v1', 'Namespace', 'old'),
      head('v1', 'ServiceAccount', 'robot'),
      head('v1', 'Service', 'web', { spec: { ports: [{ port: 80, protocol: 'TCP' }] } }),
      head('v1', 'Pod', 'p', { spec: { ...template.spec, volumes: [{ name: 'v', image: { reference: 'x:1' } }] } }),
      head('apps/v1', 'StatefulSet', 'db', {
        spec: {
          template: { spec: { ...template.spec, affinity } },
          volumeClaimTemplates: [{ metadata: { name: 'v' } }],
        },
      }),
      head('apps/v1', 'DaemonSet', 'd', { spec: { template } }),
      head('batch/v1', 'CronJob', 'c', { spec: { jobTemplate: { spec: { template } } } }),
      head('batch/v1', 'Job', 'j', { spec: { template } }),
      head('policy/v1', 'PodDisruptionBudget', 'b', { spec: { selector: term.labelSelector } }),
      head('networking.k8s.io/v1', 'NetworkPolicy', 'n', {
        spec: { podSelector: {}, ingress: [{ from: [{ podSelector: term.labelSelector }] }] },
      }),
      head(RBAC, 'ClusterRoleBinding', 'b', {
        subjects: ['robot', 'default', 'other'].map((name) => ({ kind: 'ServiceAccount', name })),
      }),
      head(RBAC, 'RoleBinding', 'b', {
        subjects: ['default', 'elsewhere'].map((namespace) => ({ kind: 'ServiceAccount', name: 'robot', namespace })),
      }),
      head('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'w', {
        webhooks: [{ name: 'w', clientConfig: service }],
      }),
      head('apiregistration.k8s.io/v1', 'APIService', 'v1.x', { spec: service }),
      head('example.com/v1', 'Widget', 'w', { spec: { deep: template.spec } }),
    ];
    const settings = {
      resources: ['../base', 'all.yaml'],
      commonLabels: { env: 'prod' },
      commonAnnotations: { note: 'hi' },
      labels: [{ pairs: { a: '1' } }, { pairs: { b: '2' }, includeTemplates: true }],
      images: [
        { name: 'x', digest: 'sha256:ab' },
        { name: '.*/side', newName: 'side' },
        { name: 'side', newTag: '2' },
      ],
      replicas: [{ name: 'db', count: 5 }],
      patchesStrategicMerge: ['legacy.yaml'],
      patches: [
        { patch: emitYaml(head('v1', 'Service', 'web', { spec: { ports: [{ port: 81, protocol: 'TCP' }] } })) },
        { path: 'any.yaml', target: { kind: 'Deployment|DaemonSet', labelSelector: 'tier notin (db),!x' } },
      ],
    };
    const containers = [
      { name: 'side', env: [{ name: 'B', value: 'b' }] },
      { name: 'main', env: [{ name: 'A', $patch: 'delete' }] },
    ];
    const { expectFolderAgrees, live } = await openKustomized(
      overlay(settings, {
        'live/all.yaml': objects.map(emitYaml).join('---\n'),
        'live/legacy.yaml': webPatch({ replicas: null, template: { spec: { containers } } }),
        'live/any.yaml': head('apps/v1', 'Deployment', 'any', { spec: { minReadySeconds: 3 } }),
        'live/unlisted.yaml': configMap('unlisted'),
      }),
    );
    expect(Object.keys(live)).toHaveLength(17);
    await expectFolderAgrees();
  });

  it('gains and loses resources, down to none', async () => {
    const { tree, put, drop } = await openKustomized({
      [K]: '# ours\nresources:\n  - ./a.yaml # first\n',
      'live/a.yaml': configMap('a'),
    });
    await put(configMap('x:Y'));
    expect(tree.text(K)).toBe('# ours\nresources:\n  - ./a.yaml # first\n  - shop/configmaps/x%3A%59.yaml\n');
    await drop('ConfigMap/shop/a');
    await drop('ConfigMap/shop/x:Y');
    expect(tree.snapshot()).toEqual({ [K]: '# ours\nresources: []\n' });
    await put(configMap('b'));
    expect(tree.text(K)).toBe('# ours\nresources:\n- shop/configmaps/b.yaml\n');
  });

  it('lists a run of new objects in its own style', async () => {
    const listing = (...names) =>
      `\ufeffresources: # ü\r\n${names.map((name) => `    - ${name}.yaml\r\n`).join('')}namespace: shop\r\n`;
    const files = { [K]: listing('a'), 'live/a.yaml': configMap('a') };
    const { tree, put, drop } = await openKustomized(files, { placement: { default: '{name}.yaml' } });
    for (const name of ['b', 'c', 'd']) await put(configMap(name));
    await drop('ConfigMap/shop/c');
    await put(configMap('e'));
    expect(tree.text(K)).toBe(listing('a', 'b', 'd', 'e'));
    await put(configMap('nul'));
  });

  it('keeps what it adds out of an edited file, and takes image and replica changes in its entries', async () => {
    const entries = { images: [{ name: 'web', newTag: '2' }], replicas: [{ name: 'web', count: 3 }] };
    const { change, drop, value } = await openKustomized({
      [K]: { resources: ['web.yaml'], namespace: 'shop', commonLabels: { env: 'prod' }, ...entries },
      'live/web.yaml': deployment('web'),
    });
    expect(await change(WEB, ({ spec }) => (spec.paused = true))).toEqual(['live/web.yaml']);
    expect(value('live/web.yaml')).toEqual({ ...deployment('web'), spec: { ...deployment('web').spec, paused: true } });
    expect(await change(WEB, (_, [main]) => (main.image = 'web:2.30'))).toEqual([K]);
    expect(await change(WEB, ({ spec }) => (spec.replicas = 0))).toEqual([K]);
    expect(value(K)).toMatchObject({
      images: [{ name: 'web', newTag: '2.30' }],
      replicas: [{ name: 'web', count: 0 }],
    });
    await drop(WEB);
  });

  it('scales to the default, which a cleaned object leaves out', async () => {
    const { tree, write, changed } = await openKustomized(overlay());
    await write(changed(WEB, ({ spec }) => delete spec.replicas));
    expect(realBuild(tree)[WEB].spec.replicas).toBe(1);
  });

  it('records changes to a base as entries, one patch, and a delete patch', async () => {
    const { tree, live, change, drop, put, value, expectFolderAgrees } = await openKustomized(overlay());
    const original = live[WEB];
    expect(await change(WEB, (_, [main]) => (main.image = 'other/web@sha256:ab'))).toEqual([K]);
    expect(await change(WEB, ({ spec }) => (spec.replicas = 7))).toEqual([K]);
    expect(await change(WEB, (_, [, side]) => (side.args = ['-v']))).toEqual([K, WEB_PATCH]);
    expect(value(WEB_PATCH)).toEqual(
      webPatch({ template: { spec: { containers: [{ name: 'main' }, { name: 'side', args: ['-v'] }] } } }),
    );
    expect(await change(WEB, (_, [main]) => main.ports.push({ containerPort: 53, protocol: 'UDP' }))).toEqual([
      WEB_PATCH,
    ]);
    await drop(WEB);
    expect(value(WEB_PATCH)).toEqual(head('apps/v1', 'Deployment', 'web', { $patch: 'delete' }));
    await expectFolderAgrees();
    await put(original);
    expect(tree.text(WEB_PATCH)).toBeUndefined();
  });

  it("amends a person's patch, and removes one that has nothing left to say", async () => {
    const patch = (count) =>
      `# busy\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n    replicas: ${count} # peak\n`;
    const { tree, change } = await openKustomized(
      overlay({ patches: [{ path: 'p.yaml' }] }, { 'live/p.yaml': patch(5) }),
    );
    await change(WEB, ({ spec }) => (spec.replicas = 6));
    expect(tree.text('live/p.yaml')).toBe(patch(6));
    await change(WEB, ({ spec }) => (spec.replicas = 2));
    expect([tree.text('live/p.yaml'), tree.text(K)]).toEqual([undefined, emitYaml(overlay()[K])]);
  });

  it('patches one of two users of an image, after the entry if one binds both, until the other follows', async () => {
    const files = { 'base/a.yaml': deployment('worker', 'web:1') };
    const upgrade = (_, [main]) => (main.image = 'web:3');
    expect(await (await openKustomized(overlay({}, files))).change(WEB, upgrade)).toEqual([K, WEB_PATCH]);
    const { tree, change, value } = await openKustomized(overlay({ images: [{ name: 'web', newTag: '2' }] }, files));
    const before = Object.keys(tree.snapshot());
    expect(await change(WEB, upgrade)).toEqual([K, 'live/patches/deployment-web.late.yaml']);
    await change('Deployment/shop/worker', upgrade);
    expect(value(K)).toEqual({ ...overlay()[K], images: [{ name: 'web', newTag: '3' }] });
    expect(Object.keys(tree.snapshot())).toEqual(before);
  });

  it('patches a base in the folder that two overlays share', async () => {
    const { change, drop, put, expectFolderAgrees } = await openKustomized(
      {
        'live/base/kustomization.yaml': { resources: ['a.yaml'] },
        'live/base/a.yaml': configMap('a', { a: 'one' }, ''),
        'live/shop/kustomization.yaml': { resources: ['../base'], namespace: 'shop' },
        'live/bank/kustomization.yml': { resources: ['../base'], namespace: 'bank' },
      },
      { roots: ['live/shop', 'live/bank'] },
    );
    expect(await change('ConfigMap/shop/a', ({ data }) => (data.a = 'no'))).toContain(
      'live/shop/patches/configmap-a.yaml',
    );
    await drop('ConfigMap/bank/a');
    expect(await put(configMap('b', { a: 'b' }, 'bank'))).toEqual([
      'live/bank/configmaps/b.yaml',
      'live/bank/kustomization.yml',
    ]);
    await expectFolderAgrees();
  });

  it('lists a new object in the nearest kustomization that leaves it as it is', async () => {
    const { put } = await openKustomized({
      [K]: { resources: ['shop'] },
      'live/shop/kustomization.yaml': { resources: [], labels: [{ pairs: { team: 'shop' } }] },
    });
    const labelled = { ...configMap('a'), metadata: { name: 'a', namespace: 'shop', labels: { team: 'shop' } } };
    expect(await put(labelled)).toContain('live/shop/kustomization.yaml');
    expect(await put(configMap('b'))).toContain(K);
  });

  it("works at the repository's root", async () => {
    const files = {
      'kustomization.yaml': { resources: ['./base/'] },
      'base/Kustomization': { resources: ['a.yaml'] },
      'base/a.yaml': configMap('a'),
    };
    const { put, drop } = await openKustomized(files, { path: '.', roots: ['.'] });
    expect(await put(configMap('b'))).toEqual(['kustomization.yaml', 'shop/configmaps/b.yaml']);
    expect(await drop('ConfigMap/shop/a')).toEqual(['base/Kustomization', 'base/a.yaml']);
  });

  it('takes up an unlisted file, and an entry whose file is missing', async () => {
    const { tree, write } = await open({
      [K]: { resources: ['shop/configmaps/b.yaml'] },
      'live/shop/configmaps/a.yaml': configMap('a', { a: 'stale' }),
    });
    for (const name of ['a', 'b']) await write(configMap(name));
    expect(Object.values(realBuild(tree))).toEqual([configMap('a'), configMap('b')]);
  });

  it('gives a cluster-scoped custom object a namespace, which is no difference', async () => {
    const { tree, write, read } = await open(overlay());
    const issuer = head('example.com/v1', 'ClusterIssuer', 'i', { spec: { a: 1 } });
    await write(issuer);
    expect([await read(issuer), (await write(issuer)).changed]).toEqual([issuer, false]);
    expect(realBuild(tree)['ClusterIssuer/shop/i'].spec).toEqual(issuer.spec);
  });

  it('lists an encrypted file in place of the plain one', async () => {
    const recipients = [await identityToRecipient(await generateIdentity())];
    const { tree, folder, write } = await open({
      [K]: { resources: ['db.yaml'] },
      'live/db.yaml': secret('db', 'old'),
    });
    await write(secret('db', 'new'), { recipients });
    const { fingerprint } = await write(secret('db', 'newer'), { recipients });
    expect(Object.keys(tree.snapshot())).toEqual([K, 'live/shop/secrets/db.sops.yaml']);
    expect(realBuild(tree)['Secret/shop/db'].data.password).toMatch(/^ENC\[/);
    expect((await folder.read(idOf(secret('db', '')))).fingerprint).toBe(fingerprint);
    const based = await open(overlay({}, { 'base/a.yaml': secret('db', 'old') }));
    await based.refuses(
      () => based.write(secret('db', 'new'), { recipients }),
      'KustomizeConflict',
      /^base\/a.yaml:1: /,
    );
  });

  it('refuses to remove an account that a binding takes its namespace from', async () => {
    const subjects = [{ kind: 'ServiceAccount', name: 'robot' }];
    const files = {
      'base/a.yaml': head('v1', 'ServiceAccount', 'robot'),
      'base/web.yaml': head(RBAC, 'RoleBinding', 'b', { subjects }),
    };
    const { drop, refuses } = await openKustomized(overlay({}, files));
    await refuses(() => drop('ServiceAccount/shop/robot'), 'KustomizeConflict', /also change RoleBinding shop\/b/);
    await drop('RoleBinding/shop/b');
    await drop('ServiceAccount/shop/robot');
  });
});

describe.skipIf(lacks('kustomize'))('a new object that the kustomization would rewrite', () => {
  it.each([
    ['namespace', configMap('b', {}, 'bank'), /:3: .*metadata.namespace of ConfigMap bank\/b/],
    ['name', head('v1', 'Namespace', 'bank'), /:3: .*metadata.name of Namespace bank/],
  ])('is refused for its %s', async (_field, document, message) => {
    const { write, refuses } = await open(overlay({}, { [K]: 'resources:\n- ../base\nnamespace: shop\n' }));
    await refuses(() => write(document), 'KustomizeConflict', message);
  });

  it.each([
    ['labels', { commonLabels: { env: 'prod' } }, deployment('b', 'b:1', 'shop')],
    ['image', { images: [{ name: 'web', newTag: '2' }] }, deployment('b', 'web:3', 'shop')],
    ['name', { namePrefix: 'p-' }, configMap('b')],
  ])('keeps its %s through a late patch, which goes with it', async (_field, settings, document) => {
    const { tree, put, drop } = await openKustomized(overlay(settings));
    const before = tree.snapshot();
    expect(await put(document)).toContain(`live/patches/${document.kind.toLowerCase()}-b.late.yaml`);
    await drop(`${document.kind}/shop/b`);
    expect(tree.snapshot()).toEqual(before);
  });

  it('is declared without the prefix that it has', async () => {
    const { put, value } = await openKustomized(overlay({ namePrefix: 'p-' }));
    expect(await put(configMap('p-b'))).toEqual([K, 'live/shop/configmaps/p-b.yaml']);
    expect(value('live/shop/configmaps/p-b.yaml')).toEqual(configMap('b'));
  });
});

describe.skipIf(lacks('kustomize'))('what cannot be built', () => {
  const changedMap = configMap('a', { a: 'two' });
  const REMOTE = 'https://user:made-up@127.0.0.1:9/repo//base?ref=v1';
  const plugin = (kind) => ({
    ...head('example.com/v1', kind, 'p'),
    metadata: { name: 'p', annotations: { 'config.kubernetes.io/function': 'exec: {path: ./run}' } },
  });

  it.each([
    ['"https://127.0.0.1:9/.* is remote', { resources: ['../base', REMOTE] }],
    ['outside the repository', { resources: ['../base', '../../up'] }],
    ['a Helm chart is never', { helmCharts: [{ name: 'cache' }] }],
    ['the plugin "Maker" is never run', { generators: ['maker.yaml'] }],
    ['the plugin "Maker" is never', { generators: [emitYaml(plugin('Maker'))] }],
  ])('refuses unknown objects by name, but edits known ones, where %s', async (cause, settings) => {
    const forStrangers = {
      patches: [{ patch: emitYaml(head('apps/v1', 'Deployment', 'cache', { spec: { paused: true } })) }],
      replicas: [{ name: 'cache', count: 2 }],
      configMapGenerator: [{ name: 'tuning', behavior: 'merge', literals: ['a=b'] }],
    };
    const { write, read, refuses } = await open(
      overlay({ ...settings, ...forStrangers }, { 'live/maker.yaml': plugin('Maker') }),
    );
    await refuses(() => write(configMap('new')), 'KustomizeUnsupported', new RegExp(`${cause}.*ConfigMap shop/new`));
    const tuning = configMap('tuning-2222222222', { a: 'b', more: 'of the base' });
    await refuses(() => write(tuning, { requested: true }), 'KustomizeUnsupported', /ConfigMap shop\/tuning\)/);
    await write(changedMap);
    expect(await read(changedMap)).toEqual(changedMap);
  });

  it("edits no line that the objects of a remote base share, and goes on without a replacement's remote source", async () => {
    const shared = {
      resources: ['../base', REMOTE],
      images: [{ name: 'web', newTag: '2' }],
      patches: [{ target: { kind: 'Deployment' }, patch: emitYaml(webPatch({ minReadySeconds: 5 })) }],
      replacements: [
        {
          source: { kind: 'Service', name: 'cache' },
          targets: [{ select: { kind: 'ConfigMap' }, fieldPaths: ['data.a'] }],
        },
      ],
    };
    const { tree, read, write } = await open(overlay(shared));
    const web = await read(deployment('web', '', 'shop'));
    web.spec.minReadySeconds = 9;
    web.spec.template.spec.containers[0].image = 'web:3';
    await write(web);
    expect(await read(web)).toEqual(web);
    expect(tree.text(K)).toMatch(/newTag: "2".*minReadySeconds: 5/s);
    expect(await write(configMap('a', { a: 'cache' }))).toMatchObject({ changed: false, withheld: [['data.a']] });
  });

  it('leaves a reference as it is that kustomize renames for an object of a remote base', async () => {
    const user = (secretName) => {
      const object = deployment('web');
      object.spec.template.spec.volumes = [{ name: 'v', secret: { secretName } }];
      return object;
    };
    const { write } = await open(
      overlay({ resources: ['../base', REMOTE], namePrefix: 'p-' }, { 'base/web.yaml': user('db') }),
    );
    const live = { ...user('p-db-6ct58987ht'), metadata: { name: 'p-web', namespace: 'shop' } };
    expect((await write(live)).changed).toBe(false);
  });

  it.each([
    ['a plugin', { transformers: ['changer.yaml'] }],
    ['a remote patch', { patches: [{ path: REMOTE }] }],
  ])('refuses an object that %s may change, unless its last state shows that it does not', async (_what, settings) => {
    const { write, refuses } = await open(overlay(settings, { 'live/changer.yaml': plugin('Changer') }));
    const refusal = /never .*it may change ConfigMap shop\/a/;
    await refuses(() => write(changedMap), 'KustomizeUnsupported', refusal);
    await refuses(() => write(changedMap, { base: configMap('a', { a: 'changed' }) }), 'KustomizeUnsupported', refusal);
    expect((await write(changedMap, { base: configMap('a') })).changed).toBe(true);
  });

  it.each([
    ['does not parse', 'resources: [a.yaml\n', 'KustomizeUnsupported', /:\d: /],
    ['has a wrong type', 'resources: a.yaml\n', 'KustomizeUnsupported', /:\d: /],
    ['includes itself', 'resources: [a.yaml, .]\n', 'KustomizeUnsupported', /:\d: /],
    ['lacks a patch', 'resources: [a.yaml]\npatches: [{path: gone.yaml}]\n', 'BuildFailed', /gone.yaml/],
    ['fails', 'resources: [a.yaml]\nreplicas: [{name: gone, count: 1}]\n', 'BuildFailed', /name gone does not match/],
  ])('refuses only the objects of a kustomization that %s', async (_fault, text, reason, words) => {
    const path = 'live/shop/kustomization.yaml';
    const { folder, write, refuses } = await open({ [path]: text, 'live/shop/a.yaml': configMap('a') });
    expect(await folder.documents()).toEqual([]);
    expect(folder.problems().at(-1)).toMatchObject({ path });
    for (const document of [changedMap, configMap('new')])
      await refuses(() => write(document), reason, new RegExp(`^${path}.*${words.source}`));
    expect((await write(configMap('a', {}, 'bank'))).created).toBe(true);
  });

  it('refuses a resource that is ignored, and a new file whose kustomization is', async () => {
    const files = { [K]: { resources: ['a.yaml'] }, 'live/a.yaml': configMap('a'), 'live/.backflowignore': '/*.yaml' };
    const { folder, write, refuses } = await open(files);
    await refuses(() => write(changedMap), 'PathIgnored', /^live\/a.yaml/);
    await refuses(() => write(configMap('b')), 'PathIgnored', /^live\/kustomization.yaml/);
    expect(await folder.documents()).toEqual([]);
  });
});

describe.skipIf(lacks('kustomize'))('a pattern in a kustomization', () => {
  const patchFor = (name) => overlay({ patches: [{ target: { name }, patch: emitYaml(webPatch({ paused: true })) }] });

  it.each(['[[:alpha:]]eb', '(.*)*b', '(?i)WEB', 'w(a?){1000}eb'])('is for kustomize to judge: %s', async (name) => {
    const { change, live } = await openKustomized(patchFor(name));
    expect(live[WEB].spec.paused).toBe(true);
    await change(WEB, ({ spec }) => (spec.paused = false));
  });
});
