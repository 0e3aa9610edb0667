import { describe, expect, it } from 'vitest';
import { HOUR } from '#core/data';
import { RecordReader, resolveDestination } from '#core/records';
import { BranchLease } from '../../functions/commit/publish/branch-lease.ts';
import { readDestinations } from '../../functions/commit/publish/destinations.ts';
import { Publisher } from '../../functions/commit/publish/publisher.ts';
import { BRANCH, MemoryBranch } from './memory-branch.ts';

const REFS = { source: 'refs/heads/main', side: 'refs/heads/side', review: 'refs/for/main' };

/** A producer other than the mirror, which keeps its intents in a list and commits a file when given its text. */
async function producerFor(role: keyof typeof REFS) {
  const world = await MemoryBranch.open();
  const { services, repository } = world;
  repository.commit({ 'README.md': 'hello' });
  const reader = new RecordReader(services.records, services.state);
  const destination = await resolveDestination(
    reader,
    await reader.load({ kind: 'GitBranch', namespace: 'shop', name: 'main' }),
  );
  const lease = await BranchLease.take(services, BRANCH, undefined);
  const publisher = new Publisher(services, destination, repository, lease, []);
  const branch = { source: 'main', side: 'side', review: undefined }[role];
  const open = new Set();
  const completed: string[] = [];

  async function prepare(text?: string) {
    if (!text) return { type: 'ready' };
    const builder = await repository.checkout(publisher.tip);
    await builder.write('file', Buffer.from(text));
    const head = await builder.commit({ author: { name: 'bot' }, committer: { time: 0 }, message: text });
    const intent = {
      base: publisher.tip,
      firstCommit: head,
      head,
      branch,
      createdAt: world.now,
      complete: async () => completed.push(text),
      forget: async () => open.delete(intent),
    };
    const destinations = await readDestinations(
      repository,
      [{ ref: REFS[role], branch: branch ?? 'main', role }],
      publisher.tip,
    );
    const storeIntent = async () => {
      open.add(intent);
      return intent;
    };
    return { type: 'ready', push: { destinations, storeIntent } };
  }
  function publish(text?: string, after = 0) {
    world.now += after;
    return publisher.publish({ isMirror: false, openIntents: () => [...open], prepare: () => prepare(text) });
  }
  return { publisher, repository, publish, open, completed };
}

describe("another producer's push", () => {
  it('looks to the mirror like a push by someone else', async () => {
    const { publisher, repository, publish, completed } = await producerFor('source');
    await publish();
    const before = publisher.externalPushId;
    expect(await publish('one')).toMatchObject({ type: 'done', pushed: true });
    expect([completed, publisher.tip]).toEqual([['one'], repository.log()[0].oid]);
    expect(publisher.externalPushId).not.toBe(before);
  });

  it.each(['source', 'side'])('to the %s branch is completed once after a lost reply', async (role) => {
    const { repository, publish, open, completed } = await producerFor(role);
    repository.faults.push('lost-reply');
    await expect(publish('one')).rejects.toThrow('did not answer');
    await publish();
    await publish();
    expect([completed, open.size]).toEqual([['one'], 0]);
  });

  it('is found in the source when its side branch was merged and deleted', async () => {
    const { repository, publish, completed } = await producerFor('side');
    repository.faults.push('lost-reply');
    await expect(publish('one')).rejects.toThrow('did not answer');
    repository.refs.set(REFS.source, repository.refs.get(REFS.side));
    repository.refs.delete(REFS.side);
    await publish();
    expect(completed).toEqual(['one']);
  });

  it.each([
    ['side', 0],
    ['review', 1],
  ])('to a %s ref that shows no sign of it leaves %i intents after an hour', async (role, left) => {
    const { repository, publish, open, completed } = await producerFor(role);
    repository.faults.push('delayed');
    await expect(publish('one')).rejects.toThrow('did not answer');
    await publish(undefined, HOUR - 1);
    expect(open.size).toBe(1);
    await publish(undefined, 1);
    expect([open.size, completed]).toEqual([left, []]);
  });

  it("replaces its own unanswered commit on a host that stores a review's ref", async () => {
    const { repository, publish, open, completed } = await producerFor('review');
    repository.faults.push('lost-reply');
    await expect(publish('one')).rejects.toThrow('did not answer');
    await publish('two');
    expect([repository.log(repository.refs.get(REFS.review))[0].message, completed, open.size]).toEqual([
      'two',
      ['two'],
      0,
    ]);
  });

  it('is forgotten when the host refuses it', async () => {
    const { repository, publish, open } = await producerFor('side');
    repository.faults.push('refused');
    await expect(publish('one')).rejects.toMatchObject({
      reason: 'BranchProtected',
      message: expect.stringContaining(REFS.side),
    });
    expect(open.size).toBe(0);
  });
});
