import {
  type FieldPath,
  groupBy,
  isJsonObject,
  itemsAt,
  type Json,
  type JsonObject,
  keysOf,
  textAt,
  tryReading,
  valueAt,
} from '#core/data';
import { member } from './values.ts';

/** A field's name; a list's item itself, which is found by its key fields; or, in brackets, a member of a set. */
export type OwnedStep = string | JsonObject | [Json];

/** An entry of `managedFields`, narrowed to one field. */
export interface Owner {
  readonly name: string;
  readonly subresource: string;
  readonly apiVersion: string | undefined;
  /** It wrote by server-side apply. */
  readonly applies: boolean;
  /** What it owns there, as in `fieldsV1`. */
  readonly fields: Json;
}

/** A manager that applies one of these spellings owns that one, while the server stores the other. */
const APPLIED_AS: ReadonlyMap<string, string> = new Map([
  ['data', 'stringData'],
  ['serviceAccountName', 'serviceAccount'],
  ['clusterIP', 'clusterIPs'],
]);

/** A list's item is `k:` and its key fields as JSON. */
interface ItemEntry {
  readonly key: [field: string, value: Json][];
  readonly fields: Json;
}

/** For each list that was looked into, its items by the name and then the value of their first key field. */
const indexes = new WeakMap<JsonObject, [field: string, Map<Json | undefined, ItemEntry[]>][]>();

function itemsLike(item: JsonObject, list: JsonObject): ItemEntry[] {
  if (!indexes.has(list)) {
    const entries = Object.entries(list).flatMap(([entry, fields]) => {
      const key = entry.startsWith('k:') && tryReading((): unknown => JSON.parse(entry.slice(2)));
      return isJsonObject(key) ? { key: Object.entries(key), fields } : [];
    });
    const byField = [...groupBy(entries, ({ key }) => key[0]?.[0] ?? '')];
    indexes.set(
      list,
      byField.map(([field, own]) => [field, groupBy(own, ({ key }) => key[0]?.[1])]),
    );
  }
  return (indexes.get(list) ?? []).flatMap(([field, byValue]) =>
    Object.hasOwn(item, field) ? (byValue.get(item[field]) ?? []) : [...byValue.values()].flat(),
  );
}

function descend(fields: Json, step: OwnedStep): (Json | undefined)[] {
  if (!isJsonObject(fields)) return [];
  if (Array.isArray(step)) return [member(fields, `v:${JSON.stringify(String(step[0]))}`)];
  if (typeof step === 'string') {
    const alias = APPLIED_AS.get(step);
    return [member(fields, `f:${step}`), alias && member(fields, `f:${alias}`)];
  }
  // A cleaned item lacks the key fields that have their defaults.
  const matches = ([field, value]: [string, Json]): boolean =>
    (member(step, field) ?? (field === 'protocol' ? 'TCP' : value)) === value;
  return itemsLike(step, fields).flatMap((entry) => (entry.key.every(matches) ? [entry.fields] : []));
}

/** Those of a field's owners that name what `step` leads to, or something below it. */
export function ownersBelow(owners: readonly Owner[], step: OwnedStep): Owner[] {
  // This runs for every field of every object, and loops are several times faster here than `flatMap`.
  const below: Owner[] = [];
  for (const { name, subresource, apiVersion, applies, fields: all } of owners) {
    for (const fields of descend(all, step)) {
      if (fields !== undefined) below.push({ name, subresource, apiVersion, applies, fields });
    }
  }
  return below;
}

/** Who set the field at `path`, or something below it. */
export function ownersOf(object: JsonObject, path: readonly OwnedStep[]): Owner[] {
  const all = itemsAt(object, ['metadata', 'managedFields']).map((entry) => ({
    name: textAt(entry, ['manager']) ?? '',
    subresource: textAt(entry, ['subresource']) ?? '',
    apiVersion: textAt(entry, ['apiVersion']),
    applies: textAt(entry, ['operation']) === 'Apply',
    fields: valueAt(entry, ['fieldsV1']) ?? {},
  }));
  return path.reduce(ownersBelow, all);
}

/** Whether an owner has the field as one value, as with an atomic list or map. */
export function ownsWhole({ fields }: Owner): boolean {
  return keysOf(fields).length === 0;
}

export function itemStep(item: Json): OwnedStep {
  return isJsonObject(item) ? item : [item];
}

/** A path into `document`, as `ownersOf` takes it. */
export function ownedSteps(document: JsonObject, path: FieldPath): OwnedStep[] {
  return path.map((step, index) =>
    typeof step === 'string' ? step : itemStep(valueAt(document, path.slice(0, index + 1)) ?? null),
  );
}

/**
 * Whether admission or an allocator put this field here. Both run after ownership is recorded, so nobody owns what
 * they add. The answer is yes only if somebody owns `sibling`, which shows that ownership was recorded at all.
 */
export function isUnrequested(object: JsonObject, path: OwnedStep[], sibling: OwnedStep[]): boolean {
  return ownersOf(object, path).length === 0 && ownersOf(object, sibling).length > 0;
}
