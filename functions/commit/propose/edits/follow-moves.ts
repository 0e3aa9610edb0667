import { groupBy } from '#core/data';
import { addedObjects, editsOfAbsent } from '#core/manifest/merge';
import type { FileChange } from '#core/state';
import { blobsIn, type Trees } from './import-differences.ts';
import type { LiveEdit } from './pending.ts';
import { filesAt } from './replay.ts';

/** The objects that a change makes, edits or removes, and that the base does not have in that file. */
async function absentFrom({ base }: Trees, { path, before, after }: FileChange): Promise<string[]> {
  const oids = [before, after, (await base.stat(path))?.oid];
  const contents = await base.read(filesAt(path, oids));
  const [ancestor, ours, theirs] = oids.map((oid) => contents.get(oid ?? ''));
  return editsOfAbsent(path, { ancestor, ours, theirs }).map(({ key }) => key);
}

/** By object, the base's files that hold it and differ on the branch, where the merge of the base has taken its edits. */
async function homesIn({ base, branch }: Trees, folder: string): Promise<Map<string, string[]>> {
  const onBranch = await blobsIn(branch, folder);
  const differing = (await base.list(folder)).filter(({ path, oid }) => onBranch.get(path) !== oid);
  const homes = new Map<string, string[]>();
  for await (const [{ path }, content] of base.readEach(differing))
    for (const key of addedObjects(path, undefined, content)) homes.set(key, [...(homes.get(key) ?? []), path]);
  return homes;
}

/** The edits of objects that the base has moved to another file, with the new paths. */
export async function followMoves(trees: Trees, folder: string, edits: readonly LiveEdit[]): Promise<LiveEdit[]> {
  const moves = new Map<FileChange, string>();
  let homes: Map<string, string[]> | undefined;
  const all = edits.flatMap(({ files }) => files);
  for (const [path, changes] of groupBy(all, (change) => change.path)) {
    const [onBase, onBranch] = [await trees.base.stat(path), await trees.branch.stat(path)];
    if (onBase?.oid === changes[0]?.before && onBranch?.oid === changes.at(-1)?.after) continue;
    for (const change of changes) {
      const keys = await absentFrom(trees, change);
      if (keys.length > 0) homes ??= await homesIn(trees, folder);
      const [home, ...others] = new Set(keys.flatMap((key) => homes?.get(key) ?? path));
      if (home && home !== path && others.length === 0) moves.set(change, home);
    }
  }
  return edits
    .filter(({ files }) => files.some((change) => moves.has(change)))
    .map((edit) => ({
      ...edit,
      // The base lists its own file.
      listings: [],
      files: edit.files.map((change) => ({ ...change, path: moves.get(change) ?? change.path })),
    }));
}
