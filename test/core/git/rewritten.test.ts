import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { Repository } from '#core/git';
import type { BareRepository } from '../../support/git-repository.ts';
import { startGitServer } from '../../support/git-server.ts';
import { startGitea } from '../../support/gitea.ts';
import { lacks } from '../../support/programs.ts';
import { commitFiles, manyFiles, openCold, prepare, problem, textAt } from './scenario.ts';

interface Host {
  create(): Promise<{ url: string; secret: Record<string, string>; bare: BareRepository }>;
  stop(): Promise<void>;
}

async function plainHost({ filters = true, v2 = true }): Promise<Host> {
  const server = await startGitServer();
  const create = async () => {
    const remote = await server.createRepository();
    remote.protocolV2 = v2;
    await remote.allowFilters(filters);
    return { url: remote.url, secret: remote.secret, bare: remote };
  };
  return { create, stop: server.stop };
}

async function giteaHost(): Promise<Host> {
  const gitea = await startGitea();
  return { create: () => gitea.createRepository(randomBytes(4).toString('hex')), stop: gitea.stop };
}

const HOSTS = [
  { name: 'Git', start: () => plainHost({}), filters: true, v2: true },
  { name: 'Git without filters', start: () => plainHost({ filters: false }), filters: false, v2: true },
  { name: 'Git without version 2', start: () => plainHost({ filters: false, v2: false }), filters: false, v2: false },
  ...(lacks('gitea', 'ssh-keygen') ? [] : [{ name: 'Gitea', start: giteaHost, filters: true, v2: true }]),
];

describe.each(HOSTS)('a rewritten branch on $name', ({ start, filters, v2 }) => {
  let host: Host;
  beforeAll(async () => {
    host = await start();
  });
  afterAll(() => host?.stop());

  const text = randomBytes(2000).toString('hex');
  const gone = problem('CommitNotFound');

  async function push(repository: Repository, files: Record<string, string>, branch = 'main') {
    const change = await prepare(repository, files, branch);
    expect(await change.push()).toEqual({ outcome: 'pushed' });
    return change.to;
  }

  /** `lost` was pushed by `warm`, and fetched without its files by `partial`. */
  async function setUp(branch = 'main') {
    const remote = await host.create();
    const warm = openCold(remote);
    const base = await push(warm, { ...manyFiles(30), 'live/big': text });
    if (branch !== 'main') await warm.push({ updates: [{ ref: branch, from: undefined, to: base }] });
    const lost = await push(warm, { 'live/big': `${text}lost` }, branch);
    const partial = openCold(remote);
    await partial.fetch(branch);
    const prune = async () => {
      await remote.bare.git('reflog', 'expire', '--expire=now', '--all');
      await remote.bare.git('gc', '--quiet', '--prune=now');
      await expect(remote.bare.git('cat-file', '-e', lost)).rejects.toThrow();
    };
    return { remote, bare: remote.bare, warm, partial, base, lost, prune };
  }

  it('no longer contains its old tip, before and after the host drops that', async () => {
    const { remote, bare, warm, partial, base, lost, prune } = await setUp();
    const replaced = await bare.commit({ other: '1' }, { parent: base });
    const unrelated = await bare.commit({ other: '2' }, { parent: null, branch: 'unrelated' });
    for (const step of [async () => {}, prune]) {
      await step();
      for (const repository of [openCold(remote), warm, partial]) {
        await repository.fetch('main');
        const contains = (tip: string, commit: string) => repository.contains({ tip, commit, base: undefined });
        for (const tip of [replaced, base, unrelated]) expect(await contains(tip, lost)).toBe(false);
        expect([await contains(replaced, base), await contains(unrelated, base)]).toEqual([true, false]);
      }
    }
  });

  it.each(['main', 'deleted'])(
    'gives the old files of %s while it can, and then says that they are gone',
    async (branch) => {
      const { remote, bare, warm, partial, base, lost, prune } = await setUp(branch);
      await (branch === 'main' ? bare.forcePush(base) : bare.deleteBranch(branch));
      const read = async (repository: Repository) => textAt(await repository.checkout(lost), 'live/big');
      if (v2) expect(await read(openCold(remote))).toBe(`${text}lost`);
      else await expect(read(openCold(remote))).rejects.toMatchObject(gone);
      await prune();
      await expect(read(openCold(remote))).rejects.toMatchObject(gone);
      if (filters) await expect(read(partial)).rejects.toMatchObject(gone);
      else expect(await read(partial)).toBe(`${text}lost`);
      expect(await read(warm)).toBe(`${text}lost`);
    },
  );

  it('takes the same commit again, and later ones, after the host dropped it', async () => {
    const { bare, warm, partial, base, lost, prune } = await setUp();
    for (const repository of [warm, partial]) {
      await bare.forcePush(base);
      await prune();
      expect(await push(repository, { 'live/big': `${text}lost` })).toBe(lost);
      await bare.fsck();
      await bare.commit({ 'live/big': `${text}lost, and by hand` }, { parent: base });
      await prune();
      const builder = await repository.checkout(await repository.fetch('main'));
      expect(await textAt(builder, 'live/big')).toBe(`${text}lost, and by hand`);
      await push(repository, { 'live/big': `${text}lost` });
      expect(await bare.read('live/big')).toBe(`${text}lost`);
      await bare.fsck();
    }
  });

  it('refuses a commit on top of one that it dropped', async () => {
    const { bare, warm, base, lost, prune } = await setUp();
    await bare.forcePush(base);
    await prune();
    const to = await commitFiles(await warm.checkout(lost), { 'live/more': '1' });
    const result = await warm.push({ updates: [{ ref: 'main', from: base, to }] });
    expect([result.outcome, await bare.tip()]).toEqual(['refused', base]);
    await bare.fsck();
  });
});
