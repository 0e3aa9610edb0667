import { digest } from '#core/data';
import type { FileTree } from '#core/git';
import { type DocumentId, isWithin } from '#core/paths';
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
import { checkTemplates, findObject, keyWithoutNamespace, likelyPaths } from './find.ts';
import { FolderEdit } from './folder-edit.ts';
import { FileProblem } from './refusal.ts';
import { removeDocument } from './remove-document.ts';
import { type Found, resolve } from './resolve.ts';
import { checkSideEffects } from './side-effects.ts';
import { asInCluster, writeDocument } from './write-document.ts';

class OpenFolder implements Folder {
  readonly #catalog: Catalog;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  async prefetch(ids: readonly DocumentId[]): Promise<void> {
    const edit = await this.#newEdit();
    await this.#catalog.files.prefetch(ids.flatMap((id) => likelyPaths(edit, id)));
  }

  async read(id: DocumentId): Promise<StoredObject | undefined> {
    const found = await this.#find(await this.#newEdit(), id);
    if (!found || found.built.dropped) return undefined;
    const document = asInCluster(found, id);
    return { document, path: found.source.file.path, fingerprint: digest(document) };
  }

  async write(id: DocumentId, request: WriteRequest): Promise<WriteResult> {
    const before = await this.#newEdit();
    const found = await this.#find(before, id);
    if (!found && request.tracked && request.substitution !== 'none') checkTemplates(before, id);
    const { edit, result } = await writeDocument(before, id, request, found);
    await edit.apply();
    if (found && found.source.file.path !== result.path) this.#forget(found);
    else if (found && !found.key.namespace && id.namespace)
      this.#catalog.assumedNamespaces.set(keyWithoutNamespace(id), id.namespace);
    return result;
  }

  async remove(id: DocumentId): Promise<RemoveResult> {
    const before = await this.#newEdit();
    const found = await this.#find(before, id);
    if (!found || found.built.dropped) return { changed: false };
    const edit = before.fork();
    await removeDocument(edit, found);
    const [layer] = found.route.layers;
    if (layer) await checkSideEffects(before, edit, found.key, layer);
    await edit.apply();
    const { path } = found.source.file;
    if (edit.changes.has(path)) this.#forget(found);
    return { changed: true, path };
  }

  async documents(): Promise<FolderDocument[]> {
    const { plain, locations } = await this.#catalog.rescan();
    const edit = await this.#newEdit();
    const documents = [...plain];
    const isBuilt = (path: string): boolean => edit.graph.routesOf(path).some(({ layers }) => layers.length > 0);
    const kustomized = [...locations.entries()].filter(([, paths]) => paths.some(isBuilt));
    await this.#catalog.files.prefetch(kustomized.flatMap(([, paths]) => paths));
    for (const [key] of kustomized) {
      for (const { source, route, built } of await resolve(edit, key).catch((error) => this.#recordProblem(error))) {
        const { path } = source.file;
        if (route.layers.length === 0 || built.dropped || this.#isIgnored(path)) continue;
        documents.push({ ...key, version: source.identity.version, path });
      }
    }
    const { assumedNamespaces, filters } = this.#catalog;
    const unfiltered = documents.filter(({ path }) => !filters.reason(path));
    // A name with a placeholder matches no live object, so pruning would take it for a deleted one.
    return unfiltered
      .filter(({ namespace, name }) => !`${namespace}/${name}`.includes('${'))
      .map((one) =>
        one.namespace ? one : { ...one, namespace: assumedNamespaces.get(keyWithoutNamespace(one)) ?? '' },
      )
      .sort((a, b) => Number(a.path > b.path) - Number(a.path < b.path));
  }

  problems(): FolderProblem[] {
    const { findings, filters } = this.#catalog;
    const filtered = findings.filtered.map(
      ({ path }): FolderProblem => ({ path, message: filters.reason(path) ?? '' }),
    );
    return [...filtered, ...findings.broken, ...findings.problems].map(({ path, line, message }) => ({
      path,
      ...(line && { line }),
      message,
    }));
  }

  summary(): Promise<string | undefined> {
    return this.#catalog.summary();
  }

  async #newEdit(): Promise<FolderEdit> {
    return new FolderEdit(this.#catalog, await this.#catalog.graph());
  }

  async #find(edit: FolderEdit, id: DocumentId): Promise<Found | undefined> {
    const found = await findObject(edit, id);
    if (!found) return undefined;
    const { path } = found.source.file;
    if (this.#isIgnored(path)) edit.checkWritable(path);
    edit.checkUnfiltered(path);
    return found;
  }

  #isIgnored(path: string): boolean {
    return isWithin(this.#catalog.folder, path) && this.#catalog.exclusions.reason(path) !== undefined;
  }

  #forget({ key, source }: Found): void {
    this.#catalog.locations.delete(key, source.file.path);
    if (!key.namespace) this.#catalog.assumedNamespaces.delete(keyWithoutNamespace(key));
  }

  /** Records a file that passed the scan but does not parse. */
  #recordProblem(error: unknown): Found[] {
    if (!(error instanceof FileProblem)) throw error;
    const { problems } = this.#catalog.findings;
    if (!problems.some(({ path }) => path === error.problem.path)) problems.push(error.problem);
    return [];
  }
}

/** Opens the manifests below a path. With a summary that still holds, this reads no file and lists nothing. */
export async function openFolder(tree: FileTree, options: FolderOptions): Promise<Folder> {
  return new OpenFolder(await Catalog.open(tree, options));
}
