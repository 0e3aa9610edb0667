import fc from 'fast-check';
import { expect, it } from 'vitest';
import { holderOf } from '#core/reconcile';
import { otherOwner } from '../../../functions/provision/tenancy/ownership.ts';

it('names one holder to all who claim at once, in whatever order their calls land', async () => {
  const property = fc.asyncProperty(fc.scheduler(), async (scheduler) => {
    const members = [];
    let stored: string | undefined;
    const inTurn =
      (step) =>
      async (...args) => {
        await scheduler.schedule(Promise.resolve());
        return step(...args);
      };
    const update = (_slot, change) => {
      const next = change(stored);
      stored = next ?? stored;
      return next;
    };
    const context = {
      state: { get: inTurn(() => stored), update: inTurn(update) },
      links: { members: inTurn(() => members.toSorted((a, b) => a.since - b.since)) },
    };
    const claims = ['a', 'b', 'c'].map(async (key, since) => {
      await inTurn(() => members.push({ key, since }))();
      return holderOf('group', (member) => member.key, context);
    });
    const holders = await scheduler.waitFor(Promise.all(claims));
    expect(holders).toEqual([stored, stored, stored]);
  });
  await fc.assert(property, { seed: 5, numRuns: 100 });
});

it('does not give a release or a role to an application that began to join first and finished last', async () => {
  const members = [];
  let stored: string | undefined;
  const claim = (name, since) => {
    const key = `shop/Application/${name}`;
    const context = {
      state: { get: () => stored, update: (_slot, change) => (stored = change(stored)) },
      links: { join: () => members.push({ key, since }), members: () => members.toSorted((a, b) => a.since - b.since) },
    };
    return otherOwner(context, 'group', { key, namespace: 'shop' });
  };
  expect([await claim('quick', 2), await claim('slow', 1)]).toEqual([undefined, 'shop/Application/quick']);
});
