import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { application, helmRelease } from '../core/manifest/helm/releases.ts';
import { shopChart } from '../core/manifest/helm/shop-chart.ts';
import { configMap, deployment } from '../support/kube-objects.ts';
import { lacks } from '../support/programs.ts';
import { run } from './run.ts';

const scratch = mkdtempSync(join(tmpdir(), 'backflow-scan-test-'));
afterAll(() => rmSync(scratch, { recursive: true }));

function checkout(files: Record<string, string | object>) {
  const root = mkdtempSync(join(scratch, 'checkout-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === 'string' ? content : stringify(content));
  }
  return root;
}

const env = { PATH: process.env.PATH };
const scan = (root: string, ...args: string[]) => run(['scan', root, ...args], { env });
const foldersOf = async (root: string) => JSON.parse((await scan(root, '-o', 'json')).stdout).folders;
const pathsOf = async (root: string) => (await foldersOf(root)).map(({ path }) => path);
const object = (apiVersion: string, kind: string, metadata: object, rest = {}) => ({
  apiVersion,
  kind,
  metadata,
  ...rest,
});
const inNamespace = (namespace: string, name: string) => object('v1', 'ConfigMap', { namespace, name });
const flux = (name: string, spec: object) =>
  object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', { namespace: 'flux-system', name }, { spec });
const rulesOf = ({ records }) => records.flatMap(({ spec }) => spec.rules ?? []);

describe.skipIf(lacks('kubectl'))('scan of kustomizations', () => {
  const root = checkout({
    'base/kustomization.yaml': { resources: ['web.yaml'] },
    'base/web.yaml': deployment('web'),
    'components/debug/kustomization.yaml': { apiVersion: 'kustomize.config.k8s.io/v1alpha1', kind: 'Component' },
    'prod/kustomization.yaml': {
      namespace: 'shop',
      resources: ['../base', 'namespace.yaml'],
      patches: [{ path: 'patches/web.yaml' }],
    },
    'prod/namespace.yaml': object('v1', 'Namespace', { name: 'shop' }),
    'prod/patches/web.yaml': object('apps/v1', 'Deployment', { name: 'web' }, { spec: { replicas: 3 } }),
    'chart/Chart.yaml': { apiVersion: 'v2', name: 'chart' },
    'chart/templates/web.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n',
    'skaffold.yaml': object('skaffold/v4beta1', 'Config', { name: 'app' }),
  });

  it('tells overlays from bases, components and charts, and changes no file', async () => {
    const times = () =>
      readdirSync(root, { recursive: true }).map((path) => [path, statSync(join(root, path)).mtimeMs]);
    const before = times();
    const folders = await foldersOf(root);
    expect(folders.map(({ path, type, target, usedBy }) => [path, type, target, ...usedBy])).toEqual([
      ['base', 'base', false, 'prod'],
      ['chart', 'chart', false],
      ['components/debug', 'component', false],
      ['prod', 'overlay', true],
    ]);
    expect(folders[3].objects).toMatchObject([
      { kind: 'Deployment', namespace: 'shop', name: 'web', path: 'base/web.yaml', outcome: 'writable' },
      { kind: 'Namespace', namespace: '', name: 'shop', outcome: 'writable' },
    ]);
    expect(rulesOf(folders[3])).toEqual([
      { resources: ['deployments.apps'], sourceNamespace: 'shop' },
      { resources: ['namespaces'], names: ['shop'] },
    ]);
    expect(times()).toEqual(before);
  });

  it('takes a subfolder of a repository, with its bases, and prints records that validate', async () => {
    execFileSync('git', ['init', '--quiet', root]);
    const { stdout } = await scan(join(root, 'prod'), '-n', 'team', '--git-branch', 'live', '--records');
    expect(stdout).toMatch(/namespace: team\n.*name: live\n.*path: prod\n.*suspend: true\n.*deployments\.apps/s);
    expect((await run('validate -f -', { stdin: stdout })).stdout).toBe(
      'gittarget/prod valid\nwatchrule/prod valid\nclusterwatchrule/prod valid\n',
    );
  });

  it('builds with what Flux adds, names a generated object without its hash, and gives a failed build’s words', async () => {
    const folders = await foldersOf(
      checkout({
        'app/kustomization.yaml': { configMapGenerator: [{ name: 'settings', literals: ['a=b'] }] },
        'broken/kustomization.yaml': { resources: ['a.yaml'], replicas: [{ name: 'absent', count: 1 }] },
        'broken/a.yaml': inNamespace('ops', 'a'),
        'flux/app.yaml': flux('app', { path: './app', targetNamespace: 'ops', namePrefix: 'prod-' }),
        'other/a.yaml': inNamespace('ops', 'other'),
      }),
    );
    expect(folders[0]).toMatchObject({
      objects: [{ namespace: 'ops', name: expect.stringMatching(/^prod-settings-\w{10}$/), outcome: 'writable' }],
      notes: [expect.stringContaining('Kustomization app adds to the build (namespace, namePrefix)')],
    });
    expect(rulesOf(folders[0])).toEqual([
      { resources: ['configmaps'], names: ['prod-settings-*'], sourceNamespace: 'ops' },
    ]);
    expect(folders[1]).toMatchObject({ problems: [{ message: expect.stringContaining('absent') }], records: [] });
  });

  it('names the fault of kustomizations that include each other', async () => {
    const ring = { 'a/kustomization.yaml': { resources: ['../b'] }, 'b/kustomization.yaml': { resources: ['../a'] } };
    expect((await scan(checkout(ring))).stdout).toMatch(/^ {2}problem .*includes/m);
  });

  it('makes a target of a base that an applier names, in the namespace that the applier gives', async () => {
    const source = { repoURL: 'https://git.example.com/a.git', path: 'base' };
    const folders = await foldersOf(
      checkout({
        'base/kustomization.yaml': { resources: ['web.yaml'] },
        'base/web.yaml': deployment('web'),
        'prod/kustomization.yaml': { resources: ['../base'] },
        'argo/app.yaml': object(
          'argoproj.io/v1alpha1',
          'Application',
          { name: 'web' },
          { spec: { source, destination: { namespace: 'shop' } } },
        ),
      }),
    );
    expect(folders[1]).toMatchObject({
      path: 'base',
      target: true,
      appliers: [{ kind: 'Application', name: 'web' }],
      notes: [],
    });
    expect(rulesOf(folders[1])).toEqual([{ resources: ['deployments.apps'], sourceNamespace: 'shop' }]);
    expect(folders[2].notes).toEqual([expect.stringContaining('taken to be in default')]);
  });
});

describe('scan of plain manifests', () => {
  it('says what would be refused or skipped, and why', async () => {
    const root = checkout({
      'app/a.yaml': configMap('twice'),
      'app/b.yaml': configMap('twice'),
      'app/anchors.yaml':
        'apiVersion: v1\nkind: ConfigMap\ndata: &both {a: b}\nmetadata:\n  name: tied\n  labels: *both\n',
      'app/broken.yaml': 'apiVersion: v1\nkind: Service\nmetadata: [\n',
      'app/deep/fine.yaml': configMap('fine'),
      'app/hook.yaml': object('batch/v1', 'Job', {
        name: 'migrate',
        annotations: { 'argocd.argoproj.io/hook': 'PreSync' },
      }),
      'app/secret.yaml': object('v1', 'Secret', { name: 'db' }, { stringData: { password: 'swordfish' } }),
    });
    const [folder, ...others] = await foldersOf(root);
    expect(others).toEqual([]);
    expect(Object.fromEntries(folder.objects.map(({ name, outcome, reason }) => [name, reason ?? outcome]))).toEqual({
      twice: 'DuplicateIdentity',
      tied: 'SharedAnchor',
      fine: 'writable',
      migrate: 'NotSelected',
      db: 'NeedsEncryption',
    });
    expect(folder.problems).toMatchObject([{ path: 'app/broken.yaml', line: expect.any(Number) }]);
    expect(rulesOf(folder)).toEqual([{ resources: ['configmaps'], sourceNamespace: 'default' }]);
    const { code, stdout, stderr } = await scan(root);
    expect(stdout).toContain('  refused   ConfigMap default/twice (app/a.yaml): DuplicateIdentity: app/a.yaml:1 and');
    expect(stdout).not.toContain('swordfish');
    expect([code, stderr]).toEqual([
      0,
      '1 folder would make a target, with 6 objects: 1 writable, 3 refused, 2 skipped\n',
    ]);
  });

  it('names objects where another folder has the same type, unless that is a variant of it', async () => {
    const folders = await foldersOf(
      checkout({
        'blog/a.yaml': inNamespace('shared', 'blog'),
        'shop/a.yaml': inNamespace('shared', 'shop'),
        'x-prod/a.yaml': inNamespace('x', 'a'),
        'x-test/a.yaml': inNamespace('x', 'a'),
      }),
    );
    expect(folders.map((folder) => rulesOf(folder)[0].names)).toEqual([['blog'], ['shop'], undefined, undefined]);
  });

  it('leaves a document without a namespace only one that it can be meant for', async () => {
    const [folder] = await foldersOf(
      checkout({
        'app/bare.yaml': configMap('bare'),
        'app/one.yaml': inNamespace('one', 'a'),
        'app/two.yaml': object('v1', 'Service', { namespace: 'two', name: 'b' }),
      }),
    );
    expect(folder.objects.map(({ outcome }) => outcome)).toEqual(['writable', 'writable', 'writable']);
    expect(rulesOf(folder)).toEqual([
      { resources: ['configmaps'], sourceNamespace: 'default' },
      { resources: ['configmaps'], names: ['a'], sourceNamespace: 'one' },
      { resources: ['services'], sourceNamespace: 'two' },
    ]);
  });

  it('goes by Flux’s paths, a CRD’s scope and Backflow’s own layout, and not by a stray manifest', async () => {
    const spec = { group: 'example.com', scope: 'Cluster', names: { kind: 'Mouse', plural: 'mice' } };
    const folders = await foldersOf(
      checkout({
        'flux.yaml': flux('infra', { path: './infra' }),
        'infra/a/crd.yaml': object(
          'apiextensions.k8s.io/v1',
          'CustomResourceDefinition',
          { name: 'mice.example.com' },
          { spec },
        ),
        'infra/b/mouse.yaml': object('example.com/v1', 'Mouse', { name: 'jerry' }),
        'infra/b/settings.yaml': configMap('settings'),
        'live/blog/configmaps/a.yaml': inNamespace('blog', 'a'),
        'live/shop/configmaps/a.yaml': inNamespace('shop', 'a'),
      }),
    );
    expect(folders.map(({ path, objects }) => [path, objects.length])).toEqual([
      ['.', 1],
      ['infra', 3],
      ['live', 2],
    ]);
    expect(rulesOf(folders[1])).toContainEqual({ resources: ['mice.example.com'], names: ['jerry'] });
    expect(folders.map(({ records }) => 'placement' in records[0].spec)).toEqual([true, true, false]);
  });

  it('reads what Git would commit, and follows no symlink', async () => {
    const root = checkout({ '.gitignore': 'out/\n', 'app/a.yaml': configMap('a'), 'out/a.yaml': configMap('a') });
    symlinkSync(checkout({ 'a.yaml': configMap('outside') }), join(root, 'link'));
    symlinkSync('.', join(root, 'app/loop'));
    expect(await pathsOf(root)).toEqual(['app']);
    execFileSync('git', ['init', '--quiet', root]);
    writeFileSync(join(root, '.git/a.yaml'), stringify(configMap('a')));
    expect(await pathsOf(root)).toEqual(['app']);
    expect(await pathsOf(join(root, 'out'))).toEqual(['.']);
    execFileSync('git', ['-C', root, 'add', '--force', '.']);
    rmSync(join(root, 'app/a.yaml'));
    expect(await pathsOf(root)).toEqual(['out']);
  });

  it('shows odd names as text, and suggests only valid records', async () => {
    const root = checkout({
      'red\u001b[31m/a.yaml': configMap('a'),
      'Grüße dir/a.yaml': configMap('b\u001b[2J\nc'),
      'Grüße-dir/a.yaml': configMap('c'),
      'Grüße-dir/b.yaml': inNamespace('NOT_SET', 'b'),
    });
    const { stdout } = await scan(root);
    expect(stdout).toContain('red\\u{1b}[31m');
    expect(stdout).toContain('has a control character');
    expect(stdout).toContain('ConfigMap default/b\\u{1b}[2J\\u{a}c');
    expect(stdout).not.toContain('\u001b');
    const validated = await run('validate -f -', { stdin: (await scan(root, '--records')).stdout });
    expect([validated.stdout.match(/gittarget/g)?.length, validated.stderr]).toEqual([2, '']);
  });

  it('says what is wrong with its argument', async () => {
    expect(await scan(join(scratch, 'absent'))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('does not exist'),
    });
    expect((await run(['scan', scratch], { env: { PATH: scratch } })).stderr).toContain('git is not on the PATH');
  });
});

describe.skipIf(lacks('helm'))('scan of releases', () => {
  it('lists what a chart of the checkout renders, and gives every release’s workloads a rule', async () => {
    const root = checkout({
      ...shopChart(),
      'apps/web.yaml': helmRelease(),
      'apps/copy.yaml': inNamespace('shop', 'web'),
      'apps/remote.yaml': helmRelease('', '', 'remote').replace('GitRepository', 'HelmRepository'),
      'apps/argo.yaml': application('', 'argo').replace('path: charts/shop', 'chart: shop'),
    });
    const [folder] = await foldersOf(root);
    const rendered = folder.objects.filter(({ release }) => release === 'HelmRelease shop/web');
    expect(rendered.map(({ kind, name, outcome }) => `${kind} ${name} ${outcome}`).sort()).toEqual([
      'ConfigMap web writable',
      'Deployment web writable',
      'Deployment web-worker writable',
      'StatefulSet web-cache writable',
    ]);
    expect(folder.objects.find(({ path }) => path === 'apps/copy.yaml')).toMatchObject({ reason: 'ChartCopy' });
    expect(
      rulesOf(folder)
        .map(({ names, labelSelector }) => names ?? labelSelector)
        .filter(Boolean),
    ).toEqual(
      expect.arrayContaining([
        ['web', 'web-worker'],
        'app.kubernetes.io/instance in (argo)',
        'helm.toolkit.fluxcd.io/name in (remote)',
      ]),
    );
    const { stdout } = await scan(root);
    expect(stdout).toContain(
      'HelmRelease shop/remote: hot-fixes go to apps/remote.yaml; its objects are not known offline',
    );
    expect(await run('validate -f -', { stdin: (await scan(root, '--records')).stdout })).toMatchObject({ code: 0 });
  });
});
