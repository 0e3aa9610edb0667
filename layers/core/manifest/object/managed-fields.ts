import { isJsonObject, itemsAt, type Json, type JsonObject, keysOf, textAt, tryReading, valueAt } from '#core/data';
import { member } from './values.ts';

/** A field's name, or a list's item itself, which is found by its key fields. */
export type OwnedStep = string | JsonObject;

function descend(fields: Json | undefined, step: OwnedStep): Json | undefined {
  if (typeof step === 'string') return member(fields, `f:${step}`);
  const entry = keysOf(fields).find((candidate) => {
    // A list's item is `k:` and its key fields as JSON.
    const key = candidate.startsWith('k:') && tryReading((): unknown => JSON.parse(candidate.slice(2)));
    return isJsonObject(key) && Object.entries(key).every(([field, value]) => member(step, field) === value);
  });
  return entry === undefined ? undefined : member(fields, entry);
}

/** Who set the field at `path`, or something below it. */
export function ownersOf(object: JsonObject, path: OwnedStep[]): { name: string; subresource: string }[] {
  return itemsAt(object, ['metadata', 'managedFields'])
    .filter((entry) => path.reduce(descend, valueAt(entry, ['fieldsV1'])) !== undefined)
    .map((entry) => ({ name: textAt(entry, ['manager']) ?? '', subresource: textAt(entry, ['subresource']) ?? '' }));
}

/**
 * Whether admission or an allocator put this field here. Both run after ownership is recorded, so nobody owns what
 * they add. The answer is yes only if somebody owns `sibling`, which shows that ownership was recorded at all.
 */
export function isUnrequested(object: JsonObject, path: OwnedStep[], sibling: OwnedStep[]): boolean {
  return ownersOf(object, path).length === 0 && ownersOf(object, sibling).length > 0;
}
