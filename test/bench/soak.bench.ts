// What the Git layer keeps in memory over many pushes. docs/performance.md has the method and the figures.
import { randomBytes } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it, onTestFinished } from 'vitest';
import { openRepository } from '#core/git';
import { startGitServer, type TestRepository } from '../support/git-server.ts';

const [PUSHES, REPOSITORIES, ROUNDS] = [10_000, 200, 10];
const network = { allowLoopback: true, allowPlainHttp: true };

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

async function pushOnce(remote: TestRepository, index: number) {
  const repository = openRepository({ url: remote.url, network });
  const from = await repository.fetch('main');
  const draft = await repository.checkout(from);
  const person = { name: 'P', email: 'p@example.com', time: Date.now() };
  await draft.write(`live/file-${index % 20}.yaml`, randomBytes(30_000));
  const to = (await draft.commit({ author: person, committer: person, message: 'Change' })) as string;
  expect(await repository.push({ updates: [{ ref: 'main', from, to }] })).toMatchObject({ outcome: 'pushed' });
  remote.requests.length = 0;
}

it('many pushes to many repositories', async () => {
  const server = await startGitServer();
  onTestFinished(() => server.stop());
  const remotes: TestRepository[] = [];
  while (remotes.length < REPOSITORIES) remotes.push(await server.createRepository());
  const [busy, ...others] = remotes;
  const held: number[] = [];
  for (let index = 0; index < PUSHES / 2; ) {
    await Promise.all([pushOnce(busy, index), pushOnce(others[index % others.length], index)]);
    if (++index % (PUSHES / 2 / ROUNDS) > 0) continue;
    collectGarbage();
    await new Promise(setImmediate);
    collectGarbage();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    held.push(Math.round((heapUsed + arrayBuffers) / 2 ** 20));
  }
  console.log(`MB held after each ${PUSHES / ROUNDS} pushes: ${held.join(', ')}`);
});
