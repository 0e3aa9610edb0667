import { isJsonObject, type Json, type JsonObject } from '#core/data';
import type { Layer } from '#core/manifest/kustomize';
import { isWithin, parentOf } from '#core/paths';
import type { Catalog } from './catalog.ts';
import type { Graph } from './graph.ts';
import { linesOf, loadLayer } from './load-layer.ts';
import type { Key } from './locations.ts';
import { FileProblem } from './refusal.ts';
import type { SourceFile } from './source-file.ts';

/** The folder as it would be after some edits. Nothing reaches the tree before `apply`. */
export class FolderEdit {
  readonly catalog: Catalog;
  graph: Graph;
  readonly changes: Map<string, SourceFile | undefined>;
  /** The object that this edit adds, which the catalog does not know yet. */
  newObject: (Key & { path: string }) | undefined;

  constructor(catalog: Catalog, graph: Graph, changes?: FolderEdit['changes']) {
    this.catalog = catalog;
    this.graph = graph;
    this.changes = new Map(changes);
  }

  fork(): FolderEdit {
    const copy = new FolderEdit(this.catalog, this.graph, this.changes);
    copy.newObject = this.newObject;
    return copy;
  }

  async get(path: string): Promise<SourceFile | undefined> {
    return (await this.catalog.files.getAll([path], this.changes)).get(path);
  }

  /** Refuses a path that Backflow may not write. */
  checkWritable(path: string): void {
    if (!isWithin(this.catalog.folder, path)) {
      const message = "it is outside the target's folder, so it is never written; change it in Git";
      throw new FileProblem('PathBlocked', { path, message });
    }
    const message = this.catalog.exclusions.reason(path);
    if (message) throw new FileProblem('PathIgnored', { path, message });
    this.checkUnfiltered(path);
  }

  checkUnfiltered(path: string): void {
    const message = this.catalog.filters.reason(path);
    if (message) throw new FileProblem('PathFiltered', { path, message });
  }

  /** Sets a file's content, or removes the file. */
  put(path: string, file: SourceFile | undefined): void {
    this.checkWritable(path);
    this.changes.set(path, file);
  }

  /** Whether a layer is in the folder and built once, so that an edit to it has one effect. */
  mayEdit(layer: Layer): boolean {
    const inside = isWithin(this.catalog.folder, layer.file);
    return inside && layer.settings.kind !== 'Component' && this.graph.routesFrom(layer).length === 1;
  }

  /** Changes one list of a kustomization. An emptied list goes, except `resources`: kustomize refuses an empty file. */
  async changeList(layer: Layer, field: string, change: (entries: Json[]) => Json[]): Promise<void> {
    const file = await this.#kustomization(layer);
    const value = file.documents[0]?.value;
    const { [field]: old, ...rest }: JsonObject = isJsonObject(value) ? value : {};
    const entries = change(Array.isArray(old) ? old : []);
    const wanted = entries.length > 0 || field === 'resources' ? { ...rest, [field]: entries } : rest;
    this.put(layer.file, value === undefined ? file.append(wanted) : file.splice(0, wanted));
    await this.reload(layer);
  }

  /** Reads a layer again after its file, or a patch of it, changed. */
  async reload(layer: Layer): Promise<void> {
    const reader = { files: this.catalog.files, mayRead: this.catalog.mayRead, pending: this.changes };
    const loaded = await loadLayer(reader, await this.#kustomization(layer));
    if (loaded.broken) throw new FileProblem('UnreadableFile', loaded.broken);
    // Until the edit is applied, a refusal must cite the lines that are in Git.
    this.graph = this.graph.with({ ...loaded, lines: layer.lines });
  }

  async apply(): Promise<void> {
    for (const [path, file] of this.changes) {
      const layer = this.graph.layers.get(parentOf(path));
      if (file && layer?.file === path) this.graph = this.graph.with({ ...layer, lines: linesOf(file) });
    }
    await this.catalog.apply(this.changes, this.graph);
    if (this.newObject) this.catalog.locations.add(this.newObject, this.newObject.path);
  }

  async #kustomization(layer: Layer): Promise<SourceFile> {
    const file = await this.get(layer.file);
    if (!file) throw new Error(`${layer.file} was removed while its folder was open`);
    return file;
  }
}
