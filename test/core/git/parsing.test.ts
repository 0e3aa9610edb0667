import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { GitError } from '#core/git';
import { Deadline, LIMITS } from '../../../layers/core/git/base/limits.ts';
import { Checkout } from '../../../layers/core/git/commit-builder.ts';
import { formatCommit } from '../../../layers/core/git/objects/commit.ts';
import { applyDelta, encodeDelta } from '../../../layers/core/git/objects/delta.ts';
import { contentOf, wholeObject } from '../../../layers/core/git/objects/git-object.ts';
import { ObjectStore } from '../../../layers/core/git/objects/object-store.ts';
import { readPack } from '../../../layers/core/git/objects/read-pack.ts';
import { Tree } from '../../../layers/core/git/objects/tree.ts';
import { readAdvertisement } from '../../../layers/core/git/protocol/advertisement.ts';
import { lines, PacketReader } from '../../../layers/core/git/protocol/pkt-line.ts';
import { chain, deltaOn, entry, packOf, seal } from './packs.ts';
import { details, problem } from './scenario.ts';

describe('reading a pack', () => {
  it('resolves deltas that come before their base, or whose base we already hold', () => {
    const texts = (objects: ReturnType<typeof readPack>) => objects.map((object) => `${contentOf(object)}`).sort();
    expect(texts(readPack(packOf(chain(2).reverse())))).toEqual(['x', 'xx', 'xxx']);
    const held = wholeObject('blob', Buffer.from('x'));
    const known = (oid: string) => (oid === held.oid ? held : undefined);
    expect(texts(readPack(packOf(chain(2).slice(1).reverse()), { known }))).toEqual(['xx', 'xxx']);
  });

  const x = Buffer.from('x');
  it.each([
    [
      'a compression bomb',
      () => packOf([entry(3, Buffer.alloc(5_000_000), { size: 10 })]),
      'ProtocolError',
      /larger than it says/,
    ],
    ['a huge object', () => packOf([entry(3, x, { size: 2 ** 30 })]), 'LimitExceeded', /100 MiB/],
    ['a delta bomb', () => packOf([entry(3, x), deltaOn(x, encodeDelta(1, 2 ** 30, []))]), 'LimitExceeded', /100 MiB/],
    ['too many objects', () => packOf([], 2 ** 31), 'LimitExceeded', /1000000 objects/],
    ['a chain that is too deep', () => packOf(chain(LIMITS.deltaDepth + 1)), 'LimitExceeded', /4095 deltas/],
    ['a delta on itself', () => packOf([deltaOn(x, encodeDelta(1, 1, [x]))]), 'ProtocolError', /without its base/],
    ['a wrong checksum', () => packOf(chain(1)).fill(0, 14, 15), 'ProtocolError', /checksum/],
  ])('refuses %s', (_, pack, reason, message) => {
    expect(() => readPack(pack())).toThrow(expect.objectContaining(problem(reason, message)));
  });

  it('stops at the limit on its total size, and at the deadline', () => {
    const pack = packOf(chain(100));
    expect(() => readPack(pack, { limits: { ...LIMITS, expandedPackBytes: 4000 } })).toThrow(/expands to over/);
    expect(() => readPack(pack, { deadline: new Deadline(0) })).toThrow(/did not finish/);
  });
});

it('refuses to list a few trees that name each other a billion times', async () => {
  const store = new ObjectStore();
  let target = { mode: '100644', oid: '1'.repeat(40) };
  for (let level = 0; level < 3; level++) {
    const names = Array.from({ length: 1000 }, (_, index) => [`${index}${level ? '/' : ''}`, target] as const);
    const tree = wholeObject('tree', Tree.empty().edit(new Map(names)).tree.content);
    store.add([tree]);
    target = { mode: '40000', oid: tree.oid };
  }
  const commit = wholeObject('commit', formatCommit(target.oid, [], details()));
  store.add([commit]);
  const builder = await Checkout.open(store, commit.oid, { tree: async () => {}, blobs: async () => [] });
  expect(await builder.stat('1/2/3')).toMatchObject({ type: 'file' });
  await expect(builder.list('')).rejects.toMatchObject(problem('LimitExceeded'));
});

describe('damaged input', () => {
  const oid = 'a'.repeat(40);
  const reader = (bytes: Buffer) => new PacketReader(bytes, String);
  const tree = Tree.empty().edit(
    new Map([
      ['a', { mode: '100644', oid }],
      ['b/', { mode: '40000', oid }],
    ]),
  ).tree;
  const offsetDelta = entry(6, encodeDelta(1, 2, [Buffer.from('yy')]), {
    base: chain(0)[0].length.toString(16).padStart(2, '0'),
  });
  it.each([
    [
      'a pack',
      packOf([...chain(0), offsetDelta, ...chain(3)]).subarray(0, -20),
      (bytes: Buffer) => readPack(seal(bytes)).map(contentOf),
    ],
    [
      'a delta',
      encodeDelta(300, 205, [{ start: 50, end: 250 }, Buffer.from('hello')]),
      (bytes: Buffer) => applyDelta(Buffer.alloc(300), bytes),
    ],
    ['a tree', tree.content, (bytes: Buffer) => [...Tree.parse(bytes, oid).entries()]],
    [
      'an advertisement',
      Buffer.from(`${lines(['# service=x'])}0000${lines([`${oid} HEAD\0a b=c`, `${oid} refs/heads/a`])}0000`),
      (bytes: Buffer) => readAdvertisement(reader(bytes)),
    ],
    [
      'a side band',
      Buffer.from(`${lines(['\x01data', '\x02words', '\x01more'])}0000`),
      (bytes: Buffer) => reader(bytes).sideBand(),
    ],
  ])('in %s is read or refused with a GitError', (_, valid, parse) => {
    parse(valid);
    const splice = fc.tuple(fc.nat(valid.length), fc.nat(3), fc.array(fc.nat(255), { maxLength: 3 }));
    let refused = 0;
    for (const splices of fc.sample(fc.array(splice, { minLength: 1, maxLength: 3 }), { seed: 11, numRuns: 2000 })) {
      const bytes = [...valid];
      for (const [at, count, inserted] of splices) bytes.splice(at, count, ...inserted);
      try {
        parse(Buffer.from(bytes));
      } catch (error) {
        if (!(error instanceof GitError)) throw error;
        refused++;
      }
    }
    expect(refused).toBeGreaterThan(1000);
  });
});
