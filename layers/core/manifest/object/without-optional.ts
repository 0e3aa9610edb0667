import { isJsonObject, type Json, type JsonObject, mapFromKeys, sameField } from '#core/data';
import type { PathSet } from './path-set.ts';
import { childShape, defaultOf, isDroppedByServer, type Shape } from './shape.ts';

/** A map without the `optional` fields below it, and without what they leave empty if that says nothing. */
export function mapWithoutOptional(map: JsonObject, optional: PathSet, shape: Shape, root: JsonObject): JsonObject {
  return mapFromKeys(Object.keys(map), (key) => {
    const below = optional.next.get(key);
    const original = map[key];
    if (!below || original === undefined) return original;
    if (below.ends) return undefined;
    const value = withoutOptional(original, below, childShape(shape, key), root);
    const isEmptied = isDroppedByServer(shape, '', key, value) || sameField(value, defaultOf(shape, key, map, root));
    return isEmptied ? undefined : value;
  });
}

/** The same for any value of the object `root`. */
export function withoutOptional(value: Json, optional: PathSet | undefined, shape: Shape, root: JsonObject): Json {
  if (!optional) return value;
  if (isJsonObject(value)) return mapWithoutOptional(value, optional, shape, root);
  if (!Array.isArray(value)) return value;
  return value.flatMap((item, index) => {
    const below = optional.next.get(index);
    return below?.ends ? [] : [withoutOptional(item, below, childShape(shape, '*'), root)];
  });
}
