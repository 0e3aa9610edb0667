import type { Act } from '../acts.ts';
import type { Move } from '../git-host.ts';
import type { Commit, History } from '../history.ts';
import type { Deliveries } from '../relay.ts';
import { GRACE_MS } from '../tenants.ts';
import type { Truth } from '../truth.ts';

/** All that the checks may look at. None of it comes from the product's code. */
export interface Case {
  acts: Act[];
  truth: Truth;
  deliveries: Deliveries;
  moves: Move[];
  history: History;
  /** Each distinct remark in a tenant's status, with when it was last seen. */
  remarks: { tenant: string; text: string; seenAt: number }[];
  /** Takes a violation, with the name of the check that found it. */
  report(check: string, what: string): void;
}

export const auditIdsOf = ({ trailers }: Commit) => trailers['Backflow-Audit-Id'] ?? [];
export const evidenceOf = ({ trailers }: Commit) => trailers['Backflow-Evidence']?.[0];
export const labelOf = (commit: Commit) =>
  `${commit.oid.slice(0, 8)} (${commit.author}, ${evidenceOf(commit)}: ${commit.subject.slice(0, 60)})`;

/** A commit has to escape an odd name, so names are compared by their letters. */
const letters = (name: string) => name.replace(/\\u\{\w+\}|[^A-Za-z]/g, '');

export const isAuthor = ({ author }: Commit, user: string) => letters(author) === letters(user);

/** Whether the user is its author or a co-author. */
export function names(commit: Commit, user: string) {
  const others = commit.trailers['Co-authored-by'] ?? [];
  return isAuthor(commit, user) || others.some((other) => letters(other.replace(/<[^<]*$/, '')) === letters(user));
}

export const acknowledgedAt = ({ deliveries }: Case, act: Act) =>
  deliveries.get(act.auditId)?.acknowledgedAt ?? Number.POSITIVE_INFINITY;

/** Whether the act's event was stored within the grace. */
export const isTimely = (facts: Case, act: Act) => acknowledgedAt(facts, act) - act.startedAt < GRACE_MS;
