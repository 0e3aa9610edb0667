import { isJsonObject, type Json, type JsonObject } from '#core/data';
import type { Key, Layer, Slot } from '#core/manifest/kustomize';
import { isWithin, parentOf } from '#core/paths';
import type { Catalog } from './catalog.ts';
import type { Graph } from './graph.ts';
import { linesOf, loadLayer } from './load-layer.ts';
import { FileProblem } from './refusal.ts';
import { changeValue } from './slots.ts';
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
    if (path !== this.catalog.generatedRoot) this.checkWritable(path);
    this.changes.set(path, file);
  }

  /** Whether a layer is in the folder and built once, so that an edit to it has one effect. */
  isOwnLayer(layer: Layer): boolean {
    return isWithin(this.catalog.folder, layer.file) && this.graph.routesFrom(layer).length === 1;
  }

  /** Whether a layer may be given new patches and entries. */
  mayExtend(layer: Layer): boolean {
    return this.isOwnLayer(layer) && layer.settings.kind !== 'Component' && layer.file !== this.catalog.generatedRoot;
  }

  /** Whether a layer's kustomization, or a file that only one of its entries names, may be edited. */
  isOwnInput(layer: Layer, path: string): boolean {
    if (!path || !this.isOwnLayer(layer)) return false;
    const { folder, exclusions } = this.catalog;
    const isUnshared = this.graph.inputUses(path) === 1 && this.graph.routesOf(path).length === 0;
    return path === layer.file || (isWithin(folder, path) && isUnshared && !exclusions.reason(path));
  }

  /** Whether a manifest may be edited: it is in the folder, and built once. */
  isOwnManifest(path: string): boolean {
    return isWithin(this.catalog.folder, path) && this.graph.routesOf(path).length === 1;
  }

  /** Changes a value that belongs to a layer, or removes it for `undefined`. */
  async changeSlot(layer: Layer, slot: Slot, change: (value: Json | undefined) => Json | undefined): Promise<void> {
    this.put(slot.file, changeValue(await this.#existing(slot.file), slot.hops, change));
    await this.reload(layer);
  }

  /** Changes one list of a kustomization. An emptied list goes, except `resources`: kustomize refuses an empty file. */
  async changeList(layer: Layer, field: string, change: (entries: Json[]) => Json[]): Promise<void> {
    const file = await this.#existing(layer.file);
    const value = file.documents[0]?.value;
    const { [field]: old, ...rest }: JsonObject = isJsonObject(value) ? value : {};
    const entries = change(Array.isArray(old) ? old : []);
    const wanted = entries.length > 0 || field === 'resources' ? { ...rest, [field]: entries } : rest;
    this.put(layer.file, value === undefined ? file.append(wanted) : file.splice(0, wanted));
    await this.reload(layer);
  }

  /** Reads a layer again after its file, or a patch of it, changed. */
  async reload(layer: Layer): Promise<void> {
    const loaded = await loadLayer({ ...this.catalog, pending: this.changes }, await this.#existing(layer.file));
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

  async #existing(path: string): Promise<SourceFile> {
    const file = await this.get(path);
    if (!file) throw new Error(`${path} was removed while its folder was open`);
    return file;
  }
}
