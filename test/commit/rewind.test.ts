import { expect, it } from 'vitest';
import { GitError } from '#core/git';
import { MemoryBranch, pathOf } from './memory-branch.ts';
import { bodiless } from './model.ts';

const MAIN = 'refs/heads/main';
const BY_FLUX = { 'kustomize.toolkit.fluxcd.io/name': 'apps', 'kustomize.toolkit.fluxcd.io/namespace': 'flux-system' };

function applied(change) {
  change.body.metadata.labels = BY_FLUX;
  return change;
}

async function publish(branch: MemoryBranch, ...changes) {
  await branch.journal(changes);
  await branch.ring();
}

/** Takes the newest commits off the branch. */
function rewind({ repository }: MemoryBranch, commits: number) {
  repository.refs.set(MAIN, repository.log()[commits].oid);
}

/** Deletes the branch, on a host that prunes its commits at once. */
function loseAllHistory({ repository }: MemoryBranch) {
  const lost = repository.refs.get(MAIN);
  repository.refs.delete(MAIN);
  const checkout = repository.checkout.bind(repository);
  repository.checkout = (tip) =>
    tip === lost ? Promise.reject(new GitError('CommitNotFound', 'pruned')) : checkout(tip);
}

it('is not seen in an ordinary push', async () => {
  const branch = await MemoryBranch.open();
  await publish(branch, branch.write('alice', 'a', { x: '1' }));
  branch.repository.commit({ [pathOf('a')]: null, 'README.md': 'x' });
  await publish(branch, branch.write('bob', 'b', {}));
  expect([branch.log.at(-2), branch.events]).toEqual(['person: Edit by hand', []]);
});

it('is repaired and reported once, at a fetch with no change waiting', async () => {
  const branch = await MemoryBranch.open();
  await publish(branch, branch.write('alice', 'a', { x: '1' }), branch.write('bob', 'a', { x: '2' }));
  rewind(branch, 1);
  for (let fetches = 0; fetches < 2; fetches++) await branch.ring(1000, branch.now);
  expect(branch.log).toEqual([
    'alice: Create ConfigMap shop/a',
    'Unknown: Restore ConfigMap shop/a to match shop/prod',
  ]);
  expect([branch.events.map(({ reason }) => reason), branch.wakeAt]).toEqual([['BranchRewound'], undefined]);
});

it('is repaired in a suspended target when that is resumed', async () => {
  const branch = await MemoryBranch.open();
  await publish(branch, branch.write('alice', 'a', { x: '1' }), branch.write('bob', 'b', {}));
  branch.editTarget({ suspend: true });
  rewind(branch, 1);
  await branch.ring(1000, branch.now);
  expect(Object.keys(branch.files)).toEqual([pathOf('a')]);
  branch.editTarget({ suspend: false });
  await publish(branch, branch.write('carol', 'a', { x: '2' }));
  expect(branch.log.slice(1).map((line) => line.split(':')[0])).toEqual(['Unknown', 'carol']);
  expect(Object.keys(branch.files)).toEqual([pathOf('a'), pathOf('b')]);
});

it('puts back a hot-fix to an applied object, and leaves what a person amended in Git', async () => {
  const branch = await MemoryBranch.open();
  await publish(
    branch,
    applied(branch.write('alice', 'a', { x: '1' })),
    applied(branch.write('alice', 'b', { x: '1' })),
  );
  const amend = (value: string) =>
    branch.repository.commit({ [pathOf('b')]: branch.files[pathOf('b')].replace(/x: .*/, `x: ${value}`) });
  amend('first');
  await publish(branch, applied(branch.write('bob', 'a', { x: 'hot-fix' })));
  rewind(branch, 2);
  amend('second');
  await branch.ring(1000, branch.now);
  expect([branch.files[pathOf('a')], branch.files[pathOf('b')]]).toEqual([
    expect.stringContaining('x: "hot-fix"'),
    expect.stringContaining('x: second'),
  ]);
});

it('survives a crash at any write to the state table', async () => {
  for (let crashAt = 1, crashed = true; crashed; crashAt++) {
    const branch = await MemoryBranch.open();
    await publish(branch, branch.write('alice', 'a', { x: '1' }), branch.write('alice', 'b', {}));
    branch.repository.refs.delete(MAIN);
    await branch.journal([branch.write('bob', 'a', { x: '2' })]);
    let writes = 0;
    branch.beforeWrite = () => {
      if (++writes >= crashAt) throw Object.assign(new Error('killed'), { $metadata: {} });
    };
    await branch.ring();
    crashed = writes >= crashAt;
    branch.beforeWrite = () => {};
    await branch.ring(600_000);
    expect(branch.log, `crash at ${crashAt}`).toEqual([
      'Unknown: Restore 2 ConfigMap objects in shop to match shop/prod',
      'bob: Update ConfigMap shop/a: data.x',
    ]);
  }
});

it('marks a commit partial that brings back a document which could not be restored', async () => {
  const branch = await MemoryBranch.open();
  await publish(branch, branch.write('alice', 'a', { x: '1' }));
  loseAllHistory(branch);
  await publish(branch, branch.write('bob', 'a', { x: '1', y: '2' }), branch.delete('carol', 'a'));
  expect(branch.log).toEqual(['bob: Create ConfigMap shop/a', 'carol: Delete ConfigMap shop/a']);
  expect(branch.repository.log()[1].message).toContain('Backflow-Evidence: partial');
});

it('is repaired from the last whole tip when a second follows before the first was repaired', async () => {
  const branch = await MemoryBranch.open();
  await publish(branch, branch.write('alice', 'a', { x: '1' }), branch.write('bob', 'b', {}));
  branch.editTarget({ suspend: true });
  rewind(branch, 1);
  await branch.ring(1000, branch.now);
  branch.repository.commit({ 'README.md': 'x' });
  await branch.ring(1000, branch.now);
  branch.repository.refs.delete(MAIN);
  branch.editTarget({ suspend: false });
  await branch.ring(1000, branch.now);
  expect(Object.keys(branch.files).sort()).toEqual([pathOf('a'), pathOf('b')]);
});

it('is noticed when it takes off the push of a committer that then died', async () => {
  for (let crashAt = 1, crashed = true; crashed; crashAt++) {
    const branch = await MemoryBranch.open();
    await publish(branch, branch.write('alice', 'a', {}));
    await branch.journal([branch.write('bob', 'b', {})]);
    let writes = 0;
    branch.beforeWrite = () => {
      if (++writes >= crashAt) throw Object.assign(new Error('killed'), { $metadata: {} });
    };
    await branch.ring();
    crashed = writes >= crashAt;
    branch.beforeWrite = () => {};
    if (branch.log.length > 1) rewind(branch, 1);
    await branch.ring(600_000, branch.now + 600_000);
    expect(Object.keys(branch.files), `crash at ${crashAt}`).toEqual([pathOf('a'), pathOf('b')]);
  }
});

it('is not followed by a read-back from before its repair', async () => {
  const branch = await MemoryBranch.open();
  await publish(branch, branch.write('alice', 'a', { x: '1' }));
  await branch.deliveriesAreLate(9000);
  const edit = branch.write('bob', 'a', { x: '2' });
  const { uid, resourceVersion } = edit.body.metadata;
  await publish(branch, bodiless(edit), { op: 'found', object: edit.object, readAt: branch.now, uid, resourceVersion });
  branch.now += 1000;
  branch.write('carol', 'a', { x: '3' });
  loseAllHistory(branch);
  await branch.settle();
  expect(branch.files[pathOf('a')]).toContain('x: "3"');
});

it("restores every folder in one push, however long the first one's reads took", async () => {
  const branch = await MemoryBranch.open();
  await branch.addTarget('second');
  const change = branch.write('alice', 'a', { x: '1' });
  await branch.journal([change], { target: 'second' });
  await publish(branch, change);
  const files = branch.files;
  const { cluster } = branch.services.remotes;
  branch.services.remotes.cluster = async () => ({
    async get(...what) {
      branch.now += 26_000;
      return (await cluster()).get(...what);
    },
  });
  loseAllHistory(branch);
  await branch.ring(1000, branch.now);
  expect([Object.keys(files).length, branch.files]).toEqual([2, files]);
});

it('leaves no push half accounted for when it follows a crash among its effects', async () => {
  const branch = await MemoryBranch.open();
  await publish(branch, branch.write('alice', 'a', { x: '1' }));
  await branch.journal(Array.from({ length: 30 }, (_, turn) => branch.write('bob', 'a', { x: `${turn}` })));
  branch.beforeWrite = (key) => {
    if (key.startsWith('journal')) throw new Error('crash');
  };
  await branch.ring();
  branch.beforeWrite = () => {};
  expect(await branch.intents()).toHaveLength(1);
  rewind(branch, 30);
  await branch.ring(60_000, branch.now + 60_000);
  expect(branch.log.slice(1)).toEqual(['Unknown: Restore ConfigMap shop/a to match shop/prod']);
  expect((await branch.notices()).map(({ reason }) => reason)).toEqual(['BranchRewound']);
});
