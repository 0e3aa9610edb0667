import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { createSigner, openRepository } from '#core/git';
import { openHost } from '#core/hosts';
import { prepare } from '../../core/git/scenario.ts';
import { type Gitea, startGitea } from '../../support/gitea.ts';
import { lacks } from '../../support/programs.ts';
import { sshKeyPair } from '../../support/ssh-keys.ts';
import { pathOf } from '../memory-branch.ts';
import { committer, configMapText, killer, SEEDED } from './proposing.ts';

// The tests are one story, since each push to Gitea costs about a second.

describe.skipIf(lacks('gitea', 'ssh-keygen'))('proposals to a protected branch of a real Gitea', () => {
  let gitea: Gitea;
  let remote: Awaited<ReturnType<Gitea['createRepository']>>;
  let team: Awaited<ReturnType<typeof committer>>;
  const HISTORY = 'backflow/history';

  beforeAll(async () => {
    gitea = await startGitea();
    remote = await gitea.createRepository('live');
    const [{ secret }, { privateKey }] = await Promise.all([gitea.createUser('backflow'), sshKeyPair()]);
    await remote.addCollaborator('backflow');
    const options = { url: remote.url, network: { allowLoopback: true, allowPlainHttp: false } };
    await (await prepare(openRepository({ ...options, secret }), SEEDED)).push();
    await remote.protect('main');
    team = await committer({ name: HISTORY, base: 'main' });
    Object.assign(team.branch.services.remotes, {
      repository: async () => openRepository({ ...options, secret }),
      pullRequests: async () => openHost({ ...options, type: 'gitea', gitSecret: secret }),
      signer: async () => createSigner({ 'signing.key': privateKey }),
    });
    await team.seed();
  });
  afterAll(() => gitea?.stop());

  const dataOn = async (branch: string, name: string) => parse(await remote.bare.read(pathOf(name), branch)).data;
  const lines = async (...args: string[]) => (await remote.bare.git(...args)).split('\n').filter(Boolean);
  const proposalBranches = () => lines('branch', '--list', '--format=%(refname:short)', `${HISTORY}-proposal-*`);

  /** By number, the authors of each open pull request's commits, which must stand on the tip of `main`. */
  async function open() {
    const entries = [];
    for (const { number, head } of await remote.pullRequests('open')) {
      expect(await lines('rev-list', `${head.label}..main`)).toEqual([]);
      entries.push([number, await lines('log', '--reverse', '--format=%an', `main..${head.label}`)]);
    }
    return Object.fromEntries(entries);
  }

  it("takes a merge, a rebase and a squash, and keeps every author in Backflow's branch", async () => {
    for (const [user, name] of Object.entries({ alice: 'a', bob: 'b', dave: 'c' }))
      await team.change(user, name, { x: '2' });
    await team.rest();
    expect(await open()).toEqual({ 1: ['alice'], 2: ['bob'], 3: ['dave'] });
    expect(await remote.bare.git('cat-file', 'commit', 'refs/pull/1/head')).toContain(
      'gpgsig -----BEGIN SSH SIGNATURE',
    );

    await remote.merge(1, 'merge');
    await team.rest();
    expect(await open()).toEqual({ 2: ['bob'], 3: ['dave'] });
    await remote.merge(2, 'rebase', { deleteBranch: true });
    await remote.merge(3, 'squash', { deleteBranch: true });
    await team.rest();
    expect([await open(), await proposalBranches(), await lines('diff', 'main', HISTORY)]).toEqual([{}, [], []]);
    expect(await lines('log', '--format=%an', '-3', '--first-parent', '--no-merges', HISTORY)).toEqual([
      'dave',
      'bob',
      'alice',
    ]);
    expect(team.events().filter((reason) => reason === 'ProposalMerged')).toHaveLength(3);
  });

  it('has two authors of one object share one, which follows a base that changes the same field', async () => {
    await team.change('alice', 'a', { x: '3' });
    await team.edit('bob', 'a', { z: '3' });
    expect(await open()).toEqual({ 4: ['alice', 'bob'] });

    const path = `/contents/${pathOf('a')}`;
    const content = btoa(configMapText('a', { x: '7', z: '1', w: '7' }));
    await remote.api('PUT', path, {
      sha: (await remote.api('GET', path)).sha,
      branch: 'main',
      new_branch: 'other',
      content,
    });
    await remote.merge(
      (await remote.api('POST', '/pulls', { head: 'other', base: 'main', title: 'Other' })).number,
      'squash',
    );
    await team.rest();
    expect(await open()).toEqual({ 4: ['alice', 'bob'] });
    const [{ branch }] = (await team.report()).open;
    expect([await dataOn(branch, 'a'), await dataOn(HISTORY, 'a')]).toEqual(Array(2).fill({ x: '3', z: '3', w: '7' }));
  });

  it('does not propose a closed one again', async () => {
    await remote.close(4);
    await team.look();
    await team.look();
    expect([await open(), (await dataOn(HISTORY, 'a')).x]).toEqual([{}, '3']);
    expect((await team.report()).rejected).toEqual([
      { object: 'ConfigMap shop/a', url: `${gitea.origin}/owner/live/pulls/4` },
    ]);
  });

  it('opens one once and ends it once, with a crash between each pair of steps', async () => {
    const pairs = new Set<string>();
    const deaths = killer(team.branch, (last, next) => pairs.size < pairs.add(`${last} ${next}`).size);
    await team.edit('alice', 'b', { x: '4' });
    expect(await open()).toEqual({ 6: ['alice'] });
    pairs.clear();
    await remote.merge(6, 'squash');
    await team.rest();
    expect((await remote.pullRequests()).slice(5)).toMatchObject([{ number: 6, merged: true }]);
    expect([(await dataOn('main', 'b')).x, (await team.report()).open]).toEqual(['4', []]);
    expect([await proposalBranches(), team.events().at(-1)]).toEqual([[expect.any(String)], 'ProposalMerged']);
    const around = [
      'store proposal | push',
      'push | store proposal',
      'store write-budgets | open',
      'open | store proposal',
    ];
    expect(deaths).toEqual(expect.arrayContaining(around));
    await remote.bare.fsck();
  });
});
