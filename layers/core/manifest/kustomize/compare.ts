import {
  canonicalJson,
  type FieldPath,
  isJsonObject,
  type Json,
  type JsonObject,
  keysOf,
  sameField,
  sameJson,
  setKey,
  valueAt,
} from '#core/data';
import { listKeyOf } from '#core/manifest/object';

/** The keys of either map, those of the first in front. */
export function keysOfBoth(a: Json | undefined, b: Json | undefined): string[] {
  return [...new Set([...keysOf(a), ...keysOf(b)])];
}

/** The first field in which two values differ. */
export function firstDifference(a: Json | undefined, b: Json | undefined): FieldPath | undefined {
  if (sameField(a, b)) return undefined;
  let steps: FieldPath = [];
  if (Array.isArray(a) && Array.isArray(b)) steps = [...a.keys()];
  else if (isJsonObject(a ?? {}) && isJsonObject(b ?? {})) steps = keysOfBoth(a, b);
  for (const step of steps) {
    const rest = firstDifference(valueAt(a, [step]), valueAt(b, [step]));
    if (rest) return [step, ...rest];
  }
  return [];
}

/** What tells a list's item from the others, given the fields that key the list. */
export function itemLabel(item: Json, key: readonly string[]): string {
  return canonicalJson(key.map((field) => valueAt(item, [field])));
}

function rebaseMap(source: JsonObject, from: JsonObject, to: JsonObject, path: FieldPath): JsonObject {
  const result: JsonObject = {};
  for (const key of keysOfBoth(source, to)) {
    const value = rebaseValue(valueAt(source, [key]), valueAt(from, [key]), valueAt(to, [key]), [...path, key]);
    if (value !== undefined) setKey(result, key, value);
  }
  return result;
}

function rebaseList(source: Json[], from: Json[], to: Json[], path: FieldPath): Json[] {
  const key = listKeyOf(path, to);
  if (key === undefined) {
    if (source.length !== from.length || from.length !== to.length) return to;
    return to.map((item, index) => rebaseValue(source[index], from[index], item, [...path, index]) ?? item);
  }
  const label = (item: Json): string => itemLabel(item, key);
  const twin = (items: Json[], item: Json): Json | undefined => items.find((other) => label(other) === label(item));
  const orderIn = (items: Json[], others: Json[]): Json[] => items.filter((item) => twin(others, item)).map(label);
  // The source keeps its own order, which patches may have changed, unless items were added or moved.
  const moved = !sameJson(orderIn(from, to), orderIn(to, to));
  const order = moved ? [...to, ...source.filter((item) => !twin(to, item))] : source;
  const items = [...order, ...to.filter((item) => !twin(order, item))];
  return items.flatMap((item, index) => {
    const [own, old, wanted] = [twin(source, item), twin(from, item), twin(to, item)];
    const value = rebaseValue(own, old, wanted, [...path, index]);
    return value === undefined ? [] : [own === undefined ? (wanted ?? value) : value];
  });
}

type Maybe = Json | undefined;

function rebaseValue(source: Maybe, from: Maybe, to: Maybe, path: FieldPath): Maybe {
  if (sameField(from, to)) return source;
  if (isJsonObject(from) && isJsonObject(to)) return rebaseMap(isJsonObject(source) ? source : {}, from, to, path);
  if (Array.isArray(source) && Array.isArray(from) && Array.isArray(to)) return rebaseList(source, from, to, path);
  return to;
}

/** Makes the change from `from` to `to` in `source`, leaving out whatever kustomize added on the way to `from`. */
export function rebase(source: JsonObject, from: JsonObject, to: JsonObject): JsonObject {
  return rebaseMap(source, from, to, []);
}
