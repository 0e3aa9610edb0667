import { describe, expect, it } from 'vitest';
import { localRenderer } from '#core/manifest/render';
import { lacks } from '../../../support/programs.ts';
import { deployment, openKustomized, realBuild } from './kustomized.ts';
import { configMap, idOf, open, reopen, secret } from './objects.ts';
import { RICH_OVERLAY } from './rich-overlay.ts';

const K = 'live/kustomization.yaml';
const keyFor = (live, start) => Object.keys(live).find((key) => key.replace('/shop/prod-', '/').startsWith(start));

/** A renderer that counts its builds. */
function counting() {
  const real = localRenderer();
  const renderer = { builds: 0, kustomize: (request) => renderer.builds++ + 1 && real.kustomize(request) };
  return renderer;
}

describe.skipIf(lacks('kustomize'))('an edit under a rich overlay', () => {
  it('changes nothing when the cluster has what is built', async () => {
    const { tree, live, put, expectFolderAgrees } = await openKustomized(RICH_OVERLAY);
    const before = tree.snapshot();
    await expectFolderAgrees();
    const { folder } = await reopen(tree);
    for (const document of Object.values(live))
      await folder.write(idOf(document), { document, keep: [], tracked: false });
    expect(tree.snapshot()).toEqual(before);
    expect(await put(Object.values(live)[0])).toEqual([]);
  });

  it.each([
    [
      'its own file',
      'Deployment/own',
      (_, [main]) => (main.env[1].value = 'z'),
      'live/own/own.yaml',
      'value: a',
      'value: z',
    ],
    [
      "a component's file",
      'Deployment/cache',
      ({ spec }) => (spec.replicas = 3),
      'live/cache/cache.yaml',
      's: 2',
      's: 3',
    ],
    [
      "a component's patch",
      'Deployment/web',
      ({ spec }) => (spec.progressDeadlineSeconds = 90),
      'live/cache/kustomization.yaml',
      '60',
      '90',
    ],
    [
      'an inline JSON patch',
      'Deployment/web',
      (_, [main]) => (main.env[1].value = 'z'),
      K,
      'value: inline',
      'value: z',
    ],
    ['a JSON file', 'Deployment/worker', ({ spec }) => (spec.revisionHistoryLimit = 4), 'live/worker.json', '3', '4'],
    ['a transformer', 'Deployment/cache', (_, [main]) => (main.image = 'cache:8'), 'live/cache-image.yaml', '7', '8'],
    ['a replicas entry', 'Deployment/own', ({ spec }) => (spec.replicas = 5), K, 'count: 4', 'count: 5'],
    ['a literal', 'ConfigMap/shared', ({ data }) => (data.b = 'z'), K, '"merged"', '"z"'],
    ['an env file', 'ConfigMap/settings', ({ data }) => (data.a = 'x y'), 'live/settings.env', 'a=1', 'a=x y'],
    [
      'the end of an env file',
      'ConfigMap/settings',
      ({ data }) => (data.c = '3'),
      'live/settings.env',
      'b=2\r\n',
      'b=2\r\nc=3\r\n',
    ],
    [
      "a generator's file",
      'ConfigMap/settings',
      ({ data }) => (data['app.conf'] = 'listen 81;\n'),
      'live/app.conf',
      '80',
      '81',
    ],
  ])('goes to the line that sets the value in %s, with one build', async (_place, object, how, path, from, to) => {
    const renderer = counting();
    const { tree, folder, live, change } = await openKustomized(RICH_OVERLAY, { renderer });
    await folder.documents();
    const [before, builds] = [tree.text(path), renderer.builds];
    expect(await change(keyFor(live, object), how)).toEqual([path]);
    expect(tree.text(path)).toBe(before.replace(from, to));
    expect(renderer.builds - builds).toBe(1);
  });

  it.each([
    ['a patch that others share', 'Deployment/web', ({ spec }) => (spec.minReadySeconds = 9), 'deployment-web.yaml'],
    ["a base's generator", 'ConfigMap/shared', ({ data }) => (data.a = 'z'), 'configmap-shared.yaml'],
    ['a label transformer', 'Service/web', ({ metadata }) => (metadata.labels.team = 'z'), 'service-web.late.yaml'],
    ['a replacement', 'Deployment/worker', (_, [main]) => (main.image = 'worker:9'), 'deployment-worker.late.yaml'],
    ["a replacement's source", 'ConfigMap/a', ({ data }) => (data.a = 'z'), 'configmap-a.late.yaml'],
  ])('goes to a new patch where the value comes from %s, with one build', async (_place, object, how, name) => {
    const renderer = counting();
    const { folder, live, change } = await openKustomized(RICH_OVERLAY, { renderer });
    await folder.documents();
    const builds = renderer.builds;
    expect(await change(keyFor(live, object), how)).toEqual([K, `live/patches/${name}`]);
    expect(renderer.builds - builds).toBe(1);
  });

  it('finds the file of an object whose annotations a patch replaces, and removes a common annotation', async () => {
    const patch = '- {op: add, path: /metadata/annotations, value: {a: b}}';
    const { change } = await openKustomized({
      [K]: {
        resources: ['a.yaml', 'b.yaml'],
        commonAnnotations: { c: 'd' },
        patches: [{ target: { name: 'a' }, patch }],
      },
      'live/a.yaml': configMap('a'),
      'live/b.yaml': configMap('b'),
    });
    expect(await change('ConfigMap/shop/a', ({ data }) => (data.a = 'y'))).toEqual(['live/a.yaml']);
    expect(await change('ConfigMap/shop/b', ({ metadata }) => delete metadata.annotations)).toEqual([
      K,
      'live/patches/configmap-b.late.yaml',
    ]);
  });

  it('leaves the other items of a list as they are spelled, and a neighbour of a copied field in its file', async () => {
    const web = deployment('web');
    const [main] = web.spec.template.spec.containers;
    Object.assign(main, { envFrom: [{ configMapRef: { name: 'a' } }], env: [...main.env, { name: 'B', value: 'b' }] });
    const source = { kind: 'Deployment', fieldPath: 'spec.template.spec.containers.[name=main].env.[name=A].value' };
    const { change, value } = await openKustomized({
      [K]: {
        resources: ['web.yaml', 'a.yaml'],
        namespace: 'shop',
        namePrefix: 'p-',
        replacements: [{ source, targets: [{ select: { kind: 'ConfigMap' }, fieldPaths: ['data.a'] }] }],
      },
      'live/web.yaml': web,
      'live/a.yaml': configMap('a'),
    });
    const edit = (_, [container]) => {
      container.envFrom.push({ secretRef: { name: 'db' } });
      container.env[1].value = 'c';
    };
    expect(await change('Deployment/shop/p-web', edit)).toEqual(['live/web.yaml']);
    edit(web, [main]);
    expect(value('live/web.yaml')).toEqual(web);
  });

  it('reaches a cluster-scoped object whose file has a namespace with a late patch', async () => {
    const role = (name) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name, namespace: 'stray' },
    });
    const files = {
      [K]: { resources: ['a.yaml', 'b.yaml'], commonLabels: { team: 'a' } },
      'live/a.yaml': role('a'),
      'live/b.yaml': role('b'),
    };
    const { tree, write } = await open(files);
    await write({ ...role('a'), metadata: { name: 'a', labels: { team: 'b' } } });
    expect(Object.values(realBuild(tree)).map(({ metadata }) => metadata.labels.team)).toEqual(['b', 'a']);
  });

  it("changes a chart's version in the overlay's values patch, whose target names only a kind", async () => {
    const release = (version) => ({
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      kind: 'HelmRelease',
      metadata: { name: 'web', namespace: 'shop' },
      spec: { chart: { spec: { version } } },
    });
    const { change, value } = await openKustomized({
      [K]: { resources: ['../base'], patches: [{ path: 'values.yaml', target: { kind: 'HelmRelease' } }] },
      'live/values.yaml': release('2.0.0'),
      'base/kustomization.yaml': { resources: ['web.yaml'] },
      'base/web.yaml': release('1.0.0'),
    });
    expect(await change('HelmRelease/shop/web', ({ spec }) => (spec.chart.spec.version = '2.0.1'))).toEqual([
      'live/values.yaml',
    ]);
    expect(value('live/values.yaml')).toEqual(release('2.0.1'));
  });

  it('adds an object to a build that notes origins', async () => {
    const { tree, write } = await open({ [K]: { resources: [], buildMetadata: ['originAnnotations'] } });
    await write(configMap('a'));
    expect(Object.keys(tree.snapshot())).toEqual([K, 'live/shop/configmaps/a.yaml']);
  });

  it('goes to a patch where an anchor would carry it elsewhere', async () => {
    const { change } = await openKustomized({
      [K]: { resources: ['a.yaml'], namespace: 'shop' },
      'live/a.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: &one x, b: *one}\n',
    });
    expect(await change('ConfigMap/shop/a', ({ data }) => (data.a = 'y'))).toEqual([
      K,
      'live/patches/configmap-a.yaml',
    ]);
  });
});

describe.skipIf(lacks('kustomize'))('a generated object', () => {
  it('makes no further change through its new hash, the references to it, or its pruning', async () => {
    const { tree, folder, live: old, change, write, remove } = await openKustomized(RICH_OVERLAY);
    const [settings, own] = ['ConfigMap/settings', 'Deployment/own'].map((start) => keyFor(old, start));
    const original = old[settings];
    await change(settings, ({ data }) => (data.a = '2'));
    const after = tree.snapshot();
    const applied = realBuild(tree);
    expect(keyFor(applied, 'ConfigMap/settings')).not.toBe(settings);
    for (const object of [old[own], ...Object.values(applied)]) await write(object, { requested: true });
    // An inventory meets an old one that nothing prunes.
    await write(original);
    expect(await remove(original)).toEqual({ changed: false, superseded: true });
    expect(tree.snapshot()).toEqual(after);
    expect(await folder.withBuiltNames(old[own])).toEqual(applied[own]);
    expect((await folder.documents()).filter(({ hashed }) => hashed)).toHaveLength(2);

    const rollback = await write(old[own], { base: applied[own], requested: true });
    expect(rollback).toMatchObject({ changed: false, withheld: [[expect.stringMatching(/configMapRef.name$/)]] });
  });

  it('gives its generator only what changed in it, once its hash is old', async () => {
    const { live, write, value } = await openKustomized({
      [K]: { namespace: 'shop', configMapGenerator: [{ name: 'g', literals: ['a=1', 'b=1'] }] },
    });
    const [first] = Object.values(live);
    const withData = (a, b) => ({ ...first, data: { a, b } });
    await write(withData('2', '1'));
    // Nobody's request is known for the second edit, and the third is of a copy that lacks the others.
    await write(withData('3', '1'), { previous: withData('2', '1') });
    await write(withData('1', '4'), { previous: first, requested: true });
    expect(value(K).configMapGenerator[0].literals).toEqual(['a=3', 'b=4']);
  });

  it("takes an edit in a component's generator that merges into the overlay's", async () => {
    const generator = (literal, more = {}) => ({ configMapGenerator: [{ name: 'g', literals: [literal], ...more }] });
    const { live, change } = await openKustomized({
      [K]: { namespace: 'shop', components: ['part'], ...generator('a=1') },
      'live/part/kustomization.yaml': { kind: 'Component', ...generator('a=2', { behavior: 'merge' }) },
    });
    expect(await change(Object.keys(live)[0], ({ data }) => (data.a = '3'))).toEqual(['live/part/kustomization.yaml']);
  });

  it('keeps a value that a replacement takes from a Secret out of Git', async () => {
    const replacement = {
      source: { kind: 'Secret', name: 'db', fieldPath: 'data.password' },
      targets: [{ select: { kind: 'ConfigMap' }, fieldPaths: ['data.copy'] }],
    };
    const { tree, write } = await open({
      [K]: { resources: ['a.yaml'], secretGenerator: [{ name: 'db', envs: ['db.env'] }], replacements: [replacement] },
      'live/a.yaml': configMap('a', { a: 'one', copy: '' }),
      'live/db.env': 'password=ENC[AES256_GCM,data:AA==]\n',
    });
    const before = tree.snapshot();
    expect((await write(configMap('a', { a: 'two', copy: btoa('made-up') }))).withheld).toEqual([['data.copy']]);
    expect(tree.snapshot()).toEqual({ ...before, 'live/a.yaml': before['live/a.yaml'].replace('one', 'two') });
  });

  it('is named as its generator has it in a new reference', async () => {
    const { tree, live, change } = await openKustomized(RICH_OVERLAY);
    const name = live[keyFor(live, 'ConfigMap/settings')].metadata.name;
    await change(keyFor(live, 'Deployment/cache'), (_, [main]) => (main.envFrom = [{ configMapRef: { name } }]));
    expect(tree.text('live/cache/cache.yaml')).toMatch(/name: settings\n/);
  });

  it('loses its generator when it is deleted, unless something refers to it', async () => {
    const { live, drop, refuses, tree } = await openKustomized(RICH_OVERLAY);
    const settings = keyFor(live, 'ConfigMap/settings');
    await refuses(() => drop(settings), 'KustomizeConflict', /would also change Deployment shop\/prod-own-v1/);
    await drop(keyFor(live, 'Deployment/own'));
    await drop(settings);
    expect(tree.text(K)).not.toContain('settings');
  });

  it('is never written if it is a Secret', async () => {
    const { live, write, refuses } = await openKustomized({
      [K]: { namespace: 'shop', secretGenerator: [{ name: 'db', literals: ['password=made-up'] }] },
    });
    const [generated] = Object.values(live);
    expect((await write(generated)).changed).toBe(false);
    const edited = { ...generated, data: secret('db', 'another').data };
    for (const recipients of [undefined, ['age1none']])
      await refuses(
        () => write(edited, { recipients }),
        'PlainSecret',
        /^live\/kustomization.yaml: a generator gives Secret shop\/db, [\w ;,]+$/,
      );
  });
});

describe.skipIf(lacks('kustomize'))('what an applier adds', () => {
  const overrides = { namespace: 'shop', namePrefix: 'p-', components: ['../part'] };
  const part = { kind: 'Component', replicas: [{ name: 'web', count: 7 }] };

  it('is built, and stays out of the files', async () => {
    const files = {
      [K]: { resources: ['web.yaml'], namePrefix: 'x-' },
      'live/web.yaml': deployment('web'),
      'part/kustomization.yaml': part,
    };
    const { tree, read, write } = await open(files, { overrides });
    const before = tree.snapshot();
    const web = await read(deployment('p-web', '', 'shop'));
    expect(web.spec.replicas).toBe(7);
    web.spec.paused = true;
    await write(web);
    expect(tree.snapshot()).toEqual({ ...before, 'live/web.yaml': `${before['live/web.yaml']}  paused: true\n` });
  });

  it('needs no kustomization in the folder, and adds none', async () => {
    const { tree, folder, read, write, remove, refuses } = await open(
      { 'live/web.yaml': deployment('web'), 'live/notes.yaml': 'a: b\n', 'part/kustomization.yaml': part },
      { overrides },
    );
    const web = await read(deployment('p-web', '', 'shop'));
    await write(configMap('p-new'));
    await refuses(
      () => write({ ...web, spec: { ...web.spec, replicas: 8 } }),
      'KustomizeConflict',
      /add a kustomization/,
    );
    const again = await reopen(tree, { overrides, summary: await folder.summary() });
    expect(await again.read(configMap('p-new'))).toEqual(configMap('p-new'));
    expect(tree.text('live/shop/configmaps/p-new.yaml')).toContain('name: new\n');
    await remove(configMap('p-new'));
    expect(Object.keys(tree.snapshot())).toEqual(['live/notes.yaml', 'live/web.yaml', 'part/kustomization.yaml']);
  });
});

describe.skipIf(lacks('kustomize'))('a rehearsal', () => {
  const names = Array.from({ length: 12 }, (_, number) => `c${number}`);
  const files = (settings = {}) => ({
    [K]: { resources: names.map((name) => `${name}.yaml`), namespace: 'shop', ...settings },
    ...Object.fromEntries(names.map((name) => [`live/${name}.yaml`, configMap(name)])),
  });
  const editAll = (value) => async (folder) => {
    const outcomes = [];
    for (const name of [...names, ...names]) {
      const document = configMap(name, { a: `${value} ${name} ${outcomes.length}` });
      outcomes.push(await folder.write(idOf(document), { document, keep: [], tracked: false }).catch((error) => error));
    }
    return outcomes.flatMap((outcome) => outcome.reason ?? []);
  };

  it('judges many edits with one build, after which they need none', async () => {
    const renderer = counting();
    const { tree, folder } = await open(files({ metadata: { name: 'never built before' } }), { renderer });
    const before = tree.snapshot();
    await folder.rehearse(editAll('x'));
    expect([renderer.builds, tree.snapshot()]).toEqual([2, before]);
    expect(await editAll('x')(folder)).toEqual([]);
    expect([renderer.builds, realBuild(tree)['ConfigMap/shop/c0'].data]).toEqual([2, { a: 'x c0 12' }]);
  });

  it('finds the edits that no place can take, and keeps the others', async () => {
    const vars = [
      { name: 'V', objref: { apiVersion: 'v1', kind: 'ConfigMap', name: 'c5' }, fieldref: { fieldPath: 'data.a' } },
    ];
    const user = deployment('web');
    user.spec.template.spec.containers[0].args = ['--is=$(V)'];
    const overlay = files({ vars });
    overlay[K].resources.push('web.yaml');
    const { tree, folder } = await open({ ...overlay, 'live/web.yaml': user });
    await folder.rehearse(editAll('y'));
    expect(await editAll('y')(folder)).toEqual(['KustomizeConflict', 'KustomizeConflict']);
    const built = realBuild(tree);
    expect(['c4', 'c5', 'c6'].map((name) => built[`ConfigMap/shop/${name}`].data.a)).toEqual([
      'y c4 16',
      'one',
      'y c6 18',
    ]);
  });

  it('also judges an edit or a removal that a later one undoes', async () => {
    const source = { kind: 'ConfigMap', name: 'c1', fieldPath: 'data.a' };
    const vars = [
      { name: 'V', objref: { apiVersion: 'v1', kind: 'ConfigMap', name: 'c5' }, fieldref: { fieldPath: 'data.a' } },
    ];
    const overlay = files({
      vars,
      replacements: [{ source, targets: [{ select: { name: 'c2' }, fieldPaths: ['data.a'] }] }],
    });
    const user = deployment('web');
    user.spec.template.spec.containers[0].args = ['--is=$(V)'];
    overlay[K].resources.push('web.yaml');
    const { tree, folder } = await open({ ...overlay, 'live/web.yaml': user });
    const write = (target, document) => target.write(idOf(document), { document, keep: [], tracked: false });
    const calls = [
      (target) => write(target, configMap('c5', { a: 'two' })),
      (target) => write(target, configMap('c5')),
      (target) => target.remove(idOf(configMap('c1'))),
      (target) => write(target, configMap('c1')),
    ];
    await folder.rehearse(async (scratch) => {
      for (const call of calls) await call(scratch).catch(() => {});
    });
    for (const call of calls) {
      await call(folder).catch(() => {});
      expect(realBuild(tree)['Deployment/shop/web'].spec.template.spec.containers[0].args).toEqual(['--is=one']);
    }
  });

  it('vouches for no other edit', async () => {
    const renderer = counting();
    const { folder, write } = await open(files(), { renderer });
    await folder.rehearse(editAll('z'));
    const builds = renderer.builds;
    await write(configMap('c0', { a: 'not rehearsed' }));
    expect(renderer.builds).toBe(builds + 1);
  });

  it('is postponed when the time for builds is used up, and is not needed for a list of plain files', async () => {
    const { write, refuses } = await open(files(), { buildTime: 0 });
    await refuses(() => write(configMap('c0', {})), 'BuildsPostponed', /next one goes on/);
    const renderer = counting();
    const listed = await open(files({ namespace: undefined }), { renderer });
    expect([await editAll('w')(listed.folder), renderer.builds]).toEqual([[], 0]);
  });
});
