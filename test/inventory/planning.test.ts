import { describe, expect, it } from 'vitest';
import { Problem } from '#core/data';
import { KubeError } from '#core/kube';
import { emptyLedgerEntry, ledgerKey } from '#core/state';
import { LedgerWalk, reachedWith } from '../../functions/inventory/ledger-walk.ts';
import { needsAllNamespaces, planPasses, splitPass } from '../../functions/inventory/plan-cycle.ts';
import {
  afterFailure,
  afterSuccess,
  NO_PROGRESS,
  noteChange,
  wantsOwnCycle,
} from '../../functions/inventory/schedule.ts';
import { rule } from '../core/rules/rule.ts';

describe('the lists of a cycle', () => {
  const type = (resource: string, group = '') => ({
    group,
    resource,
    version: 'v1',
    versions: ['v1'],
    namespaced: true,
    verbs: ['list'],
  });
  const types = [type('configmaps'), type('secrets')];
  const share = (uid: string, ...rules) => ({
    target: { uid, rules, encrypted: false },
    snapshot: [{}],
    owed: [],
    report: { complete: [], incomplete: [], unknown: [], unencrypted: [] },
  });
  const inNamespaces = (...names: string[]) => names.map((name) => share(name, rule({ namespace: name })));
  const brief = (passes) => passes.map(({ namespace, targets }) => `${namespace}: ${targets}`);

  it('go by namespace for a few, and cluster-wide for more', () => {
    const plan = (shares) => brief(planPasses(shares, { types, failedGroups: [] }, [], []));
    expect(plan([...inNamespaces('a', 'b'), share('also', rule({ namespace: 'a' }))])).toEqual(['a: a,also', 'b: b']);
    expect(plan(inNamespaces('a', 'b', 'c', 'd', 'e'))).toEqual([': a,b,c,d,e']);
  });

  it('fall back to the named namespaces when the cluster-wide list is forbidden', () => {
    const shares = inNamespaces('a', '*');
    const [pass] = planPasses(shares, { types, failedGroups: [] }, [], []);
    const narrower = splitPass(pass, shares);
    expect([brief(narrower), splitPass(narrower[0], shares)]).toEqual([['a: a'], []]);
    expect(shares.map((one) => needsAllNamespaces(one, pass))).toEqual([false, true]);
  });

  it('blame a failed group only on the targets that may need it, and list no Secret without encryption', () => {
    const shares = [['configmaps'], ['*'], ['things']].map((resources, index) =>
      share(`${index}`, rule({ resources })),
    );
    const passes = planPasses(shares, { types, failedGroups: [{ group: 'down.io', message: '503' }] }, [], []);
    expect(shares.map(({ owed }) => owed)).toEqual([[], [{ group: 'down.io' }], [{ group: 'down.io' }]]);
    expect(shares[1].report).toMatchObject({ incomplete: [{ name: 'down.io' }], unencrypted: ['secrets'] });
    expect(passes.map(({ type }) => type.resource)).toEqual(['configmaps']);
  });
});

describe('the schedule', () => {
  const routed = [
    { uid: 'a', demand: 'one' },
    { uid: 'b', demand: 'one' },
  ];
  const run = { startedAt: 100_000, endedAt: 110_000, interval: 300_000, scheduled: true, routed };
  const served = { a: { demand: 'one' }, b: { demand: 'one' } };
  const idle = afterSuccess(NO_PROGRESS, run, served, 'v1');

  it('keeps a CRD that appeared while a cycle was handed on, and drops one that the cycle saw', () => {
    const noted = noteChange(NO_PROGRESS, 90_000);
    expect(afterSuccess(noted, run, served, 'v1').nextAt).toBe(410_000);
    expect(afterSuccess(noteChange(noted, 105_000), run, served, 'v1').nextAt).toBe(107_000);
  });

  it("is not put off by one target's own cycle", () => {
    const own = { ...run, startedAt: 200_000, endedAt: 201_000, scheduled: false };
    expect(afterSuccess(idle, own, { a: served.a }, 'v1')).toEqual(idle);
  });

  it('owes a cycle to a target that it had to pass over', () => {
    const after = afterSuccess(idle, run, { a: served.a }, 'v1');
    expect(routed.map((target) => wantsOwnCycle(after, target))).toEqual([false, true]);
  });

  it('retries a failure by the backoff, or at once for a new demand', () => {
    const after = afterFailure(NO_PROGRESS, run, new Problem('Unreachable', 'down'));
    expect(after.nextAt).toBe(111_000);
    expect(['one', 'two'].map((demand) => wantsOwnCycle(after, { uid: 'a', demand }))).toEqual([false, true]);
  });

  it('honours Retry-After over a shorter interval', () => {
    const refusal = new KubeError('Throttled', 'busy', { retryAfterMs: 60_000 });
    expect(afterFailure(idle, { ...run, interval: 1000 }, refusal).nextAt).toBe(170_000);
  });
});

describe("a ledger's walk", () => {
  const object = (name: string) => ({ group: '', resource: 'things', namespace: '', name });
  const compare = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
  // The last two sort one way as UTF-8 and the other as UTF-16.
  const stored = ['a', 'b', 'c', 'd', '\uff21', '\u{1f600}'].map((name) => ({
    sk: ledgerKey(object(name)),
    value: { ...emptyLedgerEntry(object(name)), live: {} },
  }));
  const table = {
    getMany: async (slots) => stored.filter(({ sk }) => slots.some((slot) => slot.sk === sk)),
    async *query(_schema, { after = '', through = '\u{10ffff}' }) {
      yield* stored.filter(({ sk }) => compare(sk, after) > 0 && compare(sk, through) <= 0);
    },
  };

  it.each([
    { order: 'key order', pages: [['a', 'c'], [], ['\uff21', '\u{1f600}']] },
    { order: 'another order', pages: [['\u{1f600}', 'c'], ['\uff21'], ['a']] },
  ])('finds every entry and what is missing, handed on after each page in $order', async ({ pages }) => {
    let [walk, reached] = [new LedgerWalk(table, 'ledger', 'things/', []), undefined];
    for (const names of pages) {
      const page = names.map((name) => ({ key: ledgerKey(object(name)), object: object(name), metadata: {} }));
      const through = reachedWith(page, reached);
      expect(new Set((await walk.entriesFor(page, reached, through)).keys())).toEqual(
        new Set(page.map(({ key }) => key)),
      );
      [walk, reached] = [new LedgerWalk(table, 'ledger', 'things/', walk.unseen), through];
    }
    await walk.finish(reached);
    expect(walk.unseen.map(({ name }) => name)).toEqual(['b', 'd']);
  });
});
