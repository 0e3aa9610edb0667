import { unsafePathReason } from '#core/paths';
import { GitError, malformed } from './base/errors.ts';
import { LIMITS, MIB } from './base/limits.ts';
import { Directory, type Entry } from './directory.ts';
import type { FileTree, TreeFile } from './file-tree.ts';
import { type CommitDetails, formatCommit, treeAndParents } from './objects/commit.ts';
import { contentOf, type GitObject, type ObjectType, unpooled, wholeObject } from './objects/git-object.ts';
import type { ObjectStore } from './objects/object-store.ts';
import { entryType, Tree } from './objects/tree.ts';

const FILE_MODE = '100644';
const MAX_NAME_BYTES = 255;
const INVISIBLE = /\p{Cf}/gu;
// `git fsck` checks the content of these files, also under the aliases that NTFS and HFS+ accept for their names.
const CHECKED_BY_GIT = /^(\.gitmodules|\.gitattributes|(gitmod|gitatt)~[1-4]|gi7(eba|d29)~\d)[. ]*(:.*)?$/i;

export interface CommitOptions extends CommitDetails {
  readonly allowEmpty?: boolean;
}

/** Builds a chain of commits on top of one parent. Nothing leaves the process until its `head` is pushed. */
export interface CommitBuilder extends FileTree {
  /** The last commit made, or else the parent. */
  readonly head: string | undefined;
  /** Whether the files differ from those of `head`. */
  readonly changed: boolean;
  /** Returns the new head, or `undefined` if nothing changed and `allowEmpty` is not set. */
  commit(options: CommitOptions): Promise<string | undefined>;
}

/** Brings the objects into the builder's store, in one round trip. */
type FetchMissing = (oids: readonly string[]) => Promise<void>;

/** A commit's files in memory. Directories and file contents are loaded when they are first needed. */
export class Checkout implements CommitBuilder {
  readonly #store: ObjectStore;
  readonly #fetchMissing: FetchMissing;
  #root = new Directory();
  #head: string | undefined;

  private constructor(store: ObjectStore, fetchMissing: FetchMissing) {
    this.#store = store;
    this.#fetchMissing = fetchMissing;
  }

  static async open(store: ObjectStore, parent: string | undefined, fetchMissing: FetchMissing): Promise<Checkout> {
    const checkout = new Checkout(store, fetchMissing);
    if (!parent) return checkout;
    const { tree } = treeAndParents(checkout.#object(parent, 'commit'));
    checkout.#root = new Directory(await checkout.#tree(tree));
    checkout.#head = parent;
    return checkout;
  }

  get head(): string | undefined {
    return this.#head;
  }

  get changed(): boolean {
    return this.#root.changed;
  }

  async list(directory: string): Promise<TreeFile[]> {
    const start = await this.#find(encodePath(directory));
    const files: TreeFile[] = [];
    let seen = 0;
    const visit = async (tree: Tree, opened: Directory | undefined, prefix: string, depth: number): Promise<void> => {
      seen += tree.size;
      if (seen > LIMITS.listedEntries || depth > LIMITS.pathDepth) {
        const limit = `${LIMITS.listedEntries} entries or ${LIMITS.pathDepth} levels`;
        throw new GitError('LimitExceeded', `${JSON.stringify(directory)} has over ${limit}; use a smaller folder`);
      }
      for (const [key, { mode, oid }] of tree.entries()) {
        const path = prefix + decodeName(key);
        const type = entryType(mode);
        if (type === 'directory') {
          const child = opened?.children.get(key);
          await visit(child?.tree() ?? Tree.parse(contentOf(await this.#tree(oid)), oid), child, path, depth + 1);
        } else {
          files.push({ path, oid, type });
        }
      }
    };
    if (start) await visit(start.tree(), start, directory && `${directory}/`, 0);
    return files;
  }

  async stat(path: string): Promise<TreeFile | undefined> {
    const names = encodePath(path);
    const name = names.pop() ?? '';
    const entry = (await this.#find(names))?.get(name);
    const type = entry && entryType(entry.mode);
    return entry && type && type !== 'directory' ? { path, oid: entry.oid, type } : undefined;
  }

  async directoryId(directory: string): Promise<string | undefined> {
    const names = encodePath(directory);
    const name = names.pop();
    if (name === undefined) return this.#root.size > 0 ? this.#root.tree().oid : undefined;
    const parent = await this.#find(names);
    return parent?.children.get(`${name}/`)?.tree().oid ?? parent?.get(`${name}/`)?.oid;
  }

  async read(files: readonly TreeFile[]): Promise<Map<string, Buffer>> {
    // A submodule's commit is in another repository.
    const oids = [...new Set(files.filter(({ type }) => type !== 'submodule').map(({ oid }) => oid))];
    const missing = oids.filter((oid) => !this.#store.get(oid));
    if (missing.length > 0) await this.#fetchMissing(missing);
    const blobs = oids.map((oid) => this.#object(oid, 'blob'));
    if (blobs.reduce((sum, { size }) => sum + size, 0) > LIMITS.readBytes) {
      const limit = `${LIMITS.readBytes / MIB} MiB`;
      throw new GitError('LimitExceeded', `the files to read are over ${limit} together; use a smaller folder`);
    }
    return new Map(blobs.map((blob) => [blob.oid, Buffer.from(contentOf(blob))]));
  }

  async write(path: string, content: Buffer): Promise<TreeFile> {
    checkWritablePath(path);
    const blob = wholeObject('blob', unpooled(content));
    const names = encodePath(path);
    const name = names.pop() ?? '';
    await this.#find(names);
    // There is no `await` below, so a concurrent write cannot come between the check and the edit.
    const existing = this.#fileToReplace(path, names, name);
    if (existing?.oid !== blob.oid) {
      this.#store.add([blob]);
      const directory = names.reduce((parent, each) => parent.childToEdit(`${each}/`), this.#root);
      directory.set(name, { mode: existing?.mode ?? FILE_MODE, oid: blob.oid, blob });
    }
    return { path, oid: blob.oid, type: 'file' };
  }

  async remove(path: string): Promise<void> {
    const names = encodePath(path);
    const name = names.pop() ?? '';
    const entry = (await this.#find(names))?.get(name);
    if (!entry || entryType(entry.mode) !== 'file') return;
    const removeBelow = (directory: Directory, depth: number): void => {
      const key = `${names[depth]}/`;
      if (depth === names.length) {
        directory.set(name, undefined);
      } else if (directory.children.has(key)) {
        const child = directory.childToEdit(key);
        removeBelow(child, depth + 1);
        if (child.size === 0) directory.set(key, undefined);
      }
    };
    removeBelow(this.#root, 0);
  }

  async commit(options: CommitOptions): Promise<string | undefined> {
    if (!options.allowEmpty && !this.changed) return undefined;
    const commit = wholeObject('commit', unpooled(formatCommit(this.#root.tree().oid, this.#head, options)));
    const objects: GitObject[] = [];
    this.#root.commit(objects);
    objects.push(commit);
    this.#store.add(objects.filter(({ type }) => type !== 'blob'));
    this.#store.local.set(commit.oid, { oid: commit.oid, parent: this.#head, objects });
    this.#store.commitsWithTrees.add(commit.oid);
    this.#head = commit.oid;
    return commit.oid;
  }

  #fileToReplace(path: string, folders: readonly string[], name: string): Entry | undefined {
    let directory: Directory | undefined = this.#root;
    for (const folder of folders) {
      const obstacle = directory?.get(folder);
      if (obstacle) {
        const what = `the ${entryType(obstacle.mode)} ${JSON.stringify(decodeName(folder))}`;
        throw pathBlocked(path, `leads through ${what}; move that, or choose another path`);
      }
      directory = directory?.children.get(`${folder}/`);
    }
    const entry = directory?.get(name) ?? directory?.get(`${name}/`);
    const type = entry ? entryType(entry.mode) : 'file';
    if (type !== 'file') throw pathBlocked(path, `is a ${type}; move that, or choose another path`);
    return entry;
  }

  /** Opens the directories along a path, as far as they exist. */
  async #find(names: readonly string[]): Promise<Directory | undefined> {
    let directory = this.#root;
    for (const name of names) {
      const key = `${name}/`;
      let child = directory.children.get(key);
      if (!child) {
        const entry = directory.get(key);
        if (!entry) return undefined;
        if (!this.#store.get(entry.oid)) {
          await this.#tree(entry.oid);
          // Other edits may have run meanwhile.
          return this.#find(names);
        }
        child = new Directory(this.#object(entry.oid, 'tree'));
        directory.children.set(key, child);
      }
      directory = child;
    }
    return directory;
  }

  async #tree(oid: string): Promise<GitObject> {
    if (!this.#store.get(oid)) await this.#fetchMissing([oid]);
    return this.#object(oid, 'tree');
  }

  #object(oid: string, type: ObjectType): GitObject {
    const object = this.#store.get(oid);
    if (object?.type !== type) throw malformed(`no ${type} for ${oid}`);
    return object;
  }
}

function pathBlocked(path: string, reason: string): GitError {
  return new GitError('PathBlocked', `the path ${JSON.stringify(path)} ${reason}`);
}

/** A path's segments as trees key them, one Latin-1 character for each byte; none for the root. */
function encodePath(path: string): string[] {
  return path === '' ? [] : Buffer.from(path).toString('latin1').split('/');
}

function decodeName(key: string): string {
  return Buffer.from(key, 'latin1').toString();
}

/** Throws `PathBlocked` unless every Git client can check a file out at this path. */
function checkWritablePath(path: string): void {
  const reason = unsafePathReason(path) ?? unstorableReason(path);
  if (reason) throw pathBlocked(path, reason);
}

function unstorableReason(path: string): string | undefined {
  if (/[\p{Cs}\ufffe\uffff]/u.test(path)) return 'is not valid Unicode; remove the broken character';
  const names = path.split('/');
  if (names.length > LIMITS.pathDepth) return `is over ${LIMITS.pathDepth} folders deep; shorten it`;
  for (const name of names) {
    if (name === '' || name === '.') return 'has an empty or "." segment; remove it';
    if (Buffer.byteLength(name) > MAX_NAME_BYTES) return `has a name over ${MAX_NAME_BYTES} bytes; shorten it`;
    if (CHECKED_BY_GIT.test(name.replace(INVISIBLE, ''))) return "names one of Git's own files; choose another name";
  }
  return undefined;
}
