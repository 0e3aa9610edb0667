import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { MINUTE } from '#core/data';
import { branchProgressSlot, emptyLedgerEntry, itemKeys, ledgerSlot, pack, partitions, putOf } from '#core/state';
import { encodeEffects } from '../../functions/commit/publish/effects.ts';
import { BRANCH, MemoryBranch, pathOf } from './memory-branch.ts';
import { bodiless } from './model.ts';

const noise = (length: number) => randomBytes(length).toString('base64').slice(0, length);

describe('what the first release left stuck', () => {
  it('is published around a scale that cannot be read, from the same journal entry', async () => {
    const branch = await MemoryBranch.open();
    const good = branch.write('alice', 'a', { x: '1' });
    const scale = { ...good, op: 'scale', body: undefined, uid: 'u', resourceVersion: '9', replicas: 1e17 };
    await branch.journal([scale, good]);
    await branch.ring();
    expect([branch.log, await branch.entries()]).toEqual([['alice: Create ConfigMap shop/a'], []]);
    expect(await branch.notices()).toMatchObject([
      { reason: 'Quarantined', message: expect.stringContaining('changes.0.change.replicas') },
    ]);
    expect(await branch.state.count(`quarantine#${BRANCH}`, 10)).toBe(1);
  });

  it('is completed although its intent holds a ledger entry that is too large', async () => {
    const branch = await MemoryBranch.open();
    branch.repository.commit({ 'README.md': 'pushed' });
    const { object } = branch.write('alice', 'huge', {});
    const managers = Object.fromEntries(Array.from({ length: 5000 }, () => [noise(128), 1]));
    const live = { uid: 'u', resourceVersion: '1', managers, owned: 1, hash: 'h' };
    const slot = ledgerSlot(partitions.ledger('uid-live', 'uid-prod'), object);
    const text = encodeEffects({ store: [putOf(slot, { ...emptyLedgerEntry(object), live })], trim: [], remove: [] });
    const [first, ...parts] = text.match(/.{1,120000}/g);
    const intent = { id: 'i', tip: await branch.repository.tip('main'), createdAt: 0, parts: parts.length + 1, first };
    await branch.state.putMany([
      { ...itemKeys.intent(BRANCH, 'i'), payload: pack(intent) },
      ...parts.map((part, index) => ({ ...itemKeys.intentPart(BRANCH, 'i', index), payload: pack(part) })),
    ]);
    await branch.journal([branch.write('bob', 'b', {})]);
    await branch.ring();
    expect([branch.log.at(-1), await branch.intents()]).toEqual(['bob: Create ConfigMap shop/b', []]);
    expect(await branch.state.get(slot)).toMatchObject({ live: { uid: 'u' } });
  });
});

describe('a round', () => {
  it('sets aside an event whose state could not be stored, and then reads its object', async () => {
    const branch = await MemoryBranch.open();
    const change = branch.write('alice', 'a', { x: '1' });
    const forged = { ...change, body: { ...change.body, metadata: { ...change.body.metadata, uid: noise(300_000) } } };
    await branch.journal([forged, branch.write('bob', 'b', {})]);
    await branch.ring();
    expect(branch.log).toEqual(['bob: Create ConfigMap shop/b']);
    expect((await branch.targetProgress()).setAside).toEqual({ 'configmaps/shop/a': expect.stringContaining('large') });
    await branch.ring(MINUTE);
    expect([branch.log.at(-1), (await branch.targetProgress()).setAside]).toEqual([
      'alice: Create ConfigMap shop/a',
      {},
    ]);
  });

  it('takes fewer objects while their ledger entries are too large together', async () => {
    const branch = await MemoryBranch.open({ target: { ignore: { users: ['nobody'] } } });
    const names = Array.from({ length: 20 }, (_, index) => `c${index}`);
    await branch.journal(names.map((name) => branch.write('alice', name, { blob: 'x'.repeat(900_000) })));
    await branch.settle();
    await branch.journal(names.map((name) => branch.delete('bob', name)));
    await branch.ring();
    expect(Object.keys(branch.files)).toHaveLength(15);
    await branch.settle();
    expect([branch.files, await branch.entries()]).toEqual([{}, []]);
  });

  it('still names everyone when more changes wait for one object than are kept', async () => {
    const branch = await MemoryBranch.open();
    branch.repository.commit({ [pathOf('a')]: 'kind: ConfigMap\nname: a\n\t: [' });
    const users = ['alice', ...Array(250).fill('bob')];
    await branch.journal(users.map((user, index) => branch.write(user, 'a', { x: String(index) })));
    await branch.ring();
    expect((await branch.entries()).flatMap(({ value }) => value.changes)).toHaveLength(201);
    branch.repository.commit({ [pathOf('a')]: null });
    await branch.ring(10 * MINUTE);
    expect(branch.repository.log().some(({ message }) => message.includes('Co-authored-by: alice'))).toBe(true);
    expect(branch.files[pathOf('a')]).toContain('"250"');
  });

  it('backs off, and says why, when it fails before it has the lease', async () => {
    const branch = await MemoryBranch.open();
    await branch.state.putMany([{ ...itemKeys.intent(BRANCH, 'i'), payload: '{}' }]);
    const waits = [];
    for (let attempt = 0; attempt < 3; attempt++) {
      await branch.ring(MINUTE);
      waits.push(branch.wakeAt - branch.now);
    }
    expect(waits).toEqual([1000, 2000, 4000]);
    expect((await branch.progress()).failure.message).toContain(`intent#${BRANCH} i cannot be read: id is missing`);
  });
});

describe('a committer that keeps dying', () => {
  /** Rings, and leaves the lease as a committer does that is killed when `hang` is called. */
  async function ringUntilKilled(branch: MemoryBranch, arm: (hang: () => Promise<never>) => void) {
    const killed = new Promise((resolve) => arm(() => new Promise(() => resolve(undefined))));
    await Promise.race([killed, branch.ring(20_000)]);
  }

  it("in one target's lane leaves only that lane waiting", async () => {
    const branch = await MemoryBranch.open();
    await branch.addTarget('other');
    await branch.journal([bodiless(branch.write('alice', 'poison', {}))]);
    await branch.journal([branch.write('bob', 'b', {})], { target: 'other' });
    for (let attempt = 0; attempt < 4; attempt++) {
      await ringUntilKilled(branch, (hang) => {
        branch.services.remotes.cluster = hang;
      });
    }
    expect(branch.log).toEqual(['bob: Create ConfigMap shop/b']);
    expect(await branch.progress()).toMatchObject({ laneFailures: { 'uid-live': { reason: 'Interrupted' } } });
    expect(branch.wakeAt - branch.now).toBeGreaterThan(MINUTE);
  });

  it('outside any lane fails the branch with a backoff, until a round succeeds', async () => {
    const branch = await MemoryBranch.open();
    await branch.journal([branch.write('alice', 'a', {})]);
    const { fetch } = branch.repository;
    for (let attempt = 0; attempt < 4; attempt++) {
      await ringUntilKilled(branch, (hang) => {
        branch.repository.fetch = hang;
      });
    }
    expect((await branch.progress()).failure).toMatchObject({ reason: 'Interrupted', retryAt: branch.wakeAt });
    branch.repository.fetch = fetch;
    await branch.ring(5 * MINUTE);
    const { failure, interruptions } = await branch.state.get(branchProgressSlot(BRANCH));
    expect([branch.log.length, failure, interruptions]).toEqual([1, undefined, undefined]);
  });
});

describe('a host that refuses', () => {
  async function withTwoTargets(refuses: (files: Record<string, string>) => boolean) {
    const branch = await MemoryBranch.open();
    await branch.addTarget('other');
    const { repository } = branch;
    const push = repository.push.bind(repository);
    repository.push = async (request) =>
      refuses(repository.log(request.updates[0].to)[0].files) ? { outcome: 'refused', message: 'no' } : push(request);
    await branch.journal([branch.write('alice', 'a', {})]);
    await branch.journal([branch.write('bob', 'b', {})], { target: 'other' });
    const ringOn = async (times: number) => {
      for (let ring = 0; ring < times; ring++) await branch.ring(Math.max(0, (branch.wakeAt ?? 0) - branch.now));
    };
    return { branch, ringOn };
  }

  it.each(['live', 'other'])('what the target %s wrote holds up only that target', async (refused) => {
    let isRefusing = true;
    const { branch, ringOn } = await withTwoTargets(
      (files) => isRefusing && Object.keys(files).some((path) => path.startsWith(refused)),
    );
    const accepted = refused === 'live' ? 'other' : 'live';
    await ringOn(10);
    const { failure, refusedLanes } = await branch.progress();
    expect([failure, Object.keys(refusedLanes), branch.log.length]).toEqual([undefined, [`uid-${refused}`], 1]);
    await branch.journal([branch.write('carol', 'c', {})], { target: accepted });
    await branch.ring();
    expect(branch.log.at(-1)).toBe('carol: Create ConfigMap shop/c');
    isRefusing = false;
    await branch.settle();
    expect([branch.log.length, (await branch.progress()).refusedLanes]).toEqual([3, undefined]);
  });

  it('every push fails the branch, and all its targets go on once it takes them', async () => {
    let isRefusing = true;
    const { branch, ringOn } = await withTwoTargets(() => isRefusing);
    await ringOn(10);
    expect((await branch.progress()).failure).toMatchObject({ reason: 'BranchProtected', count: 10 });
    isRefusing = false;
    await ringOn(2);
    const { failure, refusedLanes } = await branch.progress();
    expect([branch.log.length, failure, refusedLanes]).toEqual([2, undefined, undefined]);
  });
});
