import { isJsonObject, type Json, type JsonObject, keysOf, mapFromKeys, sameField, valueAt } from '#core/data';
import type { Content } from '#core/state';

// No server can convert an object's past state. But fields that two versions have alike can be taken as they were.

/** A field of the object before and after a change, at the mirrored version; after it at the file's; and in the file. */
type Sides = Record<'before' | 'after' | 'converted' | 'file', Json | undefined>;

function below({ before, after, converted, file }: Sides, key: string): Sides {
  const at = (value: Json | undefined): Json | undefined => valueAt(value, [key]);
  return { before: at(before), after: at(after), converted: at(converted), file: at(file) };
}

function keysIn(sides: Sides): Set<string> {
  return new Set(Object.values(sides).flatMap(keysOf));
}

function areMaps({ after, converted }: Sides): boolean {
  return (
    [after, converted].some(isJsonObject) && [after, converted].every((one) => one === undefined || isJsonObject(one))
  );
}

/** Whether something changed that the file's version spells in another way. */
function changesOwnFields(sides: Sides): boolean {
  const { before, after, converted, file } = sides;
  if (sameField(before, after)) return false;
  if (areMaps(sides)) return [...keysIn(sides)].some((key) => changesOwnFields(below(sides, key)));
  return !sameField(after, converted) || (after === undefined && file === undefined);
}

function baseOf(sides: Sides, ownFieldsChanged: boolean): Json | undefined {
  const { before, after, converted, file } = sides;
  if (!ownFieldsChanged && sameField(before, after)) return converted;
  if (areMaps(sides)) {
    const map = mapFromKeys(keysIn(sides), (key) => baseOf(below(sides, key), ownFieldsChanged));
    return before === undefined && keysOf(map).length === 0 ? undefined : map;
  }
  const isShared = sameField(after, converted) && (after !== undefined || before !== undefined);
  if (isShared) return before;
  return ownFieldsChanged ? file : converted;
}

/**
 * The state before a change, at the file's version, for a merge by field. The fields that the versions spell
 * differently count as changed together or not at all.
 */
export function convertBase(sides: Record<keyof Sides, JsonObject>): JsonObject {
  const base = baseOf(sides, changesOwnFields(sides));
  return isJsonObject(base) ? base : sides.converted;
}

/** A past state at the version of `converted`, which is `now` there. `undefined` unless all that differs is alike in both. */
export function convertContent(
  past: Content,
  now: JsonObject,
  converted: Content,
  file: JsonObject,
): Content | undefined {
  if (sameField(past.document, now)) return converted;
  const sides = { before: past.document, after: now, converted: converted.document, file };
  if (changesOwnFields(sides)) return undefined;
  const document = convertBase(sides);
  const stillOptional = converted.optional?.filter((path) =>
    sameField(valueAt(document, path), valueAt(converted.document, path)),
  );
  return { document, keep: past.keep, optional: [...(past.optional ?? []), ...(stillOptional ?? [])] };
}
