import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { BRANCH, MemoryBranch, pathOf } from './memory-branch.ts';

// The branch is `main`, and its base `trunk`, which the provider does not allow pushes to.

const TRUNK = 'refs/heads/trunk';
const A = pathOf('a');
const configMap = (data: object, name = 'a') =>
  stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'shop' }, data });
const dataOf = (branch: MemoryBranch) => parse(branch.files[A]).data;
const merges = (branch: MemoryBranch) => branch.repository.log().filter(({ merged }) => merged);

/** The base has `x` and `z` at 1, and alice has set `x` to 2 in the cluster. */
async function following(options = {}) {
  const branch = await MemoryBranch.open({ spec: { base: 'trunk' }, ...options });
  branch.repository.commit({ 'README.md': 'Shop\n', [A]: configMap({ x: '1', z: '1' }) }, 'trunk');
  await branch.journal([branch.write('carol', 'a', { x: '1', z: '1' })]);
  await branch.settle();
  await branch.journal([branch.write('alice', 'a', { x: '2', z: '1' })]);
  await branch.settle();
  return branch;
}

async function pushToBase(branch: MemoryBranch, data: object) {
  branch.repository.commit({ [A]: configMap(data) }, 'trunk');
  await branch.settle();
}

describe('a branch with a base', () => {
  it('starts from it, with changes or without', async () => {
    const branch = await MemoryBranch.open({ spec: { base: 'trunk' } });
    branch.repository.commit({ 'README.md': 'Shop\n' }, 'trunk');
    await branch.settle();
    const tip = branch.repository.refs.get(TRUNK);
    expect(await branch.repository.tip('main')).toBe(tip);
    expect((await branch.progress()).base).toMatchObject({ tip, merged: tip });
    expect((await following()).log.at(0)).toBe('person: Edit by hand');
  });

  it('merges it by field, keeps a live edit in a conflict, and never writes it', async () => {
    const branch = await following();
    await pushToBase(branch, { x: '1', z: '2' });
    expect(dataOf(branch)).toEqual({ x: '2', z: '2' });
    branch.repository.commit({ [A]: configMap({ x: '3', z: '3' }) }, 'trunk');
    const tip = branch.repository.refs.get(TRUNK);
    await branch.settle();
    expect(dataOf(branch)).toEqual({ x: '2', z: '3' });
    expect(merges(branch)[0]).toMatchObject({ merged: tip, message: expect.stringContaining('shop/a data.x') });
    expect(branch.repository.refs.get(TRUNK)).toBe(tip);
  });

  it('has the base’s bytes once the base has its edits', async () => {
    const branch = await following();
    const reviewed = `# Reviewed\n${configMap({ z: '1', x: '2' })}`;
    branch.repository.commit({ [A]: reviewed }, 'trunk');
    await branch.settle();
    expect(branch.files[A]).toBe(reviewed);
  });

  it('takes a live edit along when the base moves its object to another file', async () => {
    const branch = await following();
    const bundle = (x: string) => `# All of it\n${configMap({ k: 'v' }, 'b')}---\n${configMap({ x, z: '2' })}`;
    branch.repository.commit({ [A]: null, 'live/all.yaml': bundle('1') }, 'trunk');
    await branch.settle();
    expect(branch.files).toEqual({ 'README.md': 'Shop\n', 'live/all.yaml': bundle('2') });
  });

  it('takes a delete along too, and an object that the base adds in a file of its own', async () => {
    const branch = await following();
    await branch.journal([branch.delete('alice', 'a'), branch.write('alice', 'new', { x: '2' })]);
    await branch.settle();
    const added = (x: string) => `# By hand\n${configMap({ x }, 'new')}`;
    const moved = { [A]: null, 'live/moved.yaml': configMap({ x: '1', z: '1' }) };
    branch.repository.commit({ ...moved, 'live/app/new.yaml': added('1') }, 'trunk');
    await branch.settle();
    expect(branch.files).toEqual({ 'README.md': 'Shop\n', 'live/app/new.yaml': added('2') });
  });

  it('keeps a kustomization’s entries in step with the files that stay and go', async () => {
    const branch = await following();
    const K = 'live/kustomization.yaml';
    const listing = (...resources: string[]) => stringify({ resources });
    const [a, b] = ['shop/configmaps/a.yaml', configMap({ x: '1' }, 'b')];
    branch.repository.commit({ [K]: listing(a, 'b.yaml'), 'live/b.yaml': b }, 'trunk');
    await branch.settle();
    branch.repository.commit({ [K]: listing(a), 'live/b.yaml': null });
    branch.repository.commit({ [K]: listing('c.yaml'), [A]: null, 'live/b.yaml': null, 'live/c.yaml': b }, 'trunk');
    await branch.settle();
    expect(Object.keys(branch.files).sort()).toEqual(['README.md', K, A]);
    expect(parse(branch.files[K]).resources).toEqual([a]);
  });

  it('never puts back a change of the base that the cluster lacks, by a repair or with a later edit', async () => {
    const branch = await following();
    await pushToBase(branch, { x: '1', z: '2' });
    await branch.journalCycle();
    await branch.settle();
    expect([dataOf(branch), (await branch.targetProgress()).review.ahead]).toEqual([{ x: '2', z: '2' }, 1]);
    await branch.journal([branch.write('bob', 'a', { x: '3', z: '1' })]);
    await branch.settle();
    expect(dataOf(branch)).toEqual({ x: '3', z: '2' });
  });

  it('writes and pushes nothing while the base is quiet', async () => {
    const branch = await following();
    const writes: string[] = [];
    const { pushes } = branch.repository;
    branch.beforeWrite = (key) => void writes.push(key);
    await branch.ring(60_000);
    expect([writes, branch.repository.pushes]).toEqual([[], pushes]);
  });

  it('drops what a force-push took off the base, and takes it back with it', async () => {
    const branch = await following();
    const first = branch.repository.refs.get(TRUNK);
    await pushToBase(branch, { x: '1', z: '2' });
    const second = branch.repository.refs.get(TRUNK);
    for (const [tip, z] of [
      [first, '1'],
      [second, '2'],
    ]) {
      branch.repository.refs.set(TRUNK, tip);
      await branch.settle();
      expect(dataOf(branch)).toEqual({ x: '2', z });
    }
  });

  it('is made again from the base, and whole, in one push after it was deleted', async () => {
    const branch = await following();
    branch.repository.refs.delete('refs/heads/main');
    branch.repository.commit({ 'README.md': 'New\n' }, 'trunk');
    const { pushes } = branch.repository;
    await branch.settle();
    expect([branch.files['README.md'], dataOf(branch)]).toEqual(['New\n', { x: '2', z: '1' }]);
    expect(branch.repository.pushes).toBe(pushes + 1);
    expect((await branch.progress()).base.merged).toBe(branch.repository.refs.get(TRUNK));
  });

  it('merges again what a rewind of the branch took off', async () => {
    const branch = await following();
    const before = await branch.repository.tip('main');
    branch.repository.commit({ 'README.md': 'New\n' }, 'trunk');
    await branch.settle();
    branch.repository.refs.set('refs/heads/main', before);
    await branch.ring(1000, branch.now);
    expect([branch.files['README.md'], merges(branch).length]).toEqual(['New\n', 1]);
  });

  it('is not starved by a base that moves before every push', async () => {
    const branch = await following({ push: { minInterval: '10s' } });
    await branch.journal([branch.write('bob', 'a', { x: '3', z: '1' })]);
    branch.repository.commit({ 'README.md': 'New\n' }, 'trunk');
    await branch.ring(10_000);
    expect([branch.files['README.md'], dataOf(branch).x]).toEqual(['New\n', '3']);
  });
});

describe('a merge of the base', () => {
  it.each(['lost-reply', 'delayed'] as const)('counts once after a push that was %s', async (fault) => {
    const branch = await following();
    branch.repository.faults.push(fault);
    branch.repository.commit({ [A]: configMap({ x: '1', z: '2' }) }, 'trunk');
    await branch.ring();
    if (fault === 'delayed') expect(branch.repository.landDelayed()).toBe(true);
    // Merged from the older commit, this would be in conflict with the first merge.
    await pushToBase(branch, { x: '1', z: '3' });
    expect([dataOf(branch), merges(branch).length]).toEqual([{ x: '2', z: '3' }, 2]);
    expect((await branch.progress()).base.intents).toBeUndefined();
  });

  it('survives a crash at each write', async () => {
    let crashes = 0;
    for (let hasCrashed = true; hasCrashed; crashes++) {
      const branch = await following();
      let writes = 0;
      branch.beforeWrite = () => {
        if (writes++ >= crashes) throw new Error('crash');
      };
      branch.repository.commit({ [A]: configMap({ x: '1', z: '2' }) }, 'trunk');
      await branch.ring();
      hasCrashed = writes > crashes;
      branch.beforeWrite = () => {};
      branch.now += 20_000;
      await pushToBase(branch, { x: '1', z: '3' });
      expect(dataOf(branch)).toEqual({ x: '2', z: '3' });
      expect(new Set(merges(branch).map(({ merged }) => merged)).size).toBe(merges(branch).length);
    }
    expect(crashes).toBeGreaterThan(3);
  });

  it('that the host refuses holds up no history, and is tried again', async () => {
    const branch = await following();
    branch.repository.faults.push('refused');
    await branch.journal([branch.write('bob', 'a', { x: '3', z: '1' })]);
    await pushToBase(branch, { x: '1', z: '2' });
    expect(dataOf(branch)).toEqual({ x: '3', z: '1' });
    expect((await branch.progress()).base.failure.message).toMatch(/allow merge commits/);
    await branch.ring(60_000);
    expect([dataOf(branch), (await branch.progress()).base.failure]).toEqual([{ x: '3', z: '2' }, undefined]);
  });
});

describe('a base that cannot be followed', () => {
  it('keeps changes waiting while neither branch exists', async () => {
    const branch = await MemoryBranch.open({ spec: { base: 'trunk' } });
    await branch.journal([branch.write('alice', 'a', { x: '1' })]);
    await branch.ring();
    expect([branch.log, (await branch.progress()).failure.reason]).toEqual([[], 'BaseNotFound']);
    branch.repository.commit({ 'README.md': 'Shop\n' }, 'trunk');
    await branch.settle();
    expect(branch.log).toEqual(['person: Edit by hand', 'alice: Create ConfigMap shop/a']);
  });

  it('is named once it is gone, and history goes on', async () => {
    const branch = await following();
    branch.repository.refs.delete(TRUNK);
    await branch.journal([branch.write('bob', 'a', { x: '3', z: '1' })]);
    await branch.settle();
    const { base, failure } = await branch.progress();
    expect([dataOf(branch).x, base.failure.reason, failure]).toEqual(['3', 'BaseNotFound', undefined]);
  });

  it('is named if the branch is unrelated, until someone merges it', async () => {
    const branch = await MemoryBranch.open();
    await branch.journal([branch.write('alice', 'a', { x: '1' })]);
    await branch.settle();
    branch.repository.commit({ 'README.md': 'Shop\n' }, 'trunk');
    branch.specs.set(BRANCH, { ...branch.specs.get(BRANCH), base: 'trunk' });
    await branch.settle();
    expect((await branch.progress()).base.failure).toMatchObject({
      reason: 'UnrelatedHistory',
      message: expect.stringContaining('git merge --allow-unrelated-histories trunk'),
    });

    const byHand = await branch.repository.checkout(
      await branch.repository.tip('main'),
      branch.repository.refs.get(TRUNK),
    );
    byHand.put('README.md', 'Shop\n');
    const person = { name: 'person', time: 0 };
    branch.repository.refs.set(
      'refs/heads/main',
      await byHand.commit({ author: person, committer: person, message: 'Merge' }),
    );
    branch.repository.commit({ 'README.md': 'New\n' }, 'trunk');
    await branch.settle();
    expect([branch.files['README.md'], (await branch.progress()).base.failure]).toEqual(['New\n', undefined]);
  });
});
