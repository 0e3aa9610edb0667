import {
  isJsonObject,
  type Json,
  type JsonObject,
  keysOf,
  parseJson,
  stringifyJson,
  textAt,
  valueAt,
} from '#core/data';
import { withoutHash } from '#core/manifest/built';
import {
  changesBetween,
  identityOf,
  isClusterScoped,
  type Layer,
  type PatchSetter,
  withIdentity,
} from '#core/manifest/kustomize';
import { emitYaml } from '#core/manifest/yaml';
import { baseName, fileStem } from '#core/paths';
import type { FolderEdit } from './folder-edit.ts';
import { freePath } from './free-path.ts';
import { entryFor } from './locate-entry.ts';
import { withoutLine } from './patch-lines.ts';
import type { Found } from './resolve.ts';
import { identityBefore, type Placed } from './setters-on.ts';
import { inlineFile, inlineText } from './slots.ts';
import { SourceFile } from './source-file.ts';

const LATE = '.late.yaml';

async function newPatchPath(edit: FolderEdit, layer: Layer, { key, declared }: Found, ending: string): Promise<string> {
  const relative = `patches/${fileStem(`${key.kind.toLowerCase()}-${declared.name}`)}${ending}`;
  return (await freePath(edit, { directory: layer.directory, relative, key })).path;
}

/** Adds a strategic-merge patch to a layer's `patches`. */
export async function addPatch(edit: FolderEdit, layer: Layer, found: Found, body: JsonObject): Promise<void> {
  const path = await newPatchPath(edit, layer, found, '.yaml');
  edit.put(path, SourceFile.of(path, withIdentity(body, identityBefore(found, layer))));
  await edit.changeList(layer, 'patches', (entries) => [...entries, { path: entryFor(layer, path) }]);
}

/** Adds a patch of either form to a layer's `transformers`, which run after its labels, images and replacements. */
export async function addLatePatch(edit: FolderEdit, layer: Layer, found: Found, body: Json): Promise<void> {
  const path = await newPatchPath(edit, layer, found, LATE);
  const { kind } = found.key;
  // Kustomize matches no namespace to a cluster-scoped object, even if its file has one.
  const namespace = isClusterScoped({ ...found.declared, kind }) ? '' : found.key.namespace;
  const name = found.built?.object.origin?.generated ? withoutHash(found.key.name) : found.key.name;
  const transformer = {
    apiVersion: 'builtin',
    kind: 'PatchTransformer',
    metadata: { name: baseName(path).replace(/\.late|\.yaml$/g, '') },
    target: { kind, name, ...(namespace && { namespace }) },
    patch: inlineText(inlineFile(emitYaml(isJsonObject(body) ? withIdentity(body, { name, namespace: '' }) : body))),
  };
  edit.put(path, SourceFile.of(path, transformer));
  await edit.changeList(layer, 'transformers', (entries) => [...entries, entryFor(layer, path)]);
}

/** Takes a patch away, with its file and its entry if nothing else is in them. */
export async function removePatch(edit: FolderEdit, { layer, setter }: Placed<PatchSetter>): Promise<void> {
  const { slot, field, entry, alone } = setter;
  if (!alone) return edit.changeSlot(layer, slot, () => undefined);
  if (slot.file !== layer.file) edit.put(slot.file, undefined);
  await edit.changeList(layer, field, (entries) => entries.toSpliced(entry, 1));
}

function saysNothing(body: Json | undefined): boolean {
  if (Array.isArray(body)) return body.length === 0;
  const isIdentity = (key: string): boolean => ['apiVersion', 'kind', 'metadata'].includes(key);
  const isName = (key: string): boolean => textAt(body, ['metadata', key]) !== undefined && key.startsWith('name');
  return keysOf(body).every(isIdentity) && keysOf(valueAt(body, ['metadata'])).every(isName);
}

/** Gives a patch a new body, or removes it if that has nothing left to say. */
export function setPatch(edit: FolderEdit, placed: Placed<PatchSetter>, body: Json): Promise<void> {
  return saysNothing(body) ? removePatch(edit, placed) : edit.changeSlot(placed.layer, placed.setter.slot, () => body);
}

/**
 * Of workloads that share an `images` entry, the first to be updated gets a late patch. When the entry comes to give
 * the same image, this takes those patches' lines away, so that the workloads follow the entry again.
 */
export function unpinImage(edit: FolderEdit, layer: Layer, image: string): (() => Promise<void>) | undefined {
  const pins = layer.setters.flatMap((setter) => {
    if (setter.type !== 'patch' || !setter.slot.file.endsWith(LATE) || !edit.isOwnInput(layer, setter.slot.file))
      return [];
    const type = identityOf(setter.body);
    const blanked = parseJson(stringifyJson(setter.body).replaceAll(`"image":${stringifyJson(image)}`, '"image":""'));
    const paths = changesBetween(setter.body, blanked).map(({ path }) => path);
    return type && paths.length > 0
      ? { setter, body: paths.reduce((now, path) => withoutLine(type, now, path, now), setter.body) }
      : [];
  });
  if (pins.length === 0) return undefined;
  return async () => {
    for (const { setter, body } of pins.toReversed()) await setPatch(edit, { layer, setter }, body);
  };
}
