import { digest, Problem } from '#core/data';
import { isWithin, parentOf } from '#core/paths';
import type { FileTree, TreeFile } from './file-tree.ts';
import { hashObject } from './objects/git-object.ts';

/** The id that Git gives a file with this content. */
export function blobId(content: Buffer): string {
  return hashObject('blob', content);
}

/** A tree whose edits stay in memory. Every other path is read from `tree`, as that then is. */
export function overlayTree(tree: FileTree): FileTree {
  const edits = new Map<string, TreeFile | undefined>();
  const blobs = new Map<string, Buffer>();
  const editsBelow = (directory: string): [string, TreeFile | undefined][] =>
    [...edits].filter(([path]) => path !== directory && isWithin(directory, path));
  const stat = async (path: string): Promise<TreeFile | undefined> =>
    edits.has(path) ? edits.get(path) : tree.stat(path);

  async function* readEach(files: readonly TreeFile[]): AsyncGenerator<[TreeFile, Buffer]> {
    const own = files.map(({ oid }) => blobs.get(oid));
    const others = tree.readEach(files.filter((_, index) => !own[index]))[Symbol.asyncIterator]();
    for (const [index, file] of files.entries()) {
      const content = own[index];
      if (content) yield [file, content];
      else if (file.type !== 'submodule') yield (await others.next()).value;
    }
  }

  async function isBlocked(path: string): Promise<boolean> {
    const existing = await stat(path);
    if (existing) return existing.type !== 'file';
    for (let above = parentOf(path); above; above = parentOf(above)) if (await stat(above)) return true;
    return (await tree.directoryId(path)) !== undefined;
  }

  return {
    stat,
    readEach,
    async list(directory) {
      const kept = (await tree.list(directory)).filter(({ path }) => !edits.has(path));
      const written = editsBelow(directory).flatMap(([, file]) => file ?? []);
      return [...kept, ...written].sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    async directoryId(directory) {
      const id = await tree.directoryId(directory);
      const edited = editsBelow(directory);
      return edited.length > 0 ? digest([id, edited]) : id;
    },
    async read(files) {
      const contents = new Map<string, Buffer>();
      for await (const [{ oid }, content] of readEach(files)) contents.set(oid, content);
      return contents;
    },
    async write(path, content) {
      if (await isBlocked(path))
        throw new Problem('PathBlocked', `${path} cannot be written: something else is in its way`);
      const file: TreeFile = { path, oid: blobId(content), type: 'file' };
      blobs.set(file.oid, content);
      edits.set(path, file);
      return file;
    },
    async remove(path) {
      if ((await stat(path))?.type === 'file') edits.set(path, undefined);
    },
  };
}
