import { malformed } from '../base/errors.ts';
import { type DeltaPiece, encodeDelta } from './delta.ts';
import { hashObject } from './git-object.ts';

export interface TreeEntry {
  /** In octal, spelled as it was found. */
  readonly mode: string;
  readonly oid: string;
}

/**
 * A name's bytes as Latin-1 text, followed by `/` for a directory. Comparing keys as strings gives Git's order, and a
 * name that is not UTF-8 has one too.
 */
export type EntryKey = string;

export const DIRECTORY_MODE = '40000';
const OID_BYTES = 20;
const SPACE = 0x20;

export function decodeName(key: EntryKey): string {
  return Buffer.from(key, 'latin1').toString();
}

export function entryType(mode: string): 'directory' | 'file' | 'symlink' | 'submodule' {
  const format = Number.parseInt(mode, 8) & 0o170000;
  if (format === 0o040000) return 'directory';
  if (format === 0o100000) return 'file';
  return format === 0o120000 ? 'symlink' : 'submodule';
}

/** A tree object that stays in its stored form: a look-up is a binary search, and an edit copies the rest whole. */
export class Tree {
  readonly content: Buffer;
  /** Where each entry starts, and then where the last one ends. */
  readonly #offsets: Uint32Array;
  #oid: string | undefined;

  private constructor(content: Buffer, offsets: Uint32Array, oid?: string) {
    this.content = content;
    this.#offsets = offsets;
    this.#oid = oid;
  }

  static empty(): Tree {
    return new Tree(Buffer.alloc(0), Uint32Array.of(0));
  }

  /** A tree that is out of order or repeats a name is repaired; its `content` is then another buffer. */
  static parse(content: Buffer, oid: string): Tree {
    const offsets = [0];
    for (let at = 0; at < content.length; ) {
      const space = content.indexOf(SPACE, at);
      const end = content.indexOf(0, at);
      const valid = space > at && space - at <= 7 && end > space + 1 && end + OID_BYTES < content.length;
      if (!valid || !/^[0-7]+$/.test(content.toString('latin1', at, space))) throw malformed('a damaged tree');
      at = end + 1 + OID_BYTES;
      offsets.push(at);
    }
    const tree = new Tree(content, Uint32Array.from(offsets), oid);
    if (tree.#isOrdered()) return tree;
    const repaired = Tree.empty().edit(new Map(tree.entries())).tree;
    repaired.#oid = oid;
    return repaired;
  }

  get oid(): string {
    this.#oid ??= hashObject('tree', this.content);
    return this.#oid;
  }

  get size(): number {
    return this.#offsets.length - 1;
  }

  get(key: EntryKey): TreeEntry | undefined {
    const { index, found } = this.#search(key);
    return found ? this.#entry(index) : undefined;
  }

  *entries(): Generator<[EntryKey, TreeEntry]> {
    for (let index = 0; index < this.size; index++) yield [this.#key(index), this.#entry(index)];
  }

  /** Sets entries, or removes those that map to `undefined`. The same pass yields the delta from this tree. */
  edit(edits: ReadonlyMap<EntryKey, TreeEntry | undefined>): { tree: Tree; delta: Buffer } {
    const pieces: DeltaPiece[] = [];
    const offsets = new Uint32Array(this.size + edits.size + 1);
    let count = 0;
    let length = 0;
    let next = 0;
    const keepUpTo = (index: number): void => {
      const start = this.#offset(next);
      const end = this.#offset(index);
      for (; next < index; next++) offsets[count++] = this.#offset(next) - start + length;
      if (end > start) pieces.push({ start, end });
      length += end - start;
    };
    for (const key of [...edits.keys()].sort()) {
      const { index, found } = this.#search(key);
      keepUpTo(index);
      if (found) next++;
      const entry = edits.get(key);
      if (!entry) continue;
      const name = entryType(entry.mode) === 'directory' ? key.slice(0, -1) : key;
      const bytes = Buffer.concat([Buffer.from(`${entry.mode} ${name}\0`, 'latin1'), Buffer.from(entry.oid, 'hex')]);
      pieces.push(bytes);
      offsets[count++] = length;
      length += bytes.length;
    }
    keepUpTo(this.size);
    offsets[count++] = length;
    const parts = pieces.map((piece) =>
      Buffer.isBuffer(piece) ? piece : this.content.subarray(piece.start, piece.end),
    );
    return {
      tree: new Tree(Buffer.concat(parts, length), offsets.subarray(0, count)),
      delta: encodeDelta(this.content.length, length, pieces),
    };
  }

  #isOrdered(): boolean {
    let previous = '';
    for (let index = 0; index < this.size; index++) {
      const key = this.#key(index);
      if (key <= previous) return false;
      previous = key;
    }
    return true;
  }

  #search(key: EntryKey): { index: number; found: boolean } {
    let low = 0;
    for (let high = this.size; low < high; ) {
      const middle = (low + high) >>> 1;
      const candidate = this.#key(middle);
      if (candidate === key) return { index: middle, found: true };
      if (candidate < key) low = middle + 1;
      else high = middle;
    }
    return { index: low, found: false };
  }

  #offset(index: number): number {
    return this.#offsets[index] ?? this.content.length;
  }

  #key(index: number): EntryKey {
    const text = this.content.toString('latin1', this.#offset(index), this.#offset(index + 1) - OID_BYTES - 1);
    const space = text.indexOf(' ');
    const name = text.slice(space + 1);
    return entryType(text.slice(0, space)) === 'directory' ? `${name}/` : name;
  }

  #entry(index: number): TreeEntry {
    const start = this.#offset(index);
    const end = this.#offset(index + 1);
    return {
      mode: this.content.toString('latin1', start, this.content.indexOf(SPACE, start)),
      oid: this.content.toString('hex', end - OID_BYTES, end),
    };
  }
}
