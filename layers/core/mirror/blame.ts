import { type Json, type JsonObject, sameJson } from '#core/data';
import { fieldValues } from './fields.ts';
import type { ObjectChange } from './history.ts';

export interface BlamedField {
  readonly field: string;
  readonly value: Json;
  readonly change?: ObjectChange;
}

/** For each field, the newest change that gave it its present value. It stops reading `changes` once all are found. */
export async function blame(document: JsonObject, changes: AsyncIterable<ObjectChange>): Promise<BlamedField[]> {
  const current = fieldValues(document);
  const found = new Map<string, ObjectChange>();
  for await (const change of changes) {
    const before = fieldValues(change.before);
    const after = fieldValues(change.after);
    for (const [field, value] of current) {
      const hasValue = (side: Map<string, Json>): boolean => side.has(field) && sameJson(side.get(field), value);
      if (!found.has(field) && hasValue(after) && !hasValue(before)) found.set(field, change);
    }
    if (found.size === current.size) break;
  }
  return [...current].map(([field, value]) => ({ field, value, change: found.get(field) }));
}
