import {
  type FieldPath,
  isJsonObject,
  type Json,
  type JsonObject,
  keysOfBoth,
  mapFromKeys,
  sameField,
  valueAt,
} from '#core/data';
import { type Identity, identityOf } from './identity.ts';
import { jsonTypeOf, mergeKeysOf } from './strategic-merge.ts';

const REPLACE = { $patch: 'replace' };

/** Kustomize fails when a map, list or scalar becomes another, and may keep a string's quotes on a number. */
function cannotMerge(from: JsonObject, to: JsonObject): boolean {
  return Object.entries(to).some(([key, value]) => {
    const old = valueAt(from, [key]) ?? value;
    if (old === null || value === null) return false;
    return jsonTypeOf(old) !== jsonTypeOf(value) || (typeof old === 'string' && typeof value !== 'string');
  });
}

function listChanges(type: Identity, from: Json[], to: Json[], path: FieldPath): Json[] {
  const keys = mergeKeysOf(type, path);
  if (!keys) return to;
  const [key] = keys;
  const whole = [...to, REPLACE];
  if (key === undefined || keys.length > 1) return whole;
  const keyOf = (item: Json): Json => valueAt(item, [key]) ?? null;
  const oldItems = new Map(from.map((item) => [keyOf(item), item]));
  const wanted = new Set(to.map(keyOf));
  // Kustomize moves the items that a patch names to the front, so those before a change are named as well.
  let named = to.length;
  for (const old of from.toReversed()) {
    if (named > 0 && sameField(old, to[named - 1])) named--;
  }
  const changes: Json[] = [];
  for (const [index, item] of to.slice(0, named).entries()) {
    const old = oldItems.get(keyOf(item));
    if (!isJsonObject(old) || !isJsonObject(item)) changes.push(item);
    else if (cannotMerge(old, item)) return whole;
    else changes.push({ [key]: keyOf(item), ...mapChanges(type, old, item, [...path, index]) });
  }
  const removed = [...oldItems.keys()].filter((value) => !wanted.has(value));
  return [...changes, ...removed.map((value) => ({ [key]: value, $patch: 'delete' }))];
}

function mapChanges(type: Identity, from: JsonObject, to: JsonObject, path: FieldPath): JsonObject {
  if (path.length > 0 && cannotMerge(from, to)) return { ...REPLACE, ...to };
  return mapFromKeys(keysOfBoth(to, from), (key) => {
    const old = valueAt(from, [key]);
    const value = valueAt(to, [key]);
    if (sameField(old, value)) return undefined;
    if (isJsonObject(old) && isJsonObject(value)) return mapChanges(type, old, value, [...path, key]);
    if (Array.isArray(old) && Array.isArray(value)) return listChanges(type, old, value, [...path, key]);
    return value ?? null;
  });
}

/** The strategic-merge patch that turns one version of an object into another. */
export function patchBetween(from: JsonObject, to: JsonObject): JsonObject {
  const type = identityOf(from);
  if (!type) return to;
  const { metadata, apiVersion: _version, ...changes } = mapChanges(type, from, to, []);
  const { name, namespace } = type;
  return {
    apiVersion: from.apiVersion ?? null,
    kind: type.kind,
    metadata: { name, ...(namespace ? { namespace } : {}), ...(isJsonObject(metadata) ? metadata : {}) },
    ...changes,
  };
}

export function deletePatch(document: JsonObject): JsonObject {
  return { ...patchBetween(document, document), $patch: 'delete' };
}
