import {
  canonicalJson,
  type FieldPath,
  isJsonObject,
  type Json,
  type JsonObject,
  sameField,
  sameJson,
  setKey,
  valueAt,
} from '#core/data';
import { itemLabel, keysOfBoth } from './compare.ts';
import type { Identity } from './identity.ts';
import { mergeKeysOf } from './merge-keys.ts';
import { NotModelled } from './pattern.ts';

const DIRECTIVE = '$patch';

type Maybe = Json | undefined;

export function shapeOf(value: Json): 'list' | 'map' | 'scalar' {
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
  const named = (item: Json): boolean => second !== undefined && valueAt(item, [second]) !== undefined;
  for (const items of lists) {
    const seen = new Map<string, Json[]>();
    for (const item of items) {
      if (valueAt(item, [key]) === undefined) throw notModelled(`an item without \`${key}\``, path);
      const twins = seen.get(canonicalJson(valueAt(item, [key]))) ?? [];
      const repeats = (twin: Json): boolean =>
        !named(item) || sameField(valueAt(twin, [second ?? key]), valueAt(item, [second ?? key]));
      if (twins.some(repeats)) throw notModelled(`a repeated \`${key}\``, path);
      seen.set(canonicalJson(valueAt(item, [key])), [...twins, item]);
    }
  }
  const all = lists.flat();
  if (lists.every((items) => items.length > 0) && all.some(named) && !all.every(named)) {
    throw notModelled(`items with and without \`${second}\``, path);
  }
}

function mergeList(type: Identity, old: Json[], patch: Json[], keys: string[], path: FieldPath): Maybe {
  const marker = patch.find((item) => isJsonObject(item) && sameJson(Object.keys(item), [DIRECTIVE]));
  const directive = directiveOf(marker, path);
  if (directive === 'delete') return undefined;
  const changes = patch.filter((item) => item !== marker);
  const items = directive === 'replace' ? [] : old;
  if (keys.length === 0) return [...new Set([...changes, ...items])];
  checkKeys([items, changes], keys, path);
  const keyOf = (item: Json): string => itemLabel(item, keys);
  const olds = new Map(items.map((item) => [keyOf(item), item]));
  const news = new Map(changes.map((item) => [keyOf(item), item]));
  // The patch's items go first. With two keys in use, only those that are new do.
  const twoKeys = keys.slice(1).some((key) => items.some((item) => valueAt(item, [key]) !== undefined));
  const order = new Set([...[...news.keys()].filter((key) => !twoKeys || !olds.has(key)), ...olds.keys()]);
  return [...order].flatMap((key, index) => {
    if (directiveOf(news.get(key), path) === 'replace') throw notModelled('`$patch: replace` in an item', path);
    const merged = mergeValue(type, olds.get(key), news.get(key), [...path, index]);
    return merged === undefined ? [] : [merged];
  });
}

function mergeMap(type: Identity, old: JsonObject, patch: JsonObject, path: FieldPath): JsonObject | undefined {
  const directive = directiveOf(patch, path);
  if (directive === 'delete') return undefined;
  const kept = directive === 'replace' ? {} : old;
  const result: JsonObject = {};
  for (const key of keysOfBoth(kept, patch)) {
    if (key === DIRECTIVE) continue;
    const value = mergeValue(type, valueAt(kept, [key]), valueAt(patch, [key]), [...path, key]);
    if (value !== undefined) setKey(result, key, value);
  }
  return result;
}

/** Kustomize walks the whole object, so fields that the patch does not mention come through here too. */
function mergeValue(type: Identity, old: Maybe, patch: Maybe, path: FieldPath): Maybe {
  if (patch === null) return undefined;
  const value = patch ?? old;
  if (value === undefined || value === null) return value;
  if (old !== undefined && old !== null && shapeOf(old) !== shapeOf(value)) {
    throw notModelled(`a ${shapeOf(old)} with a ${shapeOf(value)}`, path);
  }
  if (isJsonObject(value)) return mergeMap(type, isJsonObject(old) ? old : {}, isJsonObject(patch) ? patch : {}, path);
  if (Array.isArray(value)) {
    const keys = mergeKeysOf(type, path);
    return keys ? mergeList(type, Array.isArray(old) ? old : [], Array.isArray(patch) ? patch : [], keys, path) : value;
  }
  // A new value takes the old one's quotes, and a string like this one must have had them.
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
