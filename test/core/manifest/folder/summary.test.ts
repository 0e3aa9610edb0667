import { describe, expect, it } from 'vitest';
import { digest } from '#core/data';
import { emitYaml } from '#core/manifest/yaml';
import { configMap, idOf, open, reopen } from './objects.ts';

const object = (number, value = 'one') => configMap(`c-${number}`, { a: value }, `team-${number % 40}`);

async function summarized(count, options = {}) {
  const { tree, folder, write } = await open({ 'live/by/hand.yaml': configMap('odd') }, options);
  for (let number = 0; number < count; number++) await write(object(number));
  const summary = await folder.summary();
  tree.resetCalls();
  return { tree, summary };
}

describe('a summary', () => {
  it.each([undefined, '{kind}/{namespace}/{kind}-{name}.yml'])(
    'lets an edit read only its own file, and stays small, with the placement %s',
    async (template) => {
      const placement = { default: template };
      const { tree, summary } = await summarized(2000, { placement });
      expect(summary.length).toBeLessThan(1000);
      const { write } = await reopen(tree, { summary, placement });
      expect(tree.calls).toEqual({ lists: 0, reads: 0, blobs: [] });
      const { path, created } = await write(object(7, 'two'));
      await write(object(5000));
      await write(configMap('odd', { a: 'two' }));
      expect([created, tree.calls]).toEqual([false, { lists: 0, reads: 2, blobs: [path, 'live/by/hand.yaml'] }]);
    },
  );

  it('carries edits from one opening to the next', async () => {
    const { tree, summary } = await summarized(10);
    const second = await reopen(tree, { summary });
    await second.remove(object(1));
    await second.write(configMap('New:one', {}, 'fresh'));
    const third = await reopen(tree, { summary: await second.folder.summary() });
    expect([await third.read(object(1)), await third.read(object(2))]).toEqual([undefined, object(2)]);
    expect(await third.read(configMap('New:one', {}, 'fresh'))).toBeDefined();
    expect(tree.calls.lists).toBe(0);
    expect(await third.folder.documents()).toHaveLength(11);
  });

  it('is not trusted once the folder changed, and known blobs are not read again', async () => {
    const { tree, summary } = await summarized(10);
    await reopen(tree);
    tree.put('live/copy.yaml', `# a copy\n${emitYaml(object(3))}`);
    tree.resetCalls();
    const { write, refuses } = await reopen(tree, { summary });
    expect(tree.calls.blobs).toEqual(['live/copy.yaml']);
    await refuses(() => write(object(3)), 'DuplicateIdentity', /copy.yaml/);
  });

  it('is not trusted once a base changed or may no longer be read', async () => {
    const { tree, folder } = await open({
      'live/kustomization.yaml': { resources: ['../base'] },
      'base/kustomization.yaml': { resources: ['a.yaml'] },
      'base/a.yaml': configMap('a'),
    });
    const summary = await folder.summary();
    tree.resetCalls();
    await reopen(tree, { summary });
    expect(tree.calls).toEqual({ lists: 0, reads: 0, blobs: [] });
    const denied = await reopen(tree, { summary, mayRead: () => false });
    await denied.refuses(() => denied.read(configMap('a')), 'KustomizeUnsupported', /allowedPaths/);
    expect(tree.calls.blobs).toEqual(['live/kustomization.yaml']);
    tree.put('base/a.yaml', emitYaml(configMap('b')));
    expect(await (await reopen(tree, { summary })).read(configMap('b'))).toEqual(configMap('b'));
  });

  it.each(['', 'v1.AAAA', 'v9.e30='])('is ignored when it is %j', async (summary) => {
    const { read } = await open({ 'live/a.yaml': configMap('a') }, { summary });
    expect(await read(configMap('a'))).toEqual(configMap('a'));
  });

  it('is left out when it would be too large', async () => {
    const files = Array.from({ length: 3000 }, (_, number) => [
      `live/${digest(number)}.yaml`,
      configMap(digest([number])),
    ]);
    expect(await (await open(Object.fromEntries(files))).folder.summary()).toBeUndefined();
  });
});

it('prefetches the files of many objects in one round trip', async () => {
  const { tree, summary } = await summarized(50);
  const { folder, write } = await reopen(tree, { summary });
  const changed = [1, 2, 30, 99].map((number) => object(number, 'two'));
  await folder.prefetch(changed.map(idOf));
  for (const document of changed) await write(document);
  expect(tree.calls.reads).toBe(1);
});

it('prefetches large files a few at a time, and reads each once', async () => {
  const objects = Array.from({ length: 24 }, (_, number) => object(number, 'x'.repeat(1_000_000)));
  const { tree, folder, read } = await open(
    Object.fromEntries(objects.map((one, index) => [`live/${index}.yaml`, one])),
  );
  tree.resetCalls();
  await folder.prefetch(objects.map(idOf));
  expect(tree.calls.blobs).toHaveLength(5);
  for (const one of objects) expect((await read(one)).metadata).toEqual(one.metadata);
  expect([tree.calls.reads, tree.calls.blobs.length]).toEqual([5, 24]);
});
