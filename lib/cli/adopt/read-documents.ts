import { attempt, type Json, tryReading } from '#core/data';
import type { FileTree } from '#core/git';
import { readManifestFile } from '#core/manifest/yaml';

/** A file's documents. One that cannot be read has none here; the folder that uses it names the fault. */
export async function readDocuments(tree: FileTree, path: string): Promise<Json[]> {
  const file = await tree.stat(path);
  const content = file && (await attempt(() => tree.read([file]))).value?.get(file.oid);
  const parsed = content && tryReading(() => readManifestFile(content, path.endsWith('.json') ? 'json' : 'yaml'));
  return parsed?.documents.map(({ value }) => value) ?? [];
}
