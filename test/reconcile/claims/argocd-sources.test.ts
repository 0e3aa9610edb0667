import { describe, expect, it } from 'vitest';
import { inputsOf } from '../../../functions/reconcile/claims/applying/folder-inputs.ts';
import { argoDriver } from '../../../functions/reconcile/claims/argocd/driver.ts';
import { MemoryTree } from '../../support/memory-tree.ts';
import { application } from './appliers.ts';

const URL = 'https://git.invalid/repo.git';
const git = (more = {}) => ({ repoURL: URL, targetRevision: 'main', ...more });
const chart = (...valueFiles: string[]) => ({
  repoURL: 'https://charts.invalid',
  chart: 'web',
  targetRevision: '1.x',
  helm: { valueFiles },
});
const elsewhere = { repoURL: 'https://git.invalid/other.git', path: 'live', targetRevision: 'v2' };
const withSources = (sources: object[], rest = {}) => application({}, { spec: { sources }, ...rest });
const sourceOf = (applier) => argoDriver.readSource(applier, false, [{ url: 'git@git.invalid:repo', path: 'live' }]);

describe("the target's source in an application", () => {
  it.each([
    ['a chart in its folder', [git({ path: 'live', helm: {} })], 'live', []],
    [
      'a chart elsewhere, with values here',
      [git({ path: 'chart', helm: { valueFiles: ['../live/v.yaml'] } })],
      'live',
      ['chart'],
    ],
    ['values from the root', [git({ path: 'chart', helm: { valueFiles: ['/live/v.yaml'] } })], 'live', ['chart']],
    ['lent values', [chart('$git/all.yaml', '$git/live/v.yaml'), git({ ref: 'git' })], 'live', ['all.yaml']],
    ['a plain folder among others', [elsewhere, git({ path: 'more' }), git({ path: 'live' })], 'live', ['more']],
    ['values that are not in its folder', [chart('$git/other/v.yaml'), git({ ref: 'git' })], 'other/v.yaml', []],
  ])('is found for %s', async (_what, sources, path, reads) => {
    expect(await sourceOf(withSources(sources))).toMatchObject({ url: URL, branch: 'main', path, reads });
  });

  it('comes with what the application renders, unless that is one plain folder', async () => {
    expect((await sourceOf(application())).application).toBeUndefined();
    const detected = application({}, { status: { sourceType: 'Helm', resources: [] } });
    expect((await sourceOf(detected)).application).toMatchObject({
      spec: { source: { path: 'live' } },
      status: { sourceType: 'Helm' },
    });
  });

  it('counts a push to a values file outside the folder as a change', async () => {
    const inputs = (files) => inputsOf(new MemoryTree({ 'live/v.yaml': '', ...files }), 'live', [], ['all.yaml']);
    expect(await inputs({ 'all.yaml': 'a: 1' })).not.toBe(await inputs({ 'all.yaml': 'a: 2' }));
    expect(await inputs({ other: 'a: 1' })).toBe(await inputs({ other: 'a: 2' }));
  });

  it.each([
    ['values', [chart('$git/live/v.yaml'), git({ ref: 'git' })], { 'live/v.yaml': 'a: 1' }, true],
    ['a chart', [git({ path: 'live' })], { 'live/Chart.yaml': 'name: web' }, true],
    ['an emptied folder beside a chart', [chart(), git({ path: 'live' })], { 'live/README.md': '' }, false],
  ])('tells whether %s is something to sync to', async (_what, sources, files, expected) => {
    expect(await argoDriver.hasContent(withSources(sources), new MemoryTree(files), 'live')).toBe(expected);
  });
});

describe('a sync of several sources', () => {
  const sources = [
    chart('$git/live/v.yaml'),
    git({ ref: 'git' }),
    elsewhere,
    git({ path: 'more' }),
    git({ path: 'next', targetRevision: 'next' }),
  ];

  it("pins those on the target's branch, and no others", async () => {
    const applier = withSources(sources);
    const patches = [];
    applier.cluster.patch = async (_type, _namespace, _name, patch) => patches.push(patch) && applier.object;
    await argoDriver.start(applier, { token: 'ours', commit: 'c1' }, undefined, await sourceOf(applier));
    expect(patches[0].operation.sync.revisions).toEqual(['1.x', 'c1', 'v2', 'c1', 'next']);
  });

  it("has applied the commit of the target's source", async () => {
    const syncResult = { revisions: ['1.4.0', 'c1', 'c2', 'c1', 'c3'] };
    const applier = withSources(sources, {
      status: { operationState: { operation: {}, phase: 'Succeeded', syncResult } },
    });
    expect(argoDriver.appliedCommit(applier, await sourceOf(applier))).toBe('c1');
  });
});
