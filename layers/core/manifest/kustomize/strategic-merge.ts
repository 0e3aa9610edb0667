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
import { patchMergeKeyOf } from '#core/manifest/object';
import { itemLabel } from './compare.ts';
import type { Identity } from './identity.ts';
import { NotModelled } from './pattern.ts';

const DIRECTIVE = '$patch';

type Maybe = Json | undefined;

const SECOND_KEYS: Record<string, string> = {
  containerPort: 'protocol',
  port: 'protocol',
  topologyKey: 'whenUnsatisfiable',
};

/** The fields by which kustomize matches a list's items: none for a set of scalars, `undefined` if it is replaced. */
export function mergeKeysOf({ group, kind }: Identity, path: FieldPath): string[] | undefined {
  // Kustomize merges `finalizers` for the same types as `ownerReferences`.
  if (path.join('.') === 'metadata.finalizers' && patchMergeKeyOf(group, kind, ['metadata', 'ownerReferences']))
    return [];
  const key = patchMergeKeyOf(group, kind, path);
  if (key === undefined) return undefined;
  const second = SECOND_KEYS[key];
  return second ? [key, second] : [key];
}

export function jsonTypeOf(value: Json): 'list' | 'map' | 'scalar' {
  if (Array.isArray(value)) return 'list';
  return isJsonObject(value) ? 'map' : 'scalar';
}

function notModelled(what: string, path: FieldPath): NotModelled {
  return new NotModelled(`a patch that meets ${what} at ${path.join('.') || 'the top level'}`);
}

function directiveOf(patch: Maybe, path: FieldPath): Maybe {
  const directive = valueAt(patch, [DIRECTIVE]);
  if (directive === undefined || directive === 'merge') return undefined;
  if (directive === 'delete' || directive === 'replace') return directive;
  throw notModelled('an unknown `$patch`', path);
}

/** Kustomize loses or ignores items whose keys repeat, or of which only some name the second key. */
function checkKeys(lists: [old: Json[], patch: Json[]], [key = '', second]: string[], path: FieldPath): void {
  const hasSecond = (item: Json): boolean => second !== undefined && valueAt(item, [second]) !== undefined;
  for (const items of lists) {
    const seen = new Map<string, Json[]>();
    for (const item of items) {
      if (valueAt(item, [key]) === undefined) throw notModelled(`an item without \`${key}\``, path);
      const label = itemLabel(item, [key]);
      const sameKey = seen.get(label) ?? [];
      const repeats = (other: Json): boolean =>
        !hasSecond(item) || sameField(valueAt(other, [second ?? key]), valueAt(item, [second ?? key]));
      if (sameKey.some(repeats)) throw notModelled(`a repeated \`${key}\``, path);
      seen.set(label, [...sameKey, item]);
    }
  }
  const all = lists.flat();
  if (lists.every((items) => items.length > 0) && all.some(hasSecond) && !all.every(hasSecond)) {
    throw notModelled(`items with and without \`${second}\``, path);
  }
}

function mergeList(type: Identity, old: Json[], patch: Json[], keys: string[], path: FieldPath): Maybe {
  const marker = patch.find((item) => isJsonObject(item) && sameField(Object.keys(item), [DIRECTIVE]));
  const directive = directiveOf(marker, path);
  if (directive === 'delete') return undefined;
  const changes = patch.filter((item) => item !== marker);
  const items = directive === 'replace' ? [] : old;
  if (keys.length === 0) return [...new Set([...changes, ...items])];
  checkKeys([items, changes], keys, path);
  const keyOf = (item: Json): string => itemLabel(item, keys);
  const oldItems = new Map(items.map((item) => [keyOf(item), item]));
  const patchItems = new Map(changes.map((item) => [keyOf(item), item]));
  // The patch's items go first. With two keys in use, only those that are new do.
  const twoKeys = keys.slice(1).some((key) => items.some((item) => valueAt(item, [key]) !== undefined));
  const order = new Set([
    ...[...patchItems.keys()].filter((key) => !twoKeys || !oldItems.has(key)),
    ...oldItems.keys(),
  ]);
  return [...order].flatMap((key, index) => {
    if (directiveOf(patchItems.get(key), path) === 'replace') throw notModelled('`$patch: replace` in an item', path);
    const merged = mergeValue(type, oldItems.get(key), patchItems.get(key), [...path, index]);
    return merged === undefined ? [] : [merged];
  });
}

function mergeMap(type: Identity, old: JsonObject, patch: JsonObject, path: FieldPath): JsonObject | undefined {
  const directive = directiveOf(patch, path);
  if (directive === 'delete') return undefined;
  const kept = directive === 'replace' ? {} : old;
  const keys = keysOfBoth(kept, patch).filter((key) => key !== DIRECTIVE);
  return mapFromKeys(keys, (key) => mergeValue(type, valueAt(kept, [key]), valueAt(patch, [key]), [...path, key]));
}

/** Kustomize walks the whole object, so fields that the patch does not mention come through here too. */
function mergeValue(type: Identity, old: Maybe, patch: Maybe, path: FieldPath): Maybe {
  if (patch === null) return undefined;
  const value = patch ?? old;
  if (value === undefined || value === null) return value;
  if (old !== undefined && old !== null && jsonTypeOf(old) !== jsonTypeOf(value)) {
    throw notModelled(`a ${jsonTypeOf(old)} with a ${jsonTypeOf(value)}`, path);
  }
  if (isJsonObject(value)) return mergeMap(type, isJsonObject(old) ? old : {}, isJsonObject(patch) ? patch : {}, path);
  if (Array.isArray(value)) {
    const keys = mergeKeysOf(type, path);
    return keys ? mergeList(type, Array.isArray(old) ? old : [], Array.isArray(patch) ? patch : [], keys, path) : value;
  }
  // Kustomize keeps the old value's quotes, and a string that looks like a number or a boolean must have had some.
  return typeof old === 'string' && /^(-?[\d.]*|true|false)$/.test(old) ? String(value) : value;
}

/** The object after a strategic-merge patch as kustomize applies it, or `undefined` if the patch deletes it. */
export function applyPatch(type: Identity, document: JsonObject, patch: JsonObject): JsonObject | undefined {
  const merged = mergeMap(type, document, patch, []);
  if (!merged) return undefined;
  const { namespace: _named, ...metadata } = isJsonObject(merged.metadata) ? merged.metadata : {};
  const namespace = valueAt(document, ['metadata', 'namespace']);
  return {
    ...merged,
    apiVersion: document.apiVersion ?? null,
    kind: type.kind,
    metadata: { ...metadata, name: type.name, ...(namespace !== undefined && { namespace }) },
  };
}
