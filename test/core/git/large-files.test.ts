import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ObjectCache } from '../../../layers/core/git/objects/object-cache.ts';
import { type GitServer, startGitServer, type TestRepository } from '../../support/git-server.ts';
import { details, manyFiles, openCold, openWithCache, problem } from './scenario.ts';

const MIB = 2 ** 20;

let server: GitServer;
beforeAll(async () => {
  server = await startGitServer();
});
afterAll(() => server.stop());

async function create(files: Record<string, string | Buffer>) {
  const remote = await server.createRepository();
  // Compressing noise, and looking for deltas in it, would only make the host slow.
  await remote.git('config', 'pack.window', '0');
  await remote.git('config', 'core.compression', '0');
  await remote.commit(files);
  return remote;
}

const noiseFiles = (count: number, bytes: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`live/${100 + index}`, randomBytes(bytes)]));
const batchSizes = (remote: TestRepository) =>
  remote.requests.splice(0).flatMap(({ body }) => body.toString().match(/want /g)?.length ?? []);

describe('large files', () => {
  it('come in smaller batches after a reply that is too long, and are not all kept', async () => {
    const files = noiseFiles(48, MIB);
    const remote = await create(files);
    const cache = new ObjectCache();
    const repository = openWithCache(remote, cache);
    const from = await repository.fetch('main');
    const builder = await repository.checkout(from);
    const listed = await builder.list('live');
    batchSizes(remote);
    const intact = [];
    for await (const [{ path }, content] of builder.readEach(listed)) {
      if (content.equals(files[path])) intact.push(path);
      if (intact.length === 1) await builder.write('copy', content);
    }
    expect(intact).toEqual(Object.keys(files));
    const [first, ...rest] = batchSizes(remote);
    expect([first, Math.max(...rest)]).toEqual([48, 6]);
    expect(cache.bytes).toBeLessThan(18 * MIB);

    // The second file was dropped. The first was written again, so it is kept for the push.
    const again = await builder.read(listed.slice(0, 2));
    expect([again.get(listed[1].oid).equals(files[listed[1].path]), batchSizes(remote)]).toEqual([true, [1]]);
    const to = await builder.commit(details());
    expect(await repository.push({ updates: [{ ref: 'main', from, to }] })).toEqual({ outcome: 'pushed' });
    await remote.fsck();
  });

  it('may each be larger than a batch', async () => {
    const repository = openCold(await create(noiseFiles(2, 17 * MIB)));
    const builder = await repository.checkout(await repository.fetch('main'));
    const contents = await builder.read(await builder.list('live'));
    expect([...contents.values()].map(({ length }) => length)).toEqual([17 * MIB, 17 * MIB]);
  });

  it('are refused when too many are wanted at once', async () => {
    const repository = openCold(await create({ README: '' }));
    const builder = await repository.checkout(undefined);
    for (const byte of [1, 2]) await builder.write(`live/${byte}`, Buffer.alloc(65 * MIB, byte));
    await expect(builder.read(await builder.list('live'))).rejects.toMatchObject(problem('LimitExceeded', /128 MiB/));
  });
});

it('fetches small files in growing batches, and asks for less after a failure', async () => {
  const remote = await create(manyFiles(2500));
  const repository = openCold(remote);
  const builder = await repository.checkout(await repository.fetch('main'));
  const listed = await builder.list('live');
  batchSizes(remote);
  await builder.read(listed.slice(0, 1500));
  expect(batchSizes(remote)).toEqual([64, 1000, 436]);
  remote.outage(true);
  await expect(builder.read(listed)).rejects.toMatchObject(problem('Unreachable'));
  remote.outage(false);
  expect((await builder.read(listed)).size).toBe(2500);
  expect(batchSizes(remote)).toEqual([125, 875]);
});
