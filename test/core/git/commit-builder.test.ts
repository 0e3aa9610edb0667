import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ObjectCache } from '../../../layers/core/git/objects/object-cache.ts';
import { runGit } from '../../../lib/local/git-server.ts';
import { type GitServer, startGitServer } from '../../support/git-server.ts';
import { MemoryTree } from '../../support/memory-tree.ts';
import { commitFiles, details, manyFiles, openCold, openWithCache, prepare, problem, textAt } from './scenario.ts';

let server: GitServer;
beforeAll(async () => {
  server = await startGitServer();
});
afterAll(() => server.stop());

describe('a commit builder', () => {
  it('agrees with a plain model over random edits, and Git agrees with its commits', async () => {
    const remote = await server.createRepository();
    const repository = openCold(remote);
    const path = fc
      .array(fc.constantFrom('a', 'a.b', 'a0', 'a-', 'é'), { minLength: 1, maxLength: 3 })
      .map((names) => names.join('/'));
    const step = fc.tuple(
      fc.constantFrom('write', 'write', 'remove', 'remove', 'look', 'commit', 'reopen'),
      path,
      fc.constantFrom('', '1', '2'),
    );
    const updates = [];
    const expected = [];
    for (const steps of fc.sample(fc.array(step, { minLength: 150, maxLength: 150 }), { seed: 7, numRuns: 12 })) {
      const model = new MemoryTree();
      let builder = await repository.checkout(undefined);
      let committed = '{}';
      for (const [action, at, text] of steps) {
        if (action === 'write') {
          const outcomes = [builder, model].map((tree) =>
            tree.write(at, Buffer.from(text)).catch(({ reason }) => reason),
          );
          expect(await outcomes[0]).toEqual(await outcomes[1]);
        } else if (action === 'remove') {
          await Promise.all([builder.remove(at), model.remove(at)]);
        } else if (action === 'look') {
          expect([await builder.list(at), await builder.stat(at)]).toEqual([
            await model.list(at),
            await model.stat(at),
          ]);
          expect(Boolean(await builder.directoryId(at))).toBe(Boolean(await model.directoryId(at)));
        } else {
          const files = JSON.stringify(model.snapshot());
          expect([builder.changed, Boolean(await builder.commit(details()))]).toEqual([
            files !== committed,
            files !== committed,
          ]);
          committed = files;
          if (action === 'reopen') builder = await repository.checkout(builder.head);
        }
      }
      updates.push({
        ref: `run-${updates.length}`,
        from: undefined,
        to: await builder.commit({ ...details(), allowEmpty: true }),
      });
      expected.push((await model.list('')).map(({ oid, path }) => `${oid} ${path}`).join('\n'));
    }
    expect(await repository.push({ updates })).toEqual({ outcome: 'pushed' });
    const listed = updates.map(({ ref }) =>
      remote.git('-c', 'core.quotePath=off', 'ls-tree', '-r', '--format=%(objectname) %(path)', ref),
    );
    expect(await Promise.all(listed)).toEqual(expected);
    await remote.fsck();
  });

  it('sends hundreds of commits in a big folder as small deltas, also when it changes back, and reads them again', async () => {
    const remote = await server.createRepository(undefined, manyFiles(2000));
    const repository = openCold(remote);
    const from = await repository.fetch('main');
    const builder = await repository.checkout(from);
    const original = await builder.directoryId('live');
    await commitFiles(builder, { 'live/extra': '1' });
    await commitFiles(builder, { 'live/extra': null });
    expect(await builder.directoryId('live')).toBe(original);
    for (let index = 0; index < 200; index++)
      await commitFiles(builder, { [`live/file-${index * 9}.yaml`]: `${index}` });
    expect(await builder.directoryId('live')).not.toBe(original);
    expect(await repository.push({ updates: [{ ref: 'main', from, to: builder.head }] })).toEqual({
      outcome: 'pushed',
    });
    expect(remote.requests.at(-1)?.body.length).toBeLessThan(400_000);
    await remote.fsck();
    const older = await openCold(remote).checkout(await remote.git('rev-parse', 'main~100'));
    expect([await textAt(older, 'live/file-891.yaml'), await textAt(older, 'live/file-900.yaml')]).toEqual([
      '99',
      'value: 900\n',
    ]);
  });

  it('makes a commit that passes fsck from any name, address, time and message', async () => {
    const remote = await server.createRepository();
    const repository = openCold(remote);
    const builder = await repository.checkout(undefined);
    const text = fc.string({ unit: fc.constantFrom('<', '>', '\n', '\r', '\0', ' ', 'x', 'é', '\ud800', '\nparent ') });
    const identity = fc.record({ name: text, email: text, time: fc.double() });
    for (const commit of fc.sample(fc.record({ author: identity, committer: identity, message: text }), {
      seed: 3,
      numRuns: 200,
    })) {
      await builder.commit({ ...commit, allowEmpty: true });
    }
    const author = { name: 'Zoë <x>\ncommitter y', email: 'z@example.com', time: 1_700_000_000_999 };
    const to = await builder.commit({ ...details(), author, allowEmpty: true });
    expect(await repository.push({ updates: [{ ref: 'main', from: undefined, to }] })).toEqual({ outcome: 'pushed' });
    await remote.fsck();
    expect(await remote.git('log', '-1', '--format=%an|%ae|%at|%cn')).toBe(
      'Zoë x committer y|z@example.com|1700000000|Author',
    );
    expect(await remote.git('rev-list', '--count', 'main')).toBe('201');
  });

  it('refuses unsafe paths and those through links, changing nothing', async () => {
    const remote = await server.createRepository(undefined, {
      'dir/file': '1',
      link: { mode: '120000', content: 'dir' },
      module: { mode: '160000', content: '1'.repeat(40) },
    });
    const repository = openCold(remote);
    const builder = await repository.checkout(await repository.fetch('main'));
    const unsafe = [
      '',
      '/a',
      'a//b',
      'a/./b',
      '../a',
      'a/.git/x',
      '.GIT',
      'git~1/x',
      '.git. ',
      '.g\u200cit',
      '.git::$DATA',
      'a\\b',
      'a\0',
      '\ud800',
      '.gitmodules/x',
      'x'.repeat(256),
    ];
    for (const path of [...unsafe, 'dir', 'dir/file/x', 'link', 'link/x', 'module', 'module/x/y']) {
      await expect(builder.write(path, Buffer.from('x')), path).rejects.toMatchObject(problem('PathBlocked'));
      await builder.remove(path);
    }
    expect(builder.changed).toBe(false);
    expect((await builder.list('')).map(({ type }) => type)).toEqual(['file', 'symlink', 'submodule']);
    expect([...(await builder.read(await builder.list(''))).values()].map(String)).toEqual(['1', 'dir']);
  });

  it('keeps odd modes and names that are not UTF-8, and puts a disordered tree in order', async () => {
    const remote = await server.createRepository(undefined, { seed: '1' });
    await remote.git('config', 'receive.fsckObjects', 'false');
    const blob = Buffer.from(await remote.git('rev-parse', 'main:seed'), 'hex');
    const treeOf = (names: string[]) =>
      Buffer.concat(names.flatMap((name) => [Buffer.from(`${name}\0`, 'latin1'), blob]));
    const input = treeOf(['100755 run', '100664 old', '100644 caf\xe9']);
    const tree = await runGit(['hash-object', '-w', '--literally', '-t', 'tree', '--stdin'], {
      cwd: remote.directory,
      input,
    });
    await remote.forcePush(
      await remote.git(
        '-c',
        'user.name=P',
        '-c',
        'user.email=p@example.com',
        'commit-tree',
        '-m',
        'Odd',
        `${tree}`.trim(),
      ),
    );
    const change = await prepare(openCold(remote), { run: '2', new: '1' });
    expect(await change.push()).toEqual({ outcome: 'pushed' });
    const stored = await runGit(['cat-file', 'tree', 'main^{tree}'], { cwd: remote.directory });
    expect(stored.subarray(0, -20)).toEqual(
      treeOf(['100644 caf\xe9', '100644 new', '100664 old', '100755 run']).subarray(0, -20),
    );
    expect(await remote.read('run')).toBe('2');
  });

  it('outlives the cache, which stays bounded as pushes go on', async () => {
    const remote = await server.createRepository(undefined, manyFiles(20));
    const cache = new ObjectCache(20_000);
    const repository = openWithCache(remote, cache);
    const early = await prepare(repository, { early: '1' });
    const stores = new Set();
    for (let index = 0; index < 8; index++) {
      expect(await (await prepare(repository, { a: `${index}`.repeat(30_000) })).push()).toEqual({ outcome: 'pushed' });
      expect(cache.bytes).toBeLessThan(160_000);
      stores.add(cache.current);
    }
    expect(stores.size).toBeGreaterThan(2);
    expect(await textAt(early.builder, 'live/file-3.yaml')).toBe('value: 3\n');
    const to = await commitFiles(early.builder, { late: '2' });
    expect(await repository.push({ updates: [{ ref: 'side', from: undefined, to }] })).toEqual({ outcome: 'pushed' });
    expect(await remote.read('early', 'side')).toBe('1');
  });
});
