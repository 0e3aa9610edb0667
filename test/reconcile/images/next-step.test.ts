import { describe, expect, it } from 'vitest';
import { nextStep, type Situation } from '../../../functions/reconcile/images/next-step.ts';

const run = { id: 'job', basis: 'inputs', at: 1000 };
const settled: Situation = {
  now: 2000,
  interval: 600_000,
  basis: 'inputs',
  tip: 'a',
  pushesElsewhere: false,
  request: undefined,
  asked: { branch: 'main', id: 'job', basis: 'inputs', request: 'first' },
  journaled: false,
  runs: { run, tip: 'a' },
};
const failing = (reason: string) => ({
  runs: { tip: 'a', run: { ...run, failure: { reason, message: '', at: 1000, count: 2, retryAt: 3000 } } },
});
const [ask, wait] = [{ type: 'ask' }, { type: 'wait' }];
const rest = (until: number) => ({ type: 'rest', until });

describe('an automation', () => {
  it.each<[string, Partial<Situation>, object]>([
    ['rests when nothing changed, even on request', { request: 'second' }, rest(602_000)],
    ['runs at first', { asked: undefined, runs: {} }, ask],
    ['runs when a policy or the spec changed', { basis: 'other' }, ask],
    ['runs when the branch moved', { tip: 'b' }, ask],
    ['waits for a run that is in the journal', { runs: {}, journaled: true }, wait],
    ['asks again for a run that ended without a result', { runs: {} }, ask],
    ['with a side branch rests until its interval', { pushesElsewhere: true, request: 'first' }, rest(601_000)],
    ['with a side branch runs at its interval', { pushesElsewhere: true, now: 601_000 }, ask],
    ['with a side branch runs on request', { pushesElsewhere: true, request: 'second' }, ask],
    ['backs off from an outage', failing('Unreachable'), rest(3000)],
    ['runs again after the backoff', { ...failing('Unreachable'), now: 3000 }, ask],
    ['retries a refusal every five minutes', failing('BranchProtected'), rest(301_000)],
    ['retries a refusal on request', { ...failing('BranchProtected'), request: 'second' }, ask],
  ])('%s', (_name, change, expected) => {
    expect(nextStep({ ...settled, ...change })).toEqual(expected);
  });
});
