import { posix } from 'node:path';
import { isJsonObject, type JsonObject, sameJson } from '#core/data';
import { type AppliedPatch, fileAndLine, type Layer, patchBetween, rebase } from '#core/manifest/kustomize';
import { fileStem, isWithin } from '#core/paths';
import type { FolderEdit } from './folder-edit.ts';
import { freePath } from './free-path.ts';
import { refusal } from './refusal.ts';
import { type Found, nameOf } from './resolve.ts';
import { SourceFile } from './source-file.ts';

/** How a kustomization in `layer` names a file. */
export function entryFor(layer: Layer, path: string): string {
  return posix.relative(`/${layer.directory}`, `/${path}`);
}

/** Whether a patch is about this object alone, and belongs to a layer that Backflow may edit. */
export function isOwnPatch(edit: FolderEdit, { layer, patch }: AppliedPatch, { key }: Found): boolean {
  return edit.mayEdit(layer) && (!patch.target || (patch.target.name === key.name && patch.target.kind === key.kind));
}

/** A patch's file, if it is in the folder and no other entry names it. */
async function unsharedFile(edit: FolderEdit, { patch: { path } }: AppliedPatch): Promise<SourceFile | undefined> {
  const isUnshared = path !== undefined && isWithin(edit.catalog.folder, path) && edit.graph.patchUses(path) === 1;
  return isUnshared ? edit.get(path) : undefined;
}

export async function addPatch(edit: FolderEdit, layer: Layer, { key }: Found, body: JsonObject): Promise<void> {
  const relative = `patches/${fileStem(`${key.kind.toLowerCase()}-${key.name}`)}.yaml`;
  const { path } = await freePath(edit, { directory: layer.directory, relative, key });
  edit.put(path, SourceFile.of(path, body));
  await edit.changeList(layer, 'patches', (entries) => [...entries, { path: entryFor(layer, path) }]);
}

export async function removePatch(edit: FolderEdit, applied: AppliedPatch, { key }: Found): Promise<void> {
  const { layer, patch } = applied;
  const file = await unsharedFile(edit, applied);
  if (file) edit.put(file.path, file.removeDocument(patch.index));
  if (patch.siblings === 1) await edit.changeList(layer, patch.field, (entries) => entries.toSpliced(patch.entry, 1));
  else if (file) await edit.reload(layer);
  else {
    const message = `the patch for ${nameOf(key)} shares its entry with others; move it to a file of its own`;
    throw refusal('KustomizeConflict', `${fileAndLine(layer, patch.field)}: ${message}`);
  }
}

/** The ways to record a change as a patch: by editing the existing one, by writing it anew, or in a new one. */
export const PATCH_STYLES = ['amend', 'rewrite', 'add'] as const;

/** Patches the object in `layer` so that the build should give `wanted`. Gives false if `style` does not apply. */
export async function patchTowards(
  edit: FolderEdit,
  { found, layer, wanted }: { found: Found; layer: Layer; wanted: JsonObject },
  style: (typeof PATCH_STYLES)[number],
): Promise<boolean> {
  const { built } = found;
  if (style === 'add') {
    const patched = built.stages.get(layer)?.patched;
    if (patched) await addPatch(edit, layer, found, patchBetween(patched, rebase(patched, built.document, wanted)));
    return patched !== undefined;
  }
  const applied = built.applied.findLast((one) => one.layer === layer && isOwnPatch(edit, one, found));
  const file = applied && (await unsharedFile(edit, applied));
  if (!applied?.after || !file || !isJsonObject(applied.patch.body)) return false;
  const { before, after, patch } = applied;
  const next = patchBetween(before, rebase(after, built.document, wanted));
  const body = style === 'amend' ? rebase(applied.patch.body, patchBetween(before, after), next) : next;
  const emptyPatch = patchBetween(before, before);
  if (sameJson(body, emptyPatch)) await removePatch(edit, applied, found);
  else {
    edit.put(file.path, file.splice(patch.index, body));
    await edit.reload(layer);
  }
  return true;
}
