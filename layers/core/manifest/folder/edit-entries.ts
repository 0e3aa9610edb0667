import { isJsonObject, type Json, type JsonObject, valueAt } from '#core/data';
import { imageEntryFor, imagesOf, type Layer, rewriteImage, SCALABLE_KINDS } from '#core/manifest/kustomize';
import type { FolderEdit } from './folder-edit.ts';
import type { Key } from './locations.ts';
import { type Found, keysInAllNamespaces, resolve } from './resolve.ts';

const REPLICAS = ['spec', 'replicas'];

/** Which `images` and `replicas` entries an edit may use. */
export type EntryUse = 'any' | 'existing' | 'none';

interface EntryEdit {
  /** The layers that Backflow may edit, innermost first. */
  readonly layers: Layer[];
  readonly found: Found;
  readonly wanted: JsonObject;
  readonly use: EntryUse;
}

function changeEntry(index: number, change: (entry: JsonObject) => JsonObject): (entries: Json[]) => Json[] {
  return (entries) => entries.map((entry, at) => (at === index && isJsonObject(entry) ? change(entry) : entry));
}

/** Whether a patch in a layer that Backflow may edit sets the value, in which case the change belongs in that patch. */
function patchSets(edit: FolderEdit, { built }: Found, read: (document: JsonObject) => Json | undefined): boolean {
  return built.applied.some(({ layer, before, after }) => edit.mayEdit(layer) && after && read(before) !== read(after));
}

/** The last `images` entry that rewrites the image at `imagePath`, and the image that goes into that entry. */
function lastMatchingEntry(
  layers: Layer[],
  found: Found,
  imagePath: string,
): { layer: Layer; index: number; input: string } | undefined {
  let last: ReturnType<typeof lastMatchingEntry>;
  for (const layer of layers) {
    let input = imagesOf(found.built.stages.get(layer)?.beforeImages ?? {}).get(imagePath) ?? '';
    for (const [index, entry] of layer.settings.images.entries()) {
      const output = rewriteImage(input, entry);
      if (output !== undefined) last = { layer, index, input };
      input = output ?? input;
    }
  }
  return last;
}

async function setImages(edit: FolderEdit, { layers, found, wanted, use }: EntryEdit): Promise<void> {
  const current = imagesOf(found.built.document);
  const done = new Set<string>();
  for (const [imagePath, image] of imagesOf(wanted)) {
    const old = current.get(imagePath);
    if (old === undefined || old === image || done.has(old)) continue;
    done.add(old);
    const entry = lastMatchingEntry(layers, found, imagePath);
    if (entry) {
      const change = changeEntry(entry.index, (existing) => imageEntryFor(entry.input, image, existing));
      await edit.changeList(entry.layer, 'images', change);
    } else if (use === 'any' && layers[0] && !patchSets(edit, found, (document) => imagesOf(document).get(imagePath))) {
      await edit.changeList(layers[0], 'images', (entries) => [...entries, imageEntryFor(old, image)]);
    }
  }
}

async function setReplicas(edit: FolderEdit, { layers, found, wanted, use }: EntryEdit): Promise<void> {
  const { kind, name } = found.key;
  const count = valueAt(wanted, REPLICAS) ?? 1;
  if (!SCALABLE_KINDS.includes(kind) || count === (valueAt(found.built.document, REPLICAS) ?? 1)) return;
  const indexIn = (layer: Layer): number => layer.settings.replicas.findLastIndex((entry) => entry.name === name);
  const layer = layers.findLast((one) => indexIn(one) !== -1);
  if (layer) {
    const change = changeEntry(indexIn(layer), (entry) => ({ ...entry, count }));
    await edit.changeList(layer, 'replicas', change);
  } else if (use === 'any' && layers[0] && !patchSets(edit, found, (document) => valueAt(document, REPLICAS))) {
    await edit.changeList(layers[0], 'replicas', (entries) => [...entries, { name, count }]);
  }
}

/** Records changed images and replicas in the entries of the layers that Backflow may edit. */
export async function setEntries(edit: FolderEdit, found: Found, wanted: JsonObject, use: EntryUse): Promise<void> {
  if (use === 'none') return;
  const layers = found.route.layers.filter((layer) => edit.mayEdit(layer));
  await setImages(edit, { layers, found, wanted, use });
  await setReplicas(edit, { layers, found, wanted, use });
}

async function scalesSomething(edit: FolderEdit, layer: Layer, name: string): Promise<boolean> {
  const types = SCALABLE_KINDS.map((kind) => ({ group: kind === 'ReplicationController' ? '' : 'apps', kind, name }));
  const keys: Key[] = types.flatMap((type) => keysInAllNamespaces(edit, type));
  for (const key of keys) {
    const found = await resolve(edit, key);
    if (found.some(({ built }) => [...built.stages.keys()].some(({ file }) => file === layer.file))) return true;
  }
  return false;
}

/** Removes the `replicas` entries that a removed object leaves without a match, on which kustomize fails. */
export async function dropIdleReplicas(edit: FolderEdit, { key, route }: Found): Promise<void> {
  if (!SCALABLE_KINDS.includes(key.kind)) return;
  for (const layer of route.steps) {
    if (!layer.settings.replicas.some(({ name }) => name === key.name)) continue;
    if (await scalesSomething(edit, layer, key.name)) continue;
    await edit.changeList(layer, 'replicas', (entries) =>
      entries.filter((entry) => valueAt(entry, ['name']) !== key.name),
    );
  }
}
