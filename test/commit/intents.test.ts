import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE } from '#core/data';
import { branchProgressSlot } from '#core/state';
import { BRANCH, MemoryBranch } from './memory-branch.ts';

const BOTH = ['person: Edit by hand', 'alice: Create ConfigMap shop/a', 'bob: Delete ConfigMap shop/a'];

/** A create and a delete wait, which would make two more commits if they were taken twice. */
async function withChanges() {
  const branch = await MemoryBranch.open();
  branch.repository.commit({ 'README.md': 'hello' });
  await branch.journal([branch.write('alice', 'a', { x: '1' }), branch.delete('bob', 'a')]);
  return branch;
}

async function expectSettled(branch: MemoryBranch, log: string[]) {
  expect(branch.log).toEqual(log);
  expect([await branch.entries(), await branch.intents(), (await branch.progress()).failure]).toEqual([
    [],
    [],
    undefined,
  ]);
}

describe('a push without a reply', () => {
  it("is not made again if it landed, and is not taken for someone else's", async () => {
    const branch = await withChanges();
    branch.repository.faults.push('lost-reply');
    await branch.ring();
    const { failure, foreignMark } = await branch.progress();
    expect([failure.reason, (await branch.intents()).length]).toEqual(['Unreachable', 1]);
    await branch.ring(MINUTE);
    await expectSettled(branch, BOTH);
    expect([branch.repository.pushes, (await branch.progress()).foreignMark]).toEqual([1, foreignMark]);
  });

  it('counts as landed although its last commit was force-removed', async () => {
    const branch = await withChanges();
    branch.repository.faults.push('lost-reply');
    await branch.ring();
    branch.repository.refs.set('refs/heads/main', branch.repository.log()[1].oid);
    await branch.ring(MINUTE);
    await expectSettled(branch, [...BOTH.slice(0, 2), 'Unknown: Restore ConfigMap shop/a to match shop/prod']);
  });

  it('is replaced if it has not landed, and then no longer can', async () => {
    const branch = await withChanges();
    branch.repository.faults.push('delayed');
    await branch.ring();
    await branch.ring(MINUTE);
    expect(branch.repository.landDelayed()).toBe(false);
    await expectSettled(branch, BOTH);
  });

  it('wins if it lands just before its replacement', async () => {
    const branch = await withChanges();
    branch.repository.faults.push('delayed', () => branch.repository.landDelayed());
    await branch.ring();
    await branch.ring(MINUTE);
    await expectSettled(branch, BOTH);
    expect((await branch.ledger())[0].history.at(-1).commit).toBe(branch.repository.log()[0].oid);
  });

  it('is not taken for a longer one that would begin with the same commit', async () => {
    const branch = await withChanges();
    const later = branch.write('carol', 'b', {});
    branch.repository.faults.push('delayed');
    await branch.ring();
    await branch.journal([later]);
    branch.repository.faults.push(() => branch.repository.landDelayed());
    await branch.ring(0, branch.now);
    await branch.ring(MINUTE);
    await expectSettled(branch, [...BOTH, 'carol: Create ConfigMap shop/b']);
  });

  it.each([
    ['with an empty commit', MINUTE, ['Backflow: Supersede an unanswered push']],
    ['without one after an hour', HOUR, []],
  ])('is given up %s when its changes are no longer wanted', async (_how, after, commits) => {
    const branch = await withChanges();
    branch.repository.faults.push('delayed');
    await branch.ring();
    branch.specs.delete('shop/GitTarget/live');
    await branch.ring(after);
    await expectSettled(branch, [BOTH[0], ...commits]);
  });

  it('has its effects stored although they fill several items', async () => {
    const branch = await MemoryBranch.open({ target: { ignore: { users: ['robot'] } } });
    const names = ['a', 'b', 'c'];
    await branch.journal(names.map((name) => branch.write('alice', name, { x: randomBytes(90_000).toString('hex') })));
    branch.repository.faults.push('lost-reply');
    await branch.ring();
    expect((await branch.intents())[0].parts).toBeGreaterThan(2);
    await branch.ring(MINUTE);
    expect([branch.repository.pushes, (await branch.ledger()).map(({ object }) => object.name)]).toEqual([1, names]);
  });
});

it('keeps the changes of a refused push, names the refusal, and backs off', async () => {
  const branch = await withChanges();
  branch.repository.faults.push('refused');
  await branch.ring();
  expect((await branch.progress()).failure).toMatchObject({
    reason: 'BranchProtected',
    message: expect.stringContaining('push to main: "protected branch"'),
  });
  await branch.ring();
  expect([branch.repository.pushes, await branch.intents()]).toEqual([1, []]);
  await branch.ring(1000);
  await expectSettled(branch, BOTH);
});

it('publishes each change once, at whichever write to the state table the committer dies', async () => {
  let deaths = 0;
  for (let died = true; died; deaths++) {
    const branch = await withChanges();
    let writesLeft = deaths;
    branch.beforeWrite = () => {
      if (writesLeft-- <= 0) throw new Error('killed');
    };
    await branch.ring();
    died = writesLeft < 0;
    branch.beforeWrite = () => {};
    await branch.ring(MINUTE);
    await expectSettled(branch, BOTH);
  }
  expect(deaths).toBeGreaterThan(6);
});

describe("a branch's lease", () => {
  it('keeps a second committer out', async () => {
    const branch = await withChanges();
    branch.repository.faults.push(() => branch.ring());
    await branch.ring();
    expect(branch.repository.pushes).toBe(1);
    await expectSettled(branch, BOTH);
  });

  it('stops a committer that was held up until another took it', async () => {
    const branch = await withChanges();
    const { fetch } = branch.repository;
    branch.repository.fetch = async (name) => {
      branch.now += MINUTE;
      await branch.state.update(branchProgressSlot(BRANCH), (held) => ({ ...held, epoch: held.epoch + 1 }));
      return fetch.call(branch.repository, name);
    };
    await branch.ring();
    expect([branch.repository.pushes, await branch.intents(), branch.wakeAt]).toEqual([0, [], branch.now + 2000]);
  });
});
