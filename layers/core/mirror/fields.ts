import { type FieldPath, isJsonObject, type Json, type JsonObject, valueAt } from '#core/data';
import { listKeyOf } from '#core/manifest/object';
import { encryptedRecipients } from '#core/manifest/sops';

export function isEncrypted(document: JsonObject | undefined): boolean {
  return document !== undefined && encryptedRecipients(document) !== undefined;
}

export function isCiphertext(value: Json): boolean {
  return typeof value === 'string' && value.startsWith('ENC[AES256_GCM,');
}

function memberPath(parent: string, key: string): string {
  if (!/^[\w-]+$/.test(key)) return `${parent}[${JSON.stringify(key)}]`;
  return parent ? `${parent}.${key}` : key;
}

function collectValues(value: Json, path: FieldPath, text: string, values: Map<string, Json>): void {
  if (isJsonObject(value) && Object.keys(value).length > 0) {
    for (const [key, item] of Object.entries(value)) collectValues(item, [...path, key], memberPath(text, key), values);
  } else if (Array.isArray(value) && value.some(isJsonObject)) {
    const key = listKeyOf(path, value);
    for (const [index, item] of value.entries()) {
      const name = key?.flatMap((field) => valueAt(item, [field]) ?? []).join('/') ?? index;
      collectValues(item, [...path, index], `${text}[${name}]`, values);
    }
  } else values.set(text, value);
}

/** Each value by its path, such as `spec.containers[web].image`. A list of scalars is one value. */
export function fieldValues(document: JsonObject | undefined): Map<string, Json> {
  const values = new Map<string, Json>();
  if (document) collectValues(document, [], '', values);
  if (!isEncrypted(document)) return values;
  return new Map([...values].filter(([field]) => !field.startsWith('sops.')));
}
