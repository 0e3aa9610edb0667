import { describe, expect, it } from 'vitest';
import { inertMessage } from '#core/hosts';
import { parseCommit } from '#core/mirror';
import { describeProposal, type ProposalKind } from '../../../functions/commit/propose/describe-proposal.ts';

const MESSAGE = `Update Deployment shop/resolver: web-1

- Update Deployment shop/web: spec.template.spec.containers[web].image

Backflow-Evidence: read-back
Backflow-User: ann@example.com
Backflow-Client: kubectl-edit
Backflow-Audit-Id: 4f1c
Co-authored-by: bo <bo@example.com>`;

const commit = (name: string, message = MESSAGE, objects = ['Deployment shop/web']) => ({
  author: { name, email: 'ann@example.com', time: Date.UTC(2026, 2, 4, 5, 6, 7) },
  message,
  objects,
});
const facts = { target: 'ops/live', cluster: 'ops/prod', kind: 'person' } as const;

const ATTACKS = [
  '@everyone',
  'cc (@acme/sre), é@bo',
  'Fixes #12',
  'closes acme/live#12 and !3',
  'resolves https://git.example.com/acme/live/-/issues/12',
  'FIXES gh-12',
  'Closes issue OPS-12',
  'Fixes [issue:12]',
  'Draft: x',
  '[WIP] x',
  'fixup! x',
];
const ACTIVE = /(^|[^a-z])@\w|[#!]\d|issues\/\d|gh-\d|OPS-\d|\[issue:|^(draft:|\[wip|fixup!)/i;

describe("a proposal's text", () => {
  it('says who changed what, where and when, with the evidence', () => {
    const { title, body } = describeProposal({ ...facts, commits: [{ ...commit('ann@example.com'), oid: 'abc1234' }] });
    expect(title).toBe('Live edit by ann@example.com: Deployment shop/web in ops/prod');
    expect(body.split('\n').slice(0, -2)).toEqual([
      'Changed by `ann@example.com` in the cluster `ops/prod` (target `ops/live`).',
      '',
      '- 2026-03-04T05:06:07Z, `ann@example.com`: `Update Deployment shop/resolver: web-1`',
      '  - `Update Deployment shop/web: spec.template.spec.containers[web].image`',
      '  - Request: user `ann@example.com`, with `bo <bo@example.com>`, client `kubectl-edit` (self-reported)',
      '  - Evidence: `read-back`, the audit event had no body, so the object was read from the cluster',
      '  - Audit id: `4f1c`',
      "  - In Backflow's history: abc1234",
    ]);
  });

  it.each([
    ['snapshot', 'Snapshot of 2 objects in ops/prod'],
    ['inventory', 'Unattributed changes to 2 objects in ops/prod'],
    ['automation', 'Automated change by ann, bo and 1 more: 2 objects in ops/prod'],
    ['shared', 'Live edit by ann, bo and 1 more: 2 objects in ops/prod'],
  ] as [ProposalKind, string][])('has a title for the kind %s', (kind, title) => {
    const commits = [commit('ann'), commit('bo'), commit('cy', 'By template', ['ConfigMap shop/a'])];
    expect(describeProposal({ ...facts, kind, commits })).toEqual({
      title,
      body: expect.stringContaining('Objects: `ConfigMap shop/a`'),
    });
  });

  it.each([
    ...ATTACKS,
    'x\n/merge\r/close\u2028/approve',
    '` [here](https://evil.invalid) <img src=x> www.evil.invalid `',
    '[skip ci]',
  ])('does nothing for %j, wherever that is', (text) => {
    const message = `${text}\n\n${text}\n\nBackflow-User: ${text.split(/\s/).join(' ')}`;
    const { title, body } = describeProposal({
      target: text,
      cluster: text,
      kind: 'person',
      commits: [commit(text, message, [text])],
    });
    expect(title).toMatch(/^Live edit by [^\n[<`]*$/);
    expect(title).not.toMatch(/:\/\/|www\./);
    for (const part of [title, body]) expect(part).not.toMatch(ACTIVE);
    expect(body.replace(/`[^`\n]+`/g, '')).not.toMatch(/[`[<]|evil|^\s*\//m);
  });

  it("stays within the hosts' limits, and keeps the newest commits", () => {
    const long = '😀'.repeat(2000);
    const commits = Array.from({ length: 300 }, (_, index) =>
      commit(`${index}${long}`, `${long}\n\n${`${long}\n`.repeat(25)}`, [long]),
    );
    const { title, body } = describeProposal({ ...facts, cluster: long, commits });
    expect(Buffer.byteLength(`Draft: ${title}`)).toBeLessThanOrEqual(255);
    expect(Buffer.byteLength(body)).toBeLessThanOrEqual(65_536);
    expect(body).toMatch(/- 29\d earlier commits.*`299/s);
  });
});

describe('a replayed message', () => {
  it.each([MESSAGE, 'Set web to example.com/web@sha256:12ab\n\nIt fixes web-1! See C# notes\n'])(
    'stays as it is if ordinary',
    (text) => {
      expect(inertMessage(text)).toBe(text);
    },
  );

  it.each(ATTACKS)('loses the force of %j, and keeps its trailers', (text) => {
    const message = inertMessage(
      `${text}\n\nBackflow-Evidence: audit\nBackflow-User: x ${text}\nBackflow-Target: ops/live`,
    );
    expect(message).not.toMatch(ACTIVE);
    const { credit, target, subject } = parseCommit({ ...commit('ann', message), oid: '', parents: [] });
    expect([subject.normalize('NFKC'), credit.evidence, target]).toEqual([text, 'audit', 'ops/live']);
  });
});
