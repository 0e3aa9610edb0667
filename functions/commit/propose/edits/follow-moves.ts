import { groupBy } from '#core/data';
import type { FileTree } from '#core/git';
import { baseName } from '#core/paths';
import { blobsIn, type Trees } from './import-differences.ts';
import type { LiveEdit } from './pending.ts';

async function lacks(trees: readonly FileTree[], path: string): Promise<boolean> {
  for (const tree of trees) if (await tree.stat(path)) return false;
  return true;
}

/**
 * The edits of files that the base has moved, with their new paths. The merge of the base has carried each edit there
 * already, so the new path is one at which the branch differs from the base.
 */
export async function followMoves(trees: Trees, folder: string, edits: readonly LiveEdit[]): Promise<LiveEdit[]> {
  const changes = groupBy(
    edits.flatMap(({ files }) => files),
    ({ path }) => path,
  );
  const lost = new Map<string, string>();
  for (const [path, own] of changes) {
    const last = own.at(-1)?.after;
    if (own[0]?.before && last && (await lacks([trees.base, trees.branch], path))) lost.set(path, last);
  }
  if (lost.size === 0) return [];

  const base = await blobsIn(trees.base, folder);
  const candidates = [...(await blobsIn(trees.branch, folder))]
    .map(([path, oid]) => ({ path, oid: changes.get(path)?.[0]?.before ?? oid }))
    .filter(({ path, oid }) => base.has(path) && base.get(path) !== oid);
  const moves = new Map<string, string | undefined>();
  for (const [from, last] of lost) {
    const likely = [
      candidates.filter(({ oid }) => oid === last),
      candidates.filter(({ path }) => baseName(path) === baseName(from)),
      lost.size === 1 ? candidates : [],
    ];
    moves.set(from, likely.find((some) => some.length === 1)?.[0]?.path);
  }
  return edits
    .filter(({ files }) => files.some(({ path }) => moves.get(path)))
    .map((edit) => ({
      ...edit,
      files: edit.files.map((file) => ({ ...file, path: moves.get(file.path) ?? file.path })),
    }));
}
