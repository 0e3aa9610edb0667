import { digest } from '#core/data';
import type { FileTree } from '#core/git';
import { type DocumentId, isWithin } from '#core/paths';
import { checkBystanders } from './bystanders.ts';
import { Catalog } from './catalog.ts';
import type {
  Folder,
  FolderDocument,
  FolderOptions,
  FolderProblem,
  RemoveResult,
  StoredObject,
  WriteRequest,
  WriteResult,
} from './contract.ts';
import { Draft } from './draft.ts';
import { checkTemplates, claimKey, findObject, likelyPaths } from './find.ts';
import { FileProblem } from './refusal.ts';
import { removeDocument } from './remove-document.ts';
import { type Found, resolve } from './resolve.ts';
import { shown, writeDocument } from './write-document.ts';

const BATCH_OBJECTS = 500;

class OpenFolder implements Folder {
  readonly #catalog: Catalog;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  async prefetch(ids: readonly DocumentId[]): Promise<void> {
    const draft = await this.#draft();
    await draft.getAll(ids.flatMap((id) => likelyPaths(draft, id)));
  }

  async read(id: DocumentId): Promise<StoredObject | undefined> {
    const found = await this.#find(await this.#draft(), id);
    if (!found || found.built.dropped) return undefined;
    const document = shown(found, id);
    return { document, path: found.source.file.path, fingerprint: digest(document) };
  }

  async write(id: DocumentId, request: WriteRequest): Promise<WriteResult> {
    const before = await this.#draft();
    const found = await this.#find(before, id);
    if (!found && request.tracked) checkTemplates(before, id);
    const [draft, result] = await writeDocument(before, id, request, found);
    await draft.commit();
    if (found && found.source.file.path !== result.path) this.#forget(found);
    else if (found && !found.key.namespace && id.namespace) this.#catalog.claims.set(claimKey(id), id.namespace);
    return result;
  }

  async remove(id: DocumentId): Promise<RemoveResult> {
    const before = await this.#draft();
    const found = await this.#find(before, id);
    if (!found || found.built.dropped) return { changed: false };
    const draft = before.fork();
    await removeDocument(draft, found);
    const [layer] = found.route.layers;
    if (layer) await checkBystanders(before, draft, found.key, layer);
    await draft.commit();
    const { path } = found.source.file;
    if (draft.changes.has(path)) this.#forget(found);
    return { changed: true, path };
  }

  async documents(): Promise<FolderDocument[]> {
    const { plain, locations } = await this.#catalog.rescan();
    const draft = await this.#draft();
    const documents = [...plain];
    const isBuilt = (path: string): boolean => draft.graph.routesOf(path).some(({ layers }) => layers.length > 0);
    const built = [...locations.entries()].filter(([, paths]) => paths.some(isBuilt));
    for (let start = 0; start < built.length; start += BATCH_OBJECTS) {
      const batch = built.slice(start, start + BATCH_OBJECTS);
      await draft.getAll(batch.flatMap(([, paths]) => paths));
      for (const [key] of batch) {
        for (const { source, route, built } of await resolve(draft, key).catch((error) => this.#note(error))) {
          const { path } = source.file;
          if (route.layers.length === 0 || built.dropped || this.#isIgnored(path)) continue;
          documents.push({ ...key, version: source.identity.version, path });
        }
      }
    }
    const { claims } = this.#catalog;
    // A name with a placeholder matches no live object, so pruning would take it for a deleted one.
    return documents
      .filter(({ namespace, name }) => !`${namespace}/${name}`.includes('${'))
      .map((one) => (one.namespace ? one : { ...one, namespace: claims.get(claimKey(one)) ?? '' }))
      .sort((a, b) => Number(a.path > b.path) - Number(a.path < b.path));
  }

  problems(): FolderProblem[] {
    const { broken, problems } = this.#catalog.facts;
    return [...broken, ...problems].map(({ path, line, message }) => ({ path, ...(line && { line }), message }));
  }

  summary(): Promise<string | undefined> {
    return this.#catalog.summary();
  }

  async #draft(): Promise<Draft> {
    return new Draft(this.#catalog, await this.#catalog.graph());
  }

  async #find(draft: Draft, id: DocumentId): Promise<Found | undefined> {
    const found = await findObject(draft, id);
    if (found && this.#isIgnored(found.source.file.path)) draft.checkWritable(found.source.file.path);
    return found;
  }

  #isIgnored(path: string): boolean {
    return isWithin(this.#catalog.folder, path) && this.#catalog.exclusions.reason(path) !== undefined;
  }

  #forget({ key, source }: Found): void {
    this.#catalog.locations.delete(key, source.file.path);
    if (!key.namespace) this.#catalog.claims.delete(claimKey(key));
  }

  /** Records a file that passed the scan but does not parse. */
  #note(error: unknown): Found[] {
    if (!(error instanceof FileProblem)) throw error;
    const { problems } = this.#catalog.facts;
    if (!problems.some(({ path }) => path === error.problem.path)) problems.push(error.problem);
    return [];
  }
}

/** Opens the manifests below a path. With a summary that still holds, this reads no file and lists nothing. */
export async function openFolder(tree: FileTree, options: FolderOptions): Promise<Folder> {
  return new OpenFolder(await Catalog.open(tree, options));
}
