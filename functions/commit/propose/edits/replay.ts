import { posix } from 'node:path';
import { LRUCache } from 'lru-cache';
import { groupBy, isJsonObject, itemsAt, mergeOrders } from '#core/data';
import { blobId, type FileTree, type TreeFile } from '#core/git';
import { meaningOf, mergeFile } from '#core/manifest/merge';
import { readManifestFile } from '#core/manifest/yaml';
import { isWithin, parentOf } from '#core/paths';
import type { FileChange } from '#core/state';
import type { Correction, LiveEdit } from './pending.ts';

// Each new edit of an object has all its earlier ones looked at again.
const meanings = /* @__PURE__ */ new LRUCache<string, string>({ max: 10_000 });

/** Versions of one file, for reading. */
export function filesAt(path: string, oids: readonly (string | undefined)[]): TreeFile[] {
  return oids.flatMap((oid): TreeFile[] => (oid ? [{ path, oid, type: 'file' }] : []));
}

/** Applies edits to a tree's files in memory, by field. It reads a file only if someone else has changed it too. */
export class Replay {
  readonly #tree: FileTree;
  /** The blob that each edited path has now. */
  readonly #oids = new Map<string, string | undefined>();
  /** The blobs that were made here. */
  readonly #blobs = new Map<string, Buffer>();

  constructor(tree: FileTree) {
    this.#tree = tree;
  }

  /** Another on the same tree, with no edits. */
  fresh(): Replay {
    return new Replay(this.#tree);
  }

  /** Reads the edits' files in a few requests, where one by one each would take its own. */
  async prefetch(edits: readonly LiveEdit[]): Promise<void> {
    const files = edits
      .flatMap((edit) => [...edit.files, ...edit.listings])
      .flatMap(({ path, before, after }) => filesAt(path, [before, after]))
      .filter(({ path, oid }) => !meanings.has(oid + path));
    for await (const [{ path, oid }, content] of this.#tree.readEach(files))
      if (!meanings.has(oid + path)) meanings.set(oid + path, meaningOf(path, content));
  }

  async meaning(path: string, oid: string | undefined): Promise<string> {
    if (oid === undefined) return '';
    const meaning = meanings.get(oid + path) ?? meaningOf(path, (await this.#read(path, [oid]))[0]);
    meanings.set(oid + path, meaning);
    return meaning;
  }

  /** What takes the edits back in the fields where the blob `wanted` agrees with the tree, if they changed any such. */
  async correctionTo(path: string, wanted: string | undefined): Promise<Correction | undefined> {
    const both = await this.#merge(path, [(await this.#tree.stat(path))?.oid, await this.oidOf(path), wanted]);
    if ((await this.meaning(path, both)) === (await this.meaning(path, wanted))) return undefined;
    const [before, after] = await this.#read(path, [both, wanted]);
    return { path, before, after };
  }

  async oidOf(path: string): Promise<string | undefined> {
    return this.#oids.has(path) ? this.#oids.get(path) : (await this.#tree.stat(path))?.oid;
  }

  /** Where the file has another value for a changed field, the change's wins. */
  async apply({ path, before, after }: FileChange): Promise<void> {
    const present = await this.oidOf(path);
    this.#oids.set(
      path,
      present === before || present === after ? after : await this.#merge(path, [before, present, after]),
    );
  }

  /** Applies the edits of one commit, and lists their new files in the kustomizations that the commit listed them in. */
  async applyCommit(edits: readonly LiveEdit[]): Promise<void> {
    const files = edits.flatMap((edit) => edit.files);
    for (const change of files) await this.apply(change);
    for (const { path, before, after } of new Set(edits.flatMap((edit) => edit.corrections ?? []))) {
      // While an edit has the file deleted, there is no field to correct.
      if (!before || (await this.oidOf(path)))
        await this.apply({ path, before: before && this.#keep(before), after: after && this.#keep(after) });
    }
    const listings = edits.flatMap((edit) => edit.listings);
    const paths = new Set([...files, ...listings].map(({ path }) => path));
    for (const [listing] of groupBy(listings, ({ path }) => path).values())
      if (listing) await this.apply({ ...listing, after: await this.#listingOnly(listing, paths) });
  }

  /** Writes the edited files, or those with these paths, to a tree. */
  async writeTo(tree: FileTree, paths: Iterable<string> = this.#oids.keys()): Promise<void> {
    const stored: TreeFile[] = [];
    const written: [string, Buffer][] = [];
    for (const path of paths) {
      const oid = await this.oidOf(path);
      if (oid === (await tree.stat(path))?.oid) continue;
      const content = oid && this.#blobs.get(oid);
      if (!oid) await tree.remove(path);
      else if (content) written.push([path, content]);
      else stored.push({ path, oid, type: 'file' });
    }
    for (const [path, content] of written) await tree.write(path, content);
    for await (const [{ path }, content] of this.#tree.readEach(stored)) await tree.write(path, content);
  }

  /** Whether `later` takes back just what `earlier` did to a file. */
  async undoes(later: FileChange, earlier: FileChange): Promise<boolean> {
    const { path } = later;
    const undone = await this.#merge(path, [earlier.after, later.before, earlier.before]);
    return (await this.meaning(path, undone)) === (await this.meaning(path, later.after));
  }

  async #merge(path: string, oids: readonly (string | undefined)[]): Promise<string | undefined> {
    const [ancestor, ours, theirs] = await this.#read(path, oids);
    const { content } = mergeFile(path, { ancestor, ours, theirs, prefer: 'theirs' });
    return content && this.#keep(content);
  }

  /** A kustomization with only one of its changes: the new entries that name one of `paths`. */
  async #listingOnly({ path, before, after }: FileChange, paths: ReadonlySet<string>): Promise<string | undefined> {
    const [earlier, file] = (await this.#read(path, [before, after])).map(
      (one) => one && readManifestFile(one, 'yaml'),
    );
    const document = file?.documents[0]?.value;
    if (!file || !isJsonObject(document)) return after;
    const start = earlier?.documents[0]?.value;
    const known = itemsAt(start, ['resources']);
    const isKnown = new Set(known);
    const entries = itemsAt(document, ['resources']).filter((entry) => {
      const named = posix.join(parentOf(path), String(entry));
      return isKnown.has(entry) || paths.has(named) || [...paths].some((one) => isWithin(named, one));
    });
    const wanted = { ...(isJsonObject(start) ? start : document), resources: mergeOrders(entries, known) };
    return this.#keep(Buffer.from(file.splice(0, wanted)));
  }

  async #read(path: string, oids: readonly (string | undefined)[]): Promise<(Buffer | undefined)[]> {
    const read = await this.#tree.read(filesAt(path, oids).filter(({ oid }) => !this.#blobs.has(oid)));
    return oids.map((oid) => (oid === undefined ? undefined : (this.#blobs.get(oid) ?? read.get(oid))));
  }

  #keep(content: Buffer): string {
    const oid = blobId(content);
    this.#blobs.set(oid, content);
    return oid;
  }
}
