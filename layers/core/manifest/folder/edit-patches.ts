import { posix } from 'node:path';
import { isJsonObject, type JsonObject, sameJson } from '#core/data';
import { type AppliedPatch, type Layer, patchBetween, placeOf, rebase } from '#core/manifest/kustomize';
import { fileStem, isWithin } from '#core/paths';
import type { Draft } from './draft.ts';
import { freePath } from './free-path.ts';
import { refusal } from './refusal.ts';
import { type Found, nameOf } from './resolve.ts';
import { SourceFile } from './source-file.ts';

/** How a kustomization in `layer` names a file. */
export function entryFor(layer: Layer, path: string): string {
  return posix.relative(`/${layer.directory}`, `/${path}`);
}

/** Whether a patch is about this object alone, and belongs to a layer that Backflow may edit. */
export function isOwnPatch(draft: Draft, { layer, patch }: AppliedPatch, { key }: Found): boolean {
  return draft.owns(layer) && (!patch.target || (patch.target.name === key.name && patch.target.kind === key.kind));
}

async function privateFile(draft: Draft, { patch: { path } }: AppliedPatch): Promise<SourceFile | undefined> {
  const isPrivate = path !== undefined && isWithin(draft.catalog.folder, path) && draft.graph.patchUses(path) === 1;
  return isPrivate ? draft.get(path) : undefined;
}

export async function addPatch(draft: Draft, layer: Layer, { key }: Found, body: JsonObject): Promise<void> {
  const relative = `patches/${fileStem(`${key.kind.toLowerCase()}-${key.name}`)}.yaml`;
  const { path } = await freePath(draft, { directory: layer.directory, relative, key });
  draft.put(path, SourceFile.of(path, body));
  await draft.editList(layer, 'patches', (entries) => [...entries, { path: entryFor(layer, path) }]);
}

export async function removePatch(draft: Draft, applied: AppliedPatch, { key }: Found): Promise<void> {
  const { layer, patch } = applied;
  const file = await privateFile(draft, applied);
  if (file) draft.put(file.path, file.removeDocument(patch.index));
  if (patch.siblings === 1) await draft.editList(layer, patch.field, (entries) => entries.toSpliced(patch.entry, 1));
  else if (file) await draft.reload(layer);
  else {
    const message = `the patch for ${nameOf(key)} shares its entry with others; move it to a file of its own`;
    throw refusal('KustomizeConflict', `${placeOf(layer, patch.field)}: ${message}`);
  }
}

/** How to record a change as a patch: in the words of the existing one, by writing that one anew, or in a new one. */
export type PatchStyle = 'amend' | 'rewrite' | 'add';

/** Patches the object in `layer` so that the build should give `wanted`. Says whether there was anything to try. */
export async function patchTowards(
  draft: Draft,
  { found, layer, wanted }: { found: Found; layer: Layer; wanted: JsonObject },
  style: PatchStyle,
): Promise<boolean> {
  const { built } = found;
  if (style === 'add') {
    const patched = built.stages.get(layer)?.patched;
    if (patched) await addPatch(draft, layer, found, patchBetween(patched, rebase(patched, built.document, wanted)));
    return patched !== undefined;
  }
  const applied = built.applied.findLast((one) => one.layer === layer && isOwnPatch(draft, one, found));
  const file = applied && (await privateFile(draft, applied));
  if (!applied?.after || !file || !isJsonObject(applied.patch.body)) return false;
  const { before, after, patch } = applied;
  const next = patchBetween(before, rebase(after, built.document, wanted));
  const body = style === 'amend' ? rebase(applied.patch.body, patchBetween(before, after), next) : next;
  if (sameJson(body, patchBetween(before, before))) await removePatch(draft, applied, found);
  else {
    draft.put(file.path, file.splice(patch.index, body));
    await draft.reload(layer);
  }
  return true;
}
