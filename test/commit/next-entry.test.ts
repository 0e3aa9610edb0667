import { describe, expect, it } from 'vitest';
import { emptyLedgerEntry } from '#core/state';
import { HISTORY_LENGTH, nextEntry } from '../../functions/commit/mirror/steps/next-entry.ts';
import { makeStep, soleCredit } from '../../functions/commit/mirror/steps/step.ts';
import { OBJECT } from './model.ts';

const EMPTY = emptyLedgerEntry(OBJECT);
const document = { path: 'a.yaml', fingerprint: 'f' };
const creditOf = (user: string, startedAt: number) => soleCredit('audit', { auditId: user, user, startedAt });

function write(user: string, version: number) {
  const live = { uid: 'u', resourceVersion: String(version), hash: `h${version}` };
  return makeStep(EMPTY, { update: { live }, action: { type: 'write' }, credit: creditOf(user, version) });
}

describe("a ledger entry's next state", () => {
  it('keeps its document and history while the outcome is unknown', () => {
    const before = nextEntry(EMPTY, write('alice', 1), { document, commit: 'c1' });
    const { live, ...rest } = nextEntry({ ...before, refused: 'earlier' }, write('bob', 2));
    expect([live.resourceVersion, rest]).toEqual(['2', { ...before, live: undefined }]);
  });

  it('has one publication for the steps that share a commit, with the last state and all users', () => {
    const outcome = { document, commit: 'c1' };
    expect(nextEntry(nextEntry(EMPTY, write('alice', 1), outcome), write('bob', 2), outcome).history).toEqual([
      { commit: 'c1', uid: 'u', resourceVersion: '2', hash: 'h2', at: 2, users: ['alice', 'bob'] },
    ]);
  });

  it('records a removal without a version', () => {
    const step = makeStep(EMPTY, { action: { type: 'remove', uid: 'u' }, credit: creditOf('bob', 5) });
    const after = nextEntry({ ...EMPTY, document }, step, { document: undefined, commit: 'c2' });
    expect([after.document, after.history]).toEqual([undefined, [{ commit: 'c2', uid: 'u', at: 5, users: ['bob'] }]]);
  });

  it('adds a late user to the commit that holds the change, and not the empty one', () => {
    const before = nextEntry(EMPTY, write('alice', 1), { document, commit: 'c1' });
    const step = makeStep(EMPTY, { action: { type: 'credit', commit: 'c1' }, credit: creditOf('bob', 0) });
    expect(nextEntry(before, step, { document, commit: 'empty' }).history).toMatchObject([
      { commit: 'c1', users: ['alice', 'bob'] },
    ]);
  });

  it('remembers only the newest publications', () => {
    let entry = EMPTY;
    for (let version = 1; version <= HISTORY_LENGTH + 2; version++)
      entry = nextEntry(entry, write('alice', version), { document, commit: `c${version}` });
    expect([entry.history.length, entry.history[0].commit]).toEqual([HISTORY_LENGTH, 'c3']);
  });
});
