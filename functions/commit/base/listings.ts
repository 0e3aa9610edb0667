import { posix } from 'node:path';
import { attempt, isJsonObject, itemsAt, type Json } from '#core/data';
import type { FileTree } from '#core/git';
import { KUSTOMIZATION_FILES } from '#core/manifest/kustomize';
import { readManifestFile } from '#core/manifest/yaml';
import { isWithin, joinPath, parentOf } from '#core/paths';

// A file that a merge keeps or drops against one side needs its entry in `resources` kept or dropped with it.

/** The nearest kustomization above a file, and the entry by which that lists it, if it does. */
export interface Listing {
  readonly path: string;
  readonly entry?: string;
}

export async function readFile(tree: FileTree, path: string): Promise<Buffer | undefined> {
  const file = await tree.stat(path);
  return file?.type === 'file' ? (await tree.read([file])).get(file.oid) : undefined;
}

/** `undefined` if the folder has no kustomization above the file. */
export async function listingOf(tree: FileTree, folder: string, file: string): Promise<Listing | undefined> {
  for (let directory = parentOf(file); isWithin(folder, directory); directory = parentOf(directory)) {
    for (const path of KUSTOMIZATION_FILES.map((name) => joinPath(directory, name))) {
      const content = await readFile(tree, path);
      if (!content) continue;
      const { value } = await attempt(async () => readManifestFile(content, 'yaml').documents[0]?.value);
      const entries = itemsAt(value, ['resources']).filter((entry) => typeof entry === 'string');
      return { path, entry: entries.find((entry) => posix.join(directory, entry) === file) };
    }
    if (directory === '') break;
  }
  return undefined;
}

/** Edits a kustomization's `resources`, unless it is gone or cannot be edited. */
export async function editResources(tree: FileTree, path: string, edit: (entries: Json[]) => Json[]): Promise<void> {
  const content = await readFile(tree, path);
  const { value: text } = await attempt(async () => {
    const file = content && readManifestFile(content, 'yaml');
    const document = file?.documents[0]?.value;
    if (!isJsonObject(document)) return undefined;
    return file?.splice(0, { ...document, resources: edit(itemsAt(document, ['resources'])) });
  });
  if (text !== undefined) await tree.write(path, Buffer.from(text));
}
