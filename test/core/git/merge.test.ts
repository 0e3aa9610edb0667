import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startGitServer } from '../../support/git-server.ts';
import { details, openCold, textAt } from './scenario.ts';

let server: Awaited<ReturnType<typeof startGitServer>>;
beforeAll(async () => {
  server = await startGitServer();
});
afterAll(() => server.stop());

describe('a merge', () => {
  it.each([true, false])('gives the tree that git gives, with filters allowed: %s', async (filters) => {
    const repo = await server.createRepository();
    await repo.allowFilters(filters);
    const ancestor = await repo.commit({
      'both/kept': 'a',
      'both/dropped': 'a',
      'both/run': 'a',
      'emptied/one': 'a',
      'emptied/two': 'a',
      'gone/deep/file': 'a',
      'was-file': 'a',
    });
    const ours = await repo.commit({ 'both/kept': 'ours', 'emptied/one': null, 'gone/new': 'ours', 'new/a': 'ours' });
    const theirs = await repo.commit(
      {
        'both/dropped': null,
        'both/run': { mode: '100755', content: 'theirs' },
        'both/link': { mode: '120000', content: 'kept' },
        'both/module': { mode: '160000', content: '1'.repeat(40) },
        '.gitattributes': '*.png binary\n',
        'emptied/two': null,
        'gone/deep/file': null,
        'new/ü/b': 'theirs',
        'was-file': null,
        'was-file/inside': 'theirs',
      },
      { branch: 'base', parent: ancestor },
    );
    const repository = openCold(repo);
    const { builder, contested } = await repository.merge({ ancestor, ours, theirs });
    const to = await builder.commit(details());
    expect(await repository.push({ updates: [{ ref: 'main', from: ours, to }] })).toEqual({ outcome: 'pushed' });

    expect([contested, await textAt(builder, 'new/ü/b')]).toEqual([[], 'theirs']);
    const tree = await repo.git('merge-tree', '--write-tree', ours, theirs);
    expect(await repo.git('show', '-s', '--format=%T %P', 'main')).toBe(`${tree} ${ours} ${theirs}`);
    await repo.fsck();
  });

  it('leaves what both changed as ours, and can read each version', async () => {
    const repo = await server.createRepository();
    const ancestor = await repo.commit({ 'a/file': 'old' });
    const ours = await repo.commit({ 'a/file': 'ours', clash: 'ours' });
    const theirs = await repo.commit({ 'a/file': 'theirs', 'clash/x': 'x' }, { branch: 'base', parent: ancestor });
    const { builder, contested } = await openCold(repo).merge({ ancestor, ours, theirs });
    expect([contested.map(({ path }) => path), builder.changed]).toEqual([['a/file', 'clash/'], false]);
    const [file] = contested;
    const versions = await builder.read([file.ancestor, file.ours, file.theirs]);
    expect([...versions.values()].map(String)).toEqual(['old', 'ours', 'theirs']);
  });
});

describe('the divergence of two commits', () => {
  it('is what git finds, for each pair of a history with merges and an unrelated root', async () => {
    const repo = await server.createRepository();
    const commits: string[] = [];
    // Each commit's parents, by index.
    for (const [parent, merge] of [[], [0], [0], [1], [2, 1], [3, 0], [4, 5], []]) {
      const options = { branch: `b${commits.length}`, parent: commits[parent] ?? null, merge: commits[merge] };
      commits.push(await repo.commit({ file: String(commits.length) }, options));
    }
    const repository = openCold(repo);
    for (const [tip, other] of [
      [6, 3],
      [3, 6],
      [5, 4],
      [4, 5],
      [6, 2],
      [2, 3],
      [4, 4],
    ].map((pair) => pair.map((at) => commits[at]))) {
      const found = await repository.divergence(tip, other);
      const listed = (await repo.git('rev-list', tip, `^${other}`)).split('\n').filter(Boolean);
      expect(found.commits.map(({ oid }) => oid).sort()).toEqual(listed.sort());
      expect(found.mergeBase).toBe(await repo.git('merge-base', tip, other));
    }
    expect((await repository.divergence(commits[6], commits[7])).mergeBase).toBeUndefined();
  });
});
