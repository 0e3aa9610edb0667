import { describe, expect, it } from 'vitest';
import { admitAutomation, imageRunsSlot } from '#core/images';
import { KINDS, RecordReader } from '#core/records';
import { journalKey, journalSlot } from '#core/state';
import { baseWarning } from '../../../functions/reconcile/images/automation-status.ts';
import { MemoryHost } from '../../support/hosts/memory-host.ts';
import { BRANCH, MemoryBranch } from '../memory-branch.ts';

const web = (tag: string) => ({ 'web.yaml': `image: web:${tag} # {"$imagepolicy": "shop:web"}\n` });

async function automated(push = {}, spec: { base?: string } = {}) {
  const branch = await MemoryBranch.open({ spec });
  const { repository } = branch;
  const host = new MemoryHost({
    tip: (name) => repository.tip(name),
    merge: ({ head }) => repository.commit(repository.log(head)[0].files),
  });
  Object.assign(branch.services.remotes, { pullRequests: async () => host });
  branch.specs.set('shop/GitProvider/repo', { ...branch.specs.get('shop/GitProvider/repo'), allowedBranches: ['*'] });
  repository.commit(web('1'), spec.base);
  await branch.addRecord('ImageUpdateAutomation', 'images', {
    gitBranchRef: { name: 'main' },
    kubeProviderRef: { name: 'prod' },
    git: { push: { branch: 'auto', pullRequest: { type: 'gitea' }, ...push } },
  });
  const reader = new RecordReader(branch.services.records, branch.state);
  const automation = await reader.load({ kind: 'ImageUpdateAutomation', namespace: 'shop', name: 'images' });
  const { settings } = await admitAutomation(reader, automation, async () => []);
  /** One run, with the policy at this tag. */
  async function run(tag: string) {
    const policies = { namespace: 'shop', images: { web: { name: 'web', tag } }, skipped: [] };
    const input = { id: 'run', settings, basis: '', policies };
    const job = { type: 'job', record: automation.key, uid: automation.uid, input };
    await branch.state.put(journalSlot(BRANCH, journalKey(automation.uid, branch.now)), job);
    await branch.ring(60_000);
    return (await branch.state.get(imageRunsSlot(automation.uid)))?.run?.failure?.reason;
  }
  const pulls = async () => (await host.store.list()).map(({ state, title }) => `${state}: ${title}`);
  const news = () => branch.events.map(({ reason }) => reason).filter((reason) => reason !== 'Pushed');
  return { branch, repository, host, run, pulls, news };
}

describe.each([true, false])("an image update's pull request, with force: %s", (force) => {
  it('takes in newer images, and is followed by another once it is merged', async () => {
    const { run, host, pulls, news } = await automated({ force });
    await run('1');
    expect(await pulls()).toEqual([]);
    for (const tag of ['2', '2', '3']) await run(tag);
    expect(host.store.pulls[0].body).toMatch(/- `web.yaml`: `web:\d` to `web:3`/);
    await host.store.merge(1);
    for (const tag of ['3', '3', '4']) expect(await run(tag)).toBeUndefined();
    expect(await pulls()).toEqual(['merged: Update images to web:3', 'open: Update images to web:4']);
    expect(host.writes).toEqual(['open', 'update', 'open']);
    expect(news()).toEqual(['ProposalOpened', 'ProposalMerged', 'ProposalOpened']);
  });

  it('stays closed when the base moves, until there is another image', async () => {
    const { run, host, pulls, repository } = await automated({ force });
    await run('2');
    await host.store.close(1);
    repository.commit({ 'README.md': 'Moved' });
    await run('2');
    expect(await pulls()).toEqual(['closed: Update images to web:2']);
    await run('3');
    expect(await pulls()).toEqual(['closed: Update images to web:2', 'open: Update images to web:3']);
  });
});

describe("an image update's pull request", () => {
  it('is closed when it is not needed, and comes back when it is', async () => {
    const { run, host, pulls, news } = await automated();
    for (const tag of ['2', '1', '1', '2']) await run(tag);
    expect(await pulls()).toEqual(['closed: Update images to web:2', 'open: Update images to web:2']);
    expect(host.store.pulls[0].comments).toHaveLength(1);
    expect(news()).toEqual(['ProposalOpened', 'ProposalWithdrawn', 'ProposalOpened']);
  });

  it("waits for the host's API, which delays no push", async () => {
    const { run, host, pulls, repository } = await automated();
    host.outage(true);
    expect([await run('2'), await run('2'), repository.pushes]).toEqual(['ApiUnreachable', 'ApiUnreachable', 1]);
    host.outage(false);
    expect([await run('2'), await pulls()]).toEqual([undefined, ['open: Update images to web:2']]);
    host.outage(true);
    expect([await run('2'), await run('2')]).toEqual(['ApiUnreachable', 'ApiUnreachable']);
    host.outage(false);
    expect(await run('2')).toBeUndefined();
  });

  it("goes to the branch's base, without the live edits that the base lacks", async () => {
    const { run, host, repository, branch } = await automated({}, { base: 'trunk' });
    await branch.journal([branch.write('alice', 'a', {})]);
    await run('2');
    expect(Object.keys(branch.files)).toHaveLength(2);
    const [{ base, head }] = await host.store.list();
    expect([base, repository.log(head)[0]]).toMatchObject(['trunk', { parent: await repository.tip('trunk') }]);
    expect(repository.log(head)[0].files).toEqual(web('2'));
  });

  it("keeps a reviewer's commit", async () => {
    const { run, repository } = await automated();
    await run('2');
    repository.commit({ 'NOTES.md': 'By the reviewer' }, 'auto');
    const tip = await repository.tip('auto');
    expect([await run('3'), await repository.tip('auto')]).toEqual(['NotFastForward', tip]);
  });
});

it("refuses auto-merge for a side branch that may hold other people's commits", () => {
  const push = { branch: 'auto', force: false, pullRequest: { type: 'gitea', autoMerge: true } };
  const references = { gitBranchRef: { name: 'main' }, kubeProviderRef: { name: 'prod' } };
  const { error } = KINDS.ImageUpdateAutomation.spec.safeParse({ ...references, git: { push } });
  expect(error?.issues).toMatchObject([{ path: ['git', 'push', 'pullRequest', 'autoMerge'] }]);
});

it('warns of updates that would stay on a branch with a base', () => {
  const source = { branch: { spec: { branch: 'history', base: 'main' } } };
  expect(baseWarning({ source, sourceBranch: 'history' })).toContain('do not reach its base main');
  expect(baseWarning({ source, sourceBranch: 'main' })).toBeUndefined();
});
