import type { HistoryCommit, Repository } from '#core/git';
import { type ParsedCommit, parseCommit } from './parse-commit.ts';

// A base comes to hold copies of the branch's own changes, under another name if they were squashed. So history is read
// along the branch, and a commit of the base counts only for what its merge brought that the branch did not have.

/** The parents that belong to the branch's own history. */
export function ownParents(commit: HistoryCommit): readonly string[] {
  return parseCommit(commit).mergedFrom ? commit.parents.slice(0, 1) : commit.parents;
}

/** The commits of the base that a commit merged, newest first. None unless it is one of Backflow's merges. */
export async function mergedCommits(repository: Repository, commit: ParsedCommit): Promise<ParsedCommit[]> {
  const [, merged] = commit.parents;
  if (!merged || !commit.mergedFrom) return [];
  return (await repository.divergence(merged, commit.mergedFrom)).commits.map(parseCommit);
}

/** The files below a folder that a commit changed. A base's merge counts against the branch, any other against all. */
export async function changedPaths(repository: Repository, folder: string, commit: ParsedCommit): Promise<string[]> {
  const filesAt = async (oid: string | undefined): Promise<Map<string, string>> =>
    new Map((await (await repository.checkout(oid)).list(folder)).map((file) => [file.path, file.oid]));
  const own = await filesAt(commit.oid);
  const parents: Map<string, string>[] = [];
  for (const oid of [commit.parents[0], ...(commit.mergedFrom ? [] : commit.parents.slice(1))])
    parents.push(await filesAt(oid));
  const paths = new Set([own, ...parents].flatMap((files) => [...files.keys()]));
  return [...paths].filter((path) => parents.every((files) => files.get(path) !== own.get(path)));
}
