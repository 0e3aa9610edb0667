import { DEPTH_GROWTH, FIRST_DEPTH, fetchHistory } from './fetch-commits.ts';
import { treeAndParents } from './objects/commit.ts';
import type { GitObject } from './objects/git-object.ts';
import type { UploadPack } from './protocol/upload-pack.ts';

export interface AncestryQuestion {
  readonly tip: string;
  readonly commit: string;
  /** An ancestor of `commit`, below which there is no need to look. */
  readonly base: string | undefined;
}

/**
 * Walks back from the tip through the commits that `get` has. The result is `unknown` if the walk meets a missing commit.
 * With `shallow`, only the parents of those commits count as missing: the host left out the others as known.
 */
export function searchAncestry(
  { tip, commit, base }: AncestryQuestion,
  get: (oid: string) => GitObject | undefined,
  shallow?: ReadonlySet<string>,
): 'found' | 'absent' | 'unknown' {
  const childOf = new Map<string, string | undefined>([[tip, undefined]]);
  let complete = true;
  for (const [oid, child] of childOf) {
    if (oid === commit) return 'found';
    if (oid === base) continue;
    const object = get(oid);
    if (!object && (!shallow || (child && shallow.has(child)))) complete = false;
    for (const parent of object ? treeAndParents(object).parents : [])
      if (!childOf.has(parent)) childOf.set(parent, oid);
  }
  return complete ? 'absent' : 'unknown';
}

/**
 * Deepens until the answer is certain. The host leaves out what `commit` and `base` lead to, so a merged side branch
 * or a rewritten history is followed only to where it forked.
 */
export async function fetchAncestry(host: UploadPack, question: AncestryQuestion): Promise<boolean> {
  const known = question.base ? [question.commit, question.base] : [question.commit];
  for (let depth = FIRST_DEPTH; ; depth *= DEPTH_GROWTH) {
    host.session.deadline.remaining();
    const { get, shallow } = await fetchHistory(host, question.tip, depth, known);
    const answer = searchAncestry(question, get, shallow);
    if (answer !== 'unknown') return answer === 'found';
    // A commit that the host has dropped stops nothing, so the history would be read to its root.
    if (depth === FIRST_DEPTH && (await host.lacks(question.commit, question.tip))) return false;
  }
}
