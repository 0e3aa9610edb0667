import { KUSTOMIZATION_FILES } from '#core/manifest/kustomize';
import { joinPath, parentOf } from '#core/paths';
import type { FileChange } from '#core/state';
import type { Trees } from './import-differences.ts';
import type { LiveEdit } from './pending.ts';

/** The kustomizations above a file in which the branch differs from the base. */
async function listingsAbove({ base, branch }: Trees, file: string): Promise<FileChange[]> {
  const directory = parentOf(file);
  const found = directory === '' ? [] : await listingsAbove({ base, branch }, directory);
  for (const path of KUSTOMIZATION_FILES.map((name) => joinPath(directory, name))) {
    const [before, after] = [(await base.stat(path))?.oid, (await branch.stat(path))?.oid];
    if (before && after && before !== after) found.push({ path, before, after });
  }
  return found;
}

/** The edits of files that the base has since removed, which now have to list those again as the branch does. */
export async function relist(trees: Trees, edits: readonly LiveEdit[]): Promise<LiveEdit[]> {
  const seen = new Set<string>();
  const changed: LiveEdit[] = [];
  for (const edit of edits) {
    const listings: FileChange[] = [];
    for (const { path, before, after } of edit.files) {
      const isRevived = !seen.has(path) && before && after && !(await trees.base.stat(path));
      seen.add(path);
      if (isRevived) listings.push(...(await listingsAbove(trees, path)));
    }
    if (listings.length > 0 && edit.listings.length === 0) changed.push({ ...edit, listings });
  }
  return changed;
}
