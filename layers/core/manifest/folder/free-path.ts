import { digest } from '#core/data';
import type { Key } from '#core/manifest/kustomize';
import type { FolderEdit } from './folder-edit.ts';
import { FileProblem } from './refusal.ts';
import type { SourceFile } from './source-file.ts';

const MAX_ATTEMPTS = 5;

/**
 * Where a new document goes: `relative` below `directory` if that is free or `accepts` the file there, and otherwise
 * the same with a hash of the key. Refuses if the path is ignored, or holds a symlink or an unparsable file.
 */
export async function freePath(
  edit: FolderEdit,
  { directory, relative, key }: { directory: string; relative: string; key: Key },
  accepts: (file: SourceFile) => boolean = () => false,
): Promise<{ path: string; existing: SourceFile | undefined }> {
  const { pathCases, files } = edit.catalog;
  const first = await pathCases.matchCase(files.tree, directory, relative);
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const suffix = attempt > 0 && digest([key.group, key.kind, key.namespace, key.name, attempt]).slice(0, 8);
    const path = suffix ? first.replace(/(\.sops)?\.\w+$/, `~${suffix}$&`) : first;
    edit.checkWritable(path);
    const type = (await files.tree.stat(path))?.type;
    if (type && type !== 'file') {
      const message = `a ${type} is in the way and is never followed; remove it, or set another placement`;
      throw new FileProblem('PathBlocked', { path, message });
    }
    const existing = type || edit.changes.has(path) ? await edit.get(path) : undefined;
    if (existing ? accepts(existing) : !(await pathCases.existsInOtherCase(files.tree, path)))
      return { path, existing };
  }
  throw new FileProblem('PathBlocked', { path: first, message: 'other files are in the way; set another placement' });
}
