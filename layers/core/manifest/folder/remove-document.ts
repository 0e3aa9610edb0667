import { deletePatch } from '#core/manifest/kustomize';
import { encryptedRecipients } from '#core/manifest/sops';
import { findAgain, isEditable } from './choose-edit.ts';
import { dropIdleReplicas } from './edit-entries.ts';
import { addPatch, removePatch } from './edit-patches.ts';
import type { FolderEdit } from './folder-edit.ts';
import { FileProblem } from './refusal.ts';
import { type Found, nameOf } from './resolve.ts';
import { removeResource } from './resources.ts';

/** Takes a document out of its own file, and the file out of `resources` if that leaves it empty. */
export async function removeSource(edit: FolderEdit, { key, source, route }: Found): Promise<void> {
  const { file, line } = source;
  const encrypted = file.documents.filter(({ value }) => encryptedRecipients(value));
  const rest = file.remove(source);
  if (rest && encrypted.length > (source.item === undefined ? 1 : 0)) {
    const message = `SOPS signs the whole file, so ${nameOf(key)} cannot be taken out; give each Secret its own file`;
    throw new FileProblem('EncryptedDocument', { path: file.path, line, message });
  }
  edit.put(file.path, rest);
  const [layer] = route.layers;
  if (layer && !rest) await removeResource(edit, layer, file.path);
}

/** Takes an object out of the build: from its own file, or with a delete patch if it comes from a base. */
export async function removeDocument(edit: FolderEdit, start: Found): Promise<void> {
  const editable = isEditable(edit, start);
  let found = start;
  // Kustomize fails on a patch that names a missing object.
  for (;;) {
    const applied = found.built.applied.find(({ layer, patch }) => !patch.target && (editable || edit.mayEdit(layer)));
    if (!applied) break;
    await removePatch(edit, applied, found);
    found = await findAgain(edit, found);
  }
  const layer = found.route.layers.find((one) => edit.mayEdit(one));
  const patched = layer && found.built.stages.get(layer)?.patched;
  if (editable || !layer || !patched) await removeSource(edit, found);
  else await addPatch(edit, layer, found, deletePatch(patched));
  await dropIdleReplicas(edit, found);
}
