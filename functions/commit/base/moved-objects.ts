import type { FileTree, MergeRequest, Repository, TreeFile } from '#core/git';
import { addedObjects, type DocumentEdit, withEdit } from '#core/manifest/merge';

const MAX_SEARCHED_FILES = 2000;

/** Finds where the base has moved objects to, so that a live edit goes along and no object gets two documents. */
export class MovedObjects {
  readonly #repository: Repository;
  readonly #request: MergeRequest;
  /** By object, the files that gained it. */
  #arrivals: Promise<Map<string, { path: string; content: Buffer }[]>> | undefined;
  readonly #moves: { path: string; edit: DocumentEdit }[] = [];

  constructor(repository: Repository, request: MergeRequest) {
    this.#repository = repository;
    this.#request = request;
  }

  /** If exactly one file gained the object, notes the edit for it, and gives the branch's old file without the edit. */
  async takeFrom(path: string, content: Buffer, edit: DocumentEdit): Promise<Buffer> {
    this.#arrivals ??= this.#findArrivals();
    const [arrival, ...others] = (await this.#arrivals).get(edit.key) ?? [];
    if (!arrival || others.length > 0 || !withEdit(arrival.path, arrival.content, edit)) return content;
    const reverted = withEdit(path, content, { ...edit, before: edit.after, after: edit.before });
    if (reverted) this.#moves.push({ path: arrival.path, edit });
    return reverted ?? content;
  }

  /** Makes the noted edits in the merged files. */
  async writeTo(tree: FileTree): Promise<void> {
    for (const { path, edit } of this.#moves) {
      const file = await tree.stat(path);
      const content = file && (await tree.read([file])).get(file.oid);
      const edited = content && withEdit(path, content, edit);
      if (edited) await tree.write(path, edited);
    }
  }

  async #findArrivals(): Promise<Map<string, { path: string; content: Buffer }[]>> {
    const before = await this.#repository.checkout(this.#request.ancestor);
    const after = await this.#repository.checkout(this.#request.theirs);
    const isManifest = ({ path, type }: TreeFile): boolean => type === 'file' && /\.(ya?ml|json)$/i.test(path);
    const old = new Map((await before.list('')).filter(isManifest).map((file) => [file.path, file]));
    const changed = (await after.list('')).filter((file) => isManifest(file) && old.get(file.path)?.oid !== file.oid);
    const arrivals = new Map<string, { path: string; content: Buffer }[]>();
    if (changed.length > MAX_SEARCHED_FILES) return arrivals;
    const earlier = await before.read(changed.flatMap(({ path }) => old.get(path) ?? []));
    for await (const [{ path }, content] of after.readEach(changed)) {
      for (const key of addedObjects(path, earlier.get(old.get(path)?.oid ?? ''), content))
        arrivals.set(key, [...(arrivals.get(key) ?? []), { path, content }]);
    }
    return arrivals;
  }
}
