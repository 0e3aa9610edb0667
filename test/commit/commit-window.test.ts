import { describe, expect, it } from 'vitest';
import type { JournaledChange } from '#core/state';
import { openBursts } from '../../functions/commit/mirror/steps/commit-window.ts';
import { OBJECT } from './model.ts';

function edit(user: string, name: string, second: number): JournaledChange {
  const at = second * 1000;
  const request = { auditId: `${user}${second}`, verb: 'patch' as const, user, startedAt: at, endedAt: at };
  return { change: { op: 'write', object: { ...OBJECT, name }, request }, receivedAt: at };
}

describe('the commit window', () => {
  it('holds an author who is still busy, and no one else', () => {
    const [quiet, ...busy] = [edit('alice', 'a', 1), edit('bob', 'b', 2), edit('bob', 'b', 4)];
    expect(openBursts([quiet as JournaledChange, ...busy], 2000, 5000)).toEqual({ held: new Set(busy), until: 6000 });
  });

  it('ends a burst that never pauses in time to publish it within 30 seconds', () => {
    const burst = Array.from({ length: 28 }, (_, second) => edit('bob', 'b', second + 1));
    expect(openBursts(burst, 2000, 28_500).until).toBe(29_000);
    expect(openBursts(burst, 2000, 29_000).held.size).toBe(0);
  });

  it("ends a burst rather than let someone's later edit of the same object overtake it", () => {
    const items = [edit('bob', 'a', 1), edit('alice', 'a', 2), edit('bob', 'b', 4)];
    expect(openBursts(items, 2000, 5000).held.size).toBe(0);
  });
});
