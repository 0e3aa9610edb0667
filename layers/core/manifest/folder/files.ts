import { LRUCache } from 'lru-cache';
import type { FileTree, TreeFile } from '#core/git';
import { SourceFile } from './source-file.ts';

/** Parsed files take some tens of times their size, so few are kept. */
const CACHED_BYTES = 8 * 1024 * 1024;

/** New contents by path; `undefined` removes a file. */
export type Changes = ReadonlyMap<string, SourceFile | undefined>;

/** The regular files of a tree, with the recently used ones kept parsed. */
export class Files {
  readonly tree: FileTree;
  readonly #cache = new LRUCache<string, { oid: string; file: SourceFile }>({
    maxSize: CACHED_BYTES,
    sizeCalculation: ({ file }) => file.content.length + 1024,
  });

  constructor(tree: FileTree) {
    this.tree = tree;
  }

  /** Those of the paths that are regular files, read in one round trip, as they will be after `pending`. */
  async getAll(paths: Iterable<string>, pending?: Changes): Promise<Map<string, SourceFile>> {
    const files = new Map<string, SourceFile>();
    const missing: TreeFile[] = [];
    for (const path of new Set(paths)) {
      const changed = pending?.get(path);
      if (changed) files.set(path, changed);
      if (pending?.has(path)) continue;
      const entry = await this.tree.stat(path);
      if (entry?.type !== 'file') continue;
      const cached = this.#cache.get(path);
      if (cached?.oid === entry.oid) files.set(path, cached.file);
      else missing.push(entry);
    }
    for (const [{ path, oid }, file] of await this.read(missing)) {
      files.set(path, file);
      this.#cache.set(path, { oid, file });
    }
    return files;
  }

  /** Reads without using or filling the cache. */
  async read(entries: readonly TreeFile[]): Promise<[TreeFile, SourceFile][]> {
    if (entries.length === 0) return [];
    const contents = await this.tree.read(entries);
    return entries.map((entry) => {
      const content = contents.get(entry.oid);
      if (!content) throw new Error(`the tree gave no content for ${entry.path}`);
      return [entry, new SourceFile(entry.path, content)];
    });
  }

  /** Makes all of the changes or none. Removals come last, since putting a file back would lose its mode. */
  async apply(changes: Changes): Promise<void> {
    const originals = changes.size > 1 ? await this.getAll(changes.keys()) : new Map<string, SourceFile>();
    const entries = [...changes];
    const done: string[] = [];
    try {
      for (const [path, file] of [...entries.filter(([, file]) => file), ...entries.filter(([, file]) => !file)]) {
        await this.#put(path, file);
        done.unshift(path);
      }
    } catch (error) {
      for (const path of done) await this.#put(path, originals.get(path));
      throw error;
    }
  }

  async #put(path: string, file: SourceFile | undefined): Promise<void> {
    if (file) this.#cache.set(path, { oid: (await this.tree.write(path, file.content)).oid, file });
    else if (await this.tree.stat(path)) await this.tree.remove(path);
  }
}
