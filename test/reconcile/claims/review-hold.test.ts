import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '#core/data';
import type { Hold } from '../../../functions/reconcile/claims/applier/hold.ts';
import { begin, noteDelay } from '../../../functions/reconcile/claims/applying/operation.ts';
import { judgeReview } from '../../../functions/reconcile/claims/applying/review-hold.ts';

const held: Hold = { applierUid: 'uid', token: 'hold', previous: null, wasOff: false, switch: 'written' };
const started = () => begin(held, ['Push'], { now: 0, token: 'first' });
const target = (count: number, tip = 'tip') => ({
  destination: { branch: { spec: { base: 'main' } } },
  progress: { underReview: { tip: 'tip', count } },
  branchProgress: { tip },
});
const judge = (hold: Hold, now: number, terms = {}) =>
  judgeReview(hold, { now, token: `token-${now}`, targets: [target(1)], reviewHold: HOUR, ...terms });
const waiting = () => judge(started(), SECOND).hold;
const barrierOf = ({ hold }: { hold: Hold }) => hold.operation.step.barrier;

describe('an apply that would undo an edit under review', () => {
  it('rests, and is not late, while nothing changes', () => {
    expect(judge(waiting(), 30 * MINUTE)).toEqual({ type: 'waits', hold: waiting() });
    expect(noteDelay(waiting(), 30 * MINUTE).operation.unresolved).toBeUndefined();
  });

  it('goes ahead after the hold, with a new inventory and its clock started anew', () => {
    const looking = judge(waiting(), 2 * HOUR);
    expect([looking.type, barrierOf(looking)]).toEqual(['waits', `token-${2 * HOUR}`]);
    expect(noteDelay(looking.hold, 2 * HOUR + 6 * MINUTE).operation.unresolved).toBe(true);
    const going = judge(looking.hold, 2 * HOUR + SECOND);
    expect(going).toMatchObject({ type: 'goes', overrides: [target(1)] });
    expect(noteDelay(going.hold, 2 * HOUR + MINUTE).operation.unresolved).toBeUndefined();
  });

  it('looks again when the branch moves, ever less often, and goes once the edit is safe', () => {
    const moved = { targets: [target(1, 'newer')] };
    const again = judge(judge(waiting(), 2 * SECOND, moved).hold, 3 * SECOND).hold;
    expect(barrierOf(judge(again, 4 * SECOND, moved))).toBe('token-2000');
    expect(barrierOf(judge(again, 4 * SECOND, { requested: true }))).toBe('token-4000');
    const looking = judge(again, MINUTE, moved);
    expect(judge(looking.hold, MINUTE, { targets: [target(0)] })).toMatchObject({ type: 'goes', overrides: [] });
  });

  it('does not wait with a hold of zero, and is given up if it would only catch up', () => {
    expect(judge(started(), SECOND, { reviewHold: 0 }).type).toBe('goes');
    expect(judge(started(), SECOND, { reviewHold: 0, isDispensable: true })).toEqual({ type: 'waits', hold: held });
  });
});
