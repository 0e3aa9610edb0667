import { createHash } from 'node:crypto';
import { Problem } from '#core/data';
import type { FileTree, TreeFile } from '#core/git';
import { isWithin, parentOf, unsafePathReason } from '#core/paths';

const sha1 = (content: Buffer | string) => createHash('sha1').update(content).digest('hex');

/** A `FileTree` in memory that counts what is asked of it. */
export class MemoryTree implements FileTree {
  readonly calls = { lists: 0, reads: 0, blobs: [] as string[] };
  private readonly files = new Map<string, TreeFile>();
  private readonly blobs: Map<string, Buffer>;
  private readonly filesBelow = new Map<string, number>();

  /** Trees that share `blobs` can read each other's files, as the checkouts of one repository can. */
  constructor(files: Record<string, string | Buffer> = {}, blobs = new Map<string, Buffer>()) {
    this.blobs = blobs;
    for (const [path, content] of Object.entries(files)) this.put(path, content);
  }

  /** Sets an entry as a person's commit would, with no checks. */
  put(path: string, content: string | Buffer, type: TreeFile['type'] = 'file') {
    const blob = Buffer.from(content);
    const file = { path, type, oid: sha1(Buffer.concat([Buffer.from(`blob ${blob.length}\0`), blob])) };
    if (!this.files.has(path)) this.count(path, 1);
    this.blobs.set(file.oid, blob);
    this.files.set(path, file);
    return file;
  }

  text(path: string) {
    const file = this.files.get(path);
    return file && this.blobs.get(file.oid)?.toString();
  }

  /** Every entry's text by path. */
  snapshot() {
    return Object.fromEntries([...this.files.keys()].sort().map((path) => [path, this.text(path) ?? '']));
  }

  resetCalls() {
    Object.assign(this.calls, { lists: 0, reads: 0, blobs: [] });
  }

  async list(directory: string) {
    this.calls.lists++;
    return this.below(directory);
  }

  async stat(path: string) {
    return this.files.get(path);
  }

  async directoryId(directory: string) {
    const entries = this.below(directory).map((file) => `${file.type} ${file.oid} ${file.path}`);
    return entries.length > 0 ? sha1(entries.join('\0')) : undefined;
  }

  async read(files: readonly TreeFile[]) {
    if (files.length > 0) this.calls.reads++;
    for (const file of files) this.calls.blobs.push(file.path);
    return new Map(files.map((file) => [file.oid, this.blobs.get(file.oid) as Buffer]));
  }

  async *readEach(files: readonly TreeFile[]): AsyncGenerator<[TreeFile, Buffer]> {
    if (files.length > 0) this.calls.reads++;
    for (const file of files) {
      this.calls.blobs.push(file.path);
      yield [file, this.blobs.get(file.oid) as Buffer];
    }
  }

  async write(path: string, content: Buffer) {
    let blocked = Boolean(unsafePathReason(path) || this.filesBelow.get(path));
    blocked ||= (this.files.get(path)?.type ?? 'file') !== 'file';
    for (let above = parentOf(path); above; above = parentOf(above)) blocked ||= this.files.has(above);
    if (blocked) throw new Problem('PathBlocked', `${path} cannot be written: something else is in its way`);
    return this.put(path, content);
  }

  async remove(path: string) {
    if (this.files.get(path)?.type !== 'file') return;
    this.files.delete(path);
    this.count(path, -1);
  }

  private below(directory: string) {
    const files = [...this.files.values()].filter(({ path }) => path !== directory && isWithin(directory, path));
    return files.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  private count(path: string, step: number) {
    for (let above = parentOf(path); above; above = parentOf(above)) {
      this.filesBelow.set(above, (this.filesBelow.get(above) ?? 0) + step);
    }
  }
}
