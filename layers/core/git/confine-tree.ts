import { Problem } from '#core/data';
import type { FileTree } from './file-tree.ts';

/** A tree that refuses any edit of a path that `mayWrite` does not allow, whatever asks for it. */
export function confineTree(tree: FileTree, mayWrite: (path: string) => boolean): FileTree {
  const checked = (path: string): string => {
    if (mayWrite(path)) return path;
    throw new Problem('PathBlocked', `${path} is outside the paths that this record may write`);
  };
  return {
    list: (directory) => tree.list(directory),
    stat: (path) => tree.stat(path),
    directoryId: (directory) => tree.directoryId(directory),
    read: (files) => tree.read(files),
    write: async (path, content) => tree.write(checked(path), content),
    remove: async (path) => tree.remove(checked(path)),
  };
}
