import { posix } from 'node:path';
import { groupBy, isJsonObject, itemsAt } from '#core/data';
import { blobId, type FileTree, type TreeFile } from '#core/git';
import { mergeFile } from '#core/manifest/merge';
import { readManifestFile } from '#core/manifest/yaml';
import { isWithin, parentOf } from '#core/paths';
import type { FileChange } from '#core/state';
import type { LiveEdit } from './pending.ts';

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
    return later.after === (await this.#merge(later.path, [earlier.after, later.before, earlier.before]));
  }

  async #merge(path: string, oids: readonly (string | undefined)[]): Promise<string | undefined> {
    const [ancestor, ours, theirs] = await this.#read(path, oids);
    const { content } = mergeFile(path, { ancestor, ours, theirs, prefer: 'theirs' });
    return content && this.#keep(content);
  }

  /** The kustomization after its commit, without the new entries that name none of `paths`. */
  async #listingOnly({ path, before, after }: FileChange, paths: ReadonlySet<string>): Promise<string | undefined> {
    const [earlier, file] = (await this.#read(path, [before, after])).map(
      (one) => one && readManifestFile(one, 'yaml'),
    );
    const document = file?.documents[0]?.value;
    if (!file || !isJsonObject(document)) return after;
    const known = new Set(itemsAt(earlier?.documents[0]?.value, ['resources']));
    const entries = itemsAt(document, ['resources']);
    const resources = entries.filter((entry) => {
      const named = posix.join(parentOf(path), String(entry));
      return known.has(entry) || paths.has(named) || [...paths].some((one) => isWithin(named, one));
    });
    return resources.length === entries.length
      ? after
      : this.#keep(Buffer.from(file.splice(0, { ...document, resources })));
  }

  async #read(path: string, oids: readonly (string | undefined)[]): Promise<(Buffer | undefined)[]> {
    const missing = oids.flatMap((oid): TreeFile[] =>
      oid && !this.#blobs.has(oid) ? [{ path, oid, type: 'file' }] : [],
    );
    const read = await this.#tree.read(missing);
    return oids.map((oid) => (oid === undefined ? undefined : (this.#blobs.get(oid) ?? read.get(oid))));
  }

  #keep(content: Buffer): string {
    const oid = blobId(content);
    this.#blobs.set(oid, content);
    return oid;
  }
}
