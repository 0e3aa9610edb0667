import { digest, isJsonObject, type Json, type JsonObject, valueAt } from '#core/data';
import type { StoredObject } from '#core/manifest/folder';
import { decryptDocument } from '#core/manifest/sops';
import { readManifestFile } from '#core/manifest/yaml';
import { readInput } from '../read-files.ts';
import type { Session } from '../session.ts';
import { leavesOf } from './fields.ts';
import type { Mirror } from './mirror.ts';

/** The private keys from `--age-key`, or from the variables that `sops` reads. */
export async function readAgeKeys(session: Session, file: string | undefined): Promise<string[]> {
  const { SOPS_AGE_KEY, SOPS_AGE_KEY_FILE } = session.surroundings.env;
  const path = file ?? SOPS_AGE_KEY_FILE;
  const fromFile = path ? (await readInput(session, path)).toString() : '';
  return [fromFile, SOPS_AGE_KEY ?? ''].filter(Boolean);
}

function substitute(value: Json, plain: ReadonlyMap<Json, Json | undefined>): Json {
  if (Array.isArray(value)) return value.map((item) => substitute(item, plain));
  if (!isJsonObject(value)) return plain.get(value) ?? value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, substitute(item, plain)]));
}

/** The MAC covers the document as its file has it, so that is decrypted, and its values go into kustomize's result. */
export async function decryptStored(
  { repository }: Mirror,
  commit: string,
  { document, path }: StoredObject,
  keys: string[],
): Promise<JsonObject> {
  const tree = await repository.checkout(commit);
  const file = await tree.stat(path);
  const content = (file && (await tree.read([file])).get(file.oid)) ?? '';
  const macOf = (value: Json): Json | undefined => valueAt(value, ['sops', 'mac']);
  const source = readManifestFile(content, 'yaml').documents.find(({ value }) => macOf(value) === macOf(document));
  if (!isJsonObject(source?.value) || digest(source.value) === digest(document)) return decryptDocument(document, keys);
  const opened = leavesOf(await decryptDocument(source.value, keys));
  const sealed = [...leavesOf(source.value)].filter(([, value]) => String(value).startsWith('ENC['));
  const plain = new Map(sealed.map(([field, value]) => [value, opened.get(field)]));
  const members = Object.entries(document).filter(([key]) => key !== 'sops');
  return Object.fromEntries(members.map(([key, value]) => [key, substitute(value, plain)]));
}
