import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Change } from '#core/state';
import { bodiless, Model } from './model.ts';

const SEEDED = { seed: 20261, numRuns: 400 };

const operation = fc.record({
  user: fc.constantFrom('alice', 'bob', 'carol'),
  kind: fc.constantFrom('write', 'write', 'write', 'delete', 'inventory'),
  value: fc.constantFrom('1', '2', '3'),
  /** One number for each copy that arrives: how many requests later. None loses it. */
  delays: fc.array(fc.nat(6), { maxLength: 2 }),
  bare: fc.boolean(),
});
type Operation = typeof operation extends fc.Arbitrary<infer T> ? T : never;

/** Makes the requests, delivering each event's copies as late as it says. */
function play(model: Model, operations: Operation[]) {
  const due = new Map<number, Change[]>();
  for (let turn = 0; turn < operations.length + 7; turn++) {
    const next = operations[turn];
    if (next) {
      const { user, kind, value, delays, bare } = next;
      const change =
        kind === 'inventory'
          ? model.finding()
          : kind === 'delete' && model.live
            ? model.delete(user)
            : model.write(user, value);
      for (const delay of delays)
        due.set(turn + delay, [bare ? bodiless(change) : change, ...(due.get(turn + delay) ?? [])]);
    }
    model.deliver(...(due.get(turn) ?? []));
  }
  model.settle();
}

const writtenVersions = ({ steps }: Model) =>
  steps.flatMap(({ action }) => (action?.type === 'write' ? Number(action.seen.live.resourceVersion) : []));

describe('any order, repetition or loss of events', () => {
  it('converges after one cycle, and never goes backwards', () => {
    fc.assert(
      fc.property(fc.array(operation, { maxLength: 14 }), (operations) => {
        const model = new Model();
        play(model, operations);
        model.deliver(model.finding());
        model.settle();
        if (model.live) expect(model.published?.data).toEqual(model.live.data);
        // Absence removes nothing by itself, but it must be on record for the prune policy.
        else expect(model.published === undefined || model.entry.missedSince !== undefined).toBe(true);
        const versions = writtenVersions(model);
        expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
      }),
      SEEDED,
    );
  });

  it('never gives a version with audit evidence to anyone but its writer', () => {
    fc.assert(
      fc.property(fc.array(operation, { maxLength: 14 }), (operations) => {
        const model = new Model();
        play(model, operations);
        for (const { action, credit } of model.steps) {
          if (action?.type !== 'write' || credit.evidence !== 'audit') continue;
          expect(credit.author?.user).toBe(model.writers.get(action.seen.live.resourceVersion));
        }
      }),
      SEEDED,
    );
  });

  it('needs no cycle when every event arrives in the end', () => {
    fc.assert(
      fc.property(fc.array(operation, { maxLength: 14 }), (operations) => {
        const model = new Model();
        play(
          model,
          operations
            .filter(({ kind }) => kind !== 'inventory')
            .map((one) => ({ ...one, delays: [one.delays[0] ?? 0, ...one.delays] })),
        );
        expect(model.published?.data).toEqual(model.live?.data);
      }),
      SEEDED,
    );
  });
});

describe('one object', () => {
  it('follows a restored cluster backwards, and ignores events from before the restore', () => {
    const model = new Model();
    model.deliver(model.write('alice', '1'));
    const backup = model.live;
    model.deliver(model.write('alice', '2'));
    const delayed = model.write('bob', '3');
    model.deliver(model.delete('carol'));
    model.restore(backup);
    model.deliver(model.finding());
    model.deliver(delayed);
    model.settle();
    expect(model.published?.data).toEqual({ alice: '1' });
  });

  it('keeps the author of an edit made after a restore', () => {
    const model = new Model();
    model.deliver(model.write('alice', '1'));
    const backup = model.live;
    model.deliver(model.write('alice', '2'), model.write('alice', '3'));
    model.restore(backup);
    model.deliver(model.write('bob', '1'));
    expect([model.log.at(-1), model.published?.data]).toEqual(['write bob read-back', { alice: '1', bob: '1' }]);
  });

  it('does not let a snapshot from before a delete bring the object back', () => {
    const model = new Model();
    model.deliver(model.write('alice', '1'));
    const snapshot = model.finding();
    model.deliver(model.delete('bob'));
    model.deliver(snapshot);
    expect(model.log).toEqual(['write alice audit', 'remove bob audit']);
  });

  it("names no author for an empty patch whose body shows someone else's lost edit", () => {
    const model = new Model();
    model.deliver(model.write('alice', '1'));
    model.write('bob', '2', 'shared');
    model.deliver(model.write('carol', '2', 'shared'));
    model.settle();
    expect(model.log).toEqual(['write alice audit', 'write unknown partial']);
  });

  it('names no author for an empty patch that follows a lost edit made in the same second as the one before', () => {
    const model = new Model();
    model.deliver(model.write('bob', '1', 'shared'));
    model.now -= 3000;
    model.write('bob', '2', 'shared');
    model.deliver(model.write('carol', '2', 'shared'));
    model.settle();
    expect(model.log).toEqual(['write bob audit', 'write unknown partial']);
  });

  it('names no author for an empty patch that follows a lost scale, which leaves no time', () => {
    const model = new Model();
    model.deliver(model.write('alice', '1'));
    model.deliver(model.write('bob', '2', 'shared'));
    model.now += 2000;
    model.deliver(model.finding());
    const { managedFields, ...metadata } = model.live.metadata;
    const scaled = [...managedFields, { manager: 'bob', operation: 'Update', subresource: 'scale' }];
    model.live = {
      ...model.live,
      metadata: { ...metadata, resourceVersion: '200', managedFields: scaled },
      spec: { replicas: 3 },
    };
    model.deliver(model.write('carol', '2', 'shared'));
    model.settle();
    expect(model.log.slice(2)).toEqual(['write unknown partial']);
  });

  it('credits an edit late if an empty patch that began before it has brought its version in the same round', () => {
    const model = new Model();
    model.deliver(model.write('alice', '1'));
    const [edit, empty] = [model.write('bob', '2', 'shared'), model.write('carol', '2', 'shared')];
    model.deliver({ ...empty, request: { ...empty.request, startedAt: edit.request.startedAt - 1 } }, edit);
    model.settle();
    expect(model.log).toEqual(['write alice audit', 'write unknown partial', 'credit bob late']);
  });

  it('credits an edit late that an inventory committed, but not an empty patch made after it', () => {
    const model = new Model();
    model.deliver(model.write('alice', '1'));
    const [edit, empty] = [model.write('bob', '2', 'shared'), model.write('carol', '2', 'shared')];
    model.deliver(model.finding());
    model.deliver(empty);
    model.deliver(edit);
    model.deliver(model.write('alice', '2', 'shared'));
    expect(model.log).toEqual(['write alice audit', 'write unknown inventory', 'credit bob late']);
  });

  it('leaves an object of another applier out of a claimed folder', () => {
    const logs = ['app', 'other'].map((owner) => {
      const applier = { kind: 'Flux' as const, namespace: 'shop', name: 'app' };
      const model = new Model(
        { applierClaimRef: { kind: 'FluxClaim', name: 'x' } },
        { claim: 'x', applier, transforms: [] },
      );
      const change = model.write('alice', '1');
      Object.assign(model.live?.metadata ?? {}, { labels: { 'kustomize.toolkit.fluxcd.io/name': owner } });
      model.deliver(change);
      return model.log;
    });
    expect(logs).toEqual([['write alice audit'], []]);
  });

  it('keeps a delete that the policy forbids, and notes the absence', () => {
    const model = new Model({ prune: { mode: 'Never' } });
    model.deliver(model.write('alice', '1'), model.delete('bob'));
    expect([model.log, model.entry.missedSince]).toEqual([['write alice audit'], model.now]);
  });
});
