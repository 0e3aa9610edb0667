import { type FieldPath, isJsonObject, itemsAt, type Json, keysOf, mapFromKeys, sameField, valueAt } from '#core/data';
import { member } from './values.ts';

// A schema here is a custom resource's, in OpenAPI v3.

function schemaBelow(schema: Json | undefined, step: string | number): Json | undefined {
  if (typeof step === 'number') return member(schema, 'items');
  return valueAt(schema, ['properties', step]) ?? member(schema, 'additionalProperties');
}

/** A value as the server stores it, with the defaults inside it filled in. */
function defaulted(given: Json | undefined, schema: Json | undefined): Json | undefined {
  const value = given === undefined ? member(schema, 'default') : given;
  if (Array.isArray(value)) return value.map((item) => defaulted(item, schemaBelow(schema, 0)) ?? null);
  if (!isJsonObject(value)) return value;
  const keys = new Set([...keysOf(value), ...keysOf(member(schema, 'properties'))]);
  return mapFromKeys(keys, (key) => defaulted(member(value, key), schemaBelow(schema, key)));
}

/** The paths of the fields that the server would give these very values if they were left out. */
export function schemaDefaults(value: Json | undefined, schema: Json | undefined, path: FieldPath = []): FieldPath[] {
  if (!isJsonObject(schema)) return [];
  if (Array.isArray(value)) return value.flatMap((item, i) => schemaDefaults(item, schema.items, [...path, i]));
  return keysOf(value).flatMap((key) => {
    const inside = schemaDefaults(member(value, key), schemaBelow(schema, key), [...path, key]);
    const isDefault = sameField(member(value, key), defaulted(undefined, valueAt(schema, ['properties', key])));
    return isDefault ? [[...path, key], ...inside] : inside;
  });
}

/** Whether the server refuses an object that lacks just this field. */
export function isRequired(schema: Json | undefined, path: FieldPath): boolean {
  const parent = path.slice(0, -1).reduce(schemaBelow, schema);
  const key = path.at(-1) ?? '';
  return itemsAt(parent, ['required']).includes(key) && valueAt(parent, ['properties', key, 'default']) === undefined;
}
