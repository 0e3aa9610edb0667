import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { CHART_LIMITS } from '#core/charts';
import { localRenderer } from '#core/manifest/render';
import { helm, writeFolder } from '../../support/helm.ts';
import { MemoryTree } from '../../support/memory-tree.ts';
import { lacks } from '../../support/programs.ts';
import {
  archiveOf,
  argoChart,
  chartYaml,
  fluxSource,
  helmRelease,
  OWN_URL,
  packaged,
  refusal,
  sourcesWith,
} from './fixtures.ts';

const inTree = (files, path = 'web') => argoChart({ path }, { files });
const pathsOf = (chart) => [...chart.files.keys()].sort();

describe('a chart in the repository', () => {
  it.skipIf(lacks('helm'))('has the files that Helm packages', async () => {
    const names =
      'a.bak docs/a.md docs/b.txt ci/a.yaml x/ci x/docs/a.md top x/top v1 vx templates/.swap templates/a.yaml';
    const files = {
      ...Object.fromEntries(names.split(' ').map((name) => [`web/${name}`, ''])),
      'web/Chart.yaml': chartYaml('web'),
      'web/.helmignore': '\ufeff*.bak\r\n# top\r\n\r\n docs/*.md\r\nci/\r\n/top\r\nv[0-9]\r\n',
    };
    const home = writeFolder(mkdtempSync(join(tmpdir(), 'chart-test-')), files);
    onTestFinished(() => rmSync(home, { recursive: true }));
    await helm(home, 'package', 'web');
    const byHelm = await inTree({ 'web.tgz': readFileSync(join(home, 'web-1.0.0.tgz')) }, 'web.tgz');
    expect(pathsOf(await inTree(files, './web/'))).toEqual(pathsOf(byHelm));
    expect(pathsOf(byHelm)).toHaveLength(8);
  });

  it.skipIf(lacks('helm'))(
    'has the defaults that Helm gives it, with subcharts that are packed, linked or beside it',
    async () => {
      const dependencies = [
        { name: 'db', version: '1.0.0', alias: 'first' },
        { name: 'db', version: '1.0.0', alias: 'second' },
        { name: 'common', version: '*', repository: 'file://../common' },
      ];
      const tree = new MemoryTree({
        'web/Chart.yaml': chartYaml('web', '1.0.0', { dependencies }),
        'web/values.yaml': 'tag: "1.10"\ntag: "1.20"\nfirst: {size: 2}\n',
        'web/templates/a.yaml': 'kind: Thing\nvalues: {{ toJson .Values }}',
        'web/charts/db-1.0.0.tgz': await packaged('db', '1.0.0', { size: 1, user: 'app' }),
        'common/Chart.yaml': chartYaml('common'),
        'common/values.yaml': 'team: shop',
        'cache/Chart.yaml': chartYaml('cache'),
        'cache/values.yaml': 'ttl: 5',
      });
      tree.put('web/charts/linked', '../../cache', 'symlink');
      const chart = await argoChart({ path: 'web' }, { tree });
      const values = { tag: '1.20', first: { size: 2, user: 'app' }, second: { size: 1, user: 'app' } };
      expect(chart.values).toEqual({ ...values, common: { team: 'shop' }, cache: { ttl: 5 } });
      const [{ objects }] = await localRenderer().helm({ chart, releaseName: 'a', namespace: 'b', values: [{}] });
      expect(objects[0].object.values).toMatchObject(chart.values);
    },
  );

  it("may be the repository's top folder", async () => {
    expect(pathsOf(await inTree({ 'Chart.yaml': chartYaml('web'), 'templates/a': '' }, '.'))).toEqual([
      'Chart.yaml',
      'templates/a',
    ]);
  });

  it("takes Flux's valuesFiles in place of its own values", async () => {
    const sources = sourcesWith({
      files: {
        'web/Chart.yaml': chartYaml('web'),
        'web/values.yaml': 'a: 1',
        'one.yaml': 'b: {c: 1, d: 1}',
        'two.yaml': 'b: {d: 2}',
      },
      forbidden: ['GitRepository'],
      documentOf: async () => fluxSource('GitRepository', { url: OWN_URL, ref: { branch: 'main' } }),
    });
    const load = (more) =>
      sources.ofHelmRelease(
        helmRelease('GitRepository', { valuesFiles: ['one.yaml', './two.yaml', 'no.yaml'], ...more }),
        'web',
      );
    expect((await load({ ignoreMissingValuesFiles: true })).values).toEqual({ b: { c: 1, d: 2 } });
    await expect(load({})).rejects.toMatchObject(refusal(/lacks no.yaml/));
  });

  it.each([
    ['file://../private/common', /needs private\/common, which this target may not read/],
    ['file://../../common', /leads out of the repository/],
    ['file://.', /more than 10 levels/],
    ['@stable', /lacks its dependency common/],
  ])('is refused with a dependency at %s', async (repository, words) => {
    const files = {
      'web/Chart.yaml': chartYaml('web', '1.0.0', { dependencies: [{ name: 'common', repository }] }),
      'private/common/Chart.yaml': chartYaml('common'),
    };
    await expect(inTree(files)).rejects.toMatchObject(refusal(words));
  });

  it.each([
    ['../private/key', /may not read/],
    ['../../key', /leads out/],
    ['/key', /leads out/],
    ['link', /more than 10 levels/],
  ])('is refused with a link to %s', async (to, words) => {
    const tree = new MemoryTree({ 'web/Chart.yaml': chartYaml('web'), 'private/key': 'secret' });
    tree.put('web/link', to, 'symlink');
    await expect(argoChart({ path: 'web' }, { tree })).rejects.toMatchObject(refusal(words));
  });

  it('is not taken for one in another repository or at a tag', async () => {
    const files = { 'web/Chart.yaml': chartYaml('web') };
    const other = refusal(/another Git repository/);
    await expect(argoChart({ path: 'web', repoURL: 'https://example.com/b.git' }, { files })).rejects.toMatchObject(
      other,
    );
    const objects = [fluxSource('GitRepository', { url: OWN_URL, ref: { branch: 'main', tag: 'v1' } })];
    await expect(
      sourcesWith({ files, objects }).ofHelmRelease(helmRelease('GitRepository', {}), 'web'),
    ).rejects.toMatchObject(other);
  });

  it.each([
    [{}, /lacks a Chart.yaml/],
    [{ 'web/Chart.yaml': `${chartYaml('web')}loop: &a [*a]` }, /aliases expand too far/],
    [{ 'web/Chart.yaml': `a: &a ${'a'.repeat(9999)}\nb: [${'*a,'.repeat(999)}]` }, /aliases expand too far/],
    [
      { 'web/Chart.yaml': chartYaml('web'), 'web/values.yaml': 'password: "hunter2' },
      /values.yaml that cannot be read: line \d: (?!.*hunter2)/,
    ],
    [{ 'web/Chart.yaml': chartYaml('web'), 'web/values.yaml': '[1]' }, /values.yaml that is not a map/],
    [{ 'web/Chart.yaml': chartYaml('web'), 'web/.helmignore': 'a\n**/b' }, /line 2 of .helmignore/],
  ])('says what is wrong with its files: %#', async (files, words) => {
    await expect(inTree(files)).rejects.toMatchObject(refusal(words));
  });
});

describe('a packaged chart', () => {
  const open = async (entries) =>
    inTree({ 'web.tgz': await archiveOf({ 'web/Chart.yaml': chartYaml('web'), ...entries }) }, 'web.tgz');

  it('has an empty file for a link, and takes the slashes of Windows', async () => {
    const chart = await open({ 'web/link': { type: 'symlink', linkname: 'Chart.yaml' }, 'web\\templates\\a': 'text' });
    expect([chart.files.get('link').length, chart.files.get('templates/a').toString()]).toEqual([0, 'text']);
  });

  it.each(['web/../../a', 'web//a', 'a'])('is refused with an entry %s', async (name) => {
    await expect(open({ [name]: '' })).rejects.toMatchObject(refusal(/outside its folder/));
  });

  it('is refused if it unpacks to too much, counting the archives inside it', async () => {
    const half = await archiveOf({
      'a/Chart.yaml': chartYaml('a'),
      'a/zeros': Buffer.alloc(CHART_LIMITS.unpackedBytes / 2),
    });
    await expect(open({ 'web/charts/a.tgz': half, 'web/charts/b.tgz': half })).rejects.toMatchObject(
      refusal(/more than 64 MiB/),
    );
  });

  it('is refused if archives are nested too deeply', async () => {
    let inner = await packaged('a');
    for (let level = 0; level < CHART_LIMITS.depth; level++) inner = await archiveOf({ 'a/charts/a.tgz': inner });
    await expect(open({ 'web/charts/a.tgz': inner })).rejects.toMatchObject(refusal(/more than 10 levels/));
  });

  it('is refused if it is no archive, or is cut short', async () => {
    const cut = gzipSync(gunzipSync(await archiveOf({ 'a/b': 'text'.repeat(1000) })).subarray(0, 1000));
    for (const content of ['<html>', gzipSync('text'.repeat(1000)), cut]) {
      await expect(inTree({ 'web.tgz': content }, 'web.tgz')).rejects.toMatchObject(refusal(/not a gzipped tar/));
    }
  });
});
