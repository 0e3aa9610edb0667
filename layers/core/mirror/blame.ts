import { type Json, sameJson } from '#core/data';
import type { DocumentId } from '#core/paths';
import { fieldValues } from './fields.ts';
import { type HistoryOptions, type ObjectChange, objectHistory } from './history.ts';
import { folderAt, type MirrorReader } from './mirror-reader.ts';

export interface BlamedField {
  readonly field: string;
  readonly value: Json;
  readonly change?: ObjectChange;
}

/** For each field at the tip, the newest change that gave it that value. Gives none if the object is not there. */
export async function blame(mirror: MirrorReader, id: DocumentId, options: HistoryOptions): Promise<BlamedField[]> {
  const folder = await folderAt(mirror, mirror.tip);
  const stored = await folder.read(id);
  if (!stored) return [];
  const current = fieldValues(stored.document);
  const found = new Map<string, ObjectChange>();
  for await (const change of objectHistory(mirror, id, options)) {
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
