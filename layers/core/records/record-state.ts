import * as z from 'zod';
import { type Issue, isJsonObject, issueOf, type JsonObject, jsonObjectSchema, sameJson, tryReading } from '#core/data';
import { itemKeys, type Slot } from '#core/state';
import { KINDS, type Kind, type SpecOf } from './kinds.ts';
import { parseSpec, writtenSpec } from './read-spec.ts';
import { type RecordRef, recordKey } from './record-ref.ts';
import type { RecordItem } from './records-table.ts';
import { conditionSchema } from './status.ts';

/** What decisions about a record rest on. Tenants cannot write it, and it outlasts the record until clean-up ends. */
export const recordStateSchema = z.object({
  uid: z.string(),
  createdAt: z.number(),
  generation: z.number(),
  specHash: z.string(),
  /** The last spec that passed its schema, as it was written, with immutable fields at their first values. */
  accepted: jsonObjectSchema.optional(),
  /** See `KindDefinition.facts`. */
  facts: z.unknown().optional(),
  /** The records and groups whose changes ring this one, and the groups that it belongs to. */
  watches: z.array(z.string()),
  groups: z.array(z.string()),
  /** Links that a run may have left half changed: the watch may be gone, or the group's watchers not rung. */
  unsettled: z.array(z.string()).optional(),
  /** The last transition that reached the event bus. */
  notified: z.enum(['Ready', 'Failed', 'Recovered']).optional(),
  /** A hash of what its watchers were last rung about. */
  announced: z.string().optional(),
  conditions: z.array(conditionSchema),
  handledRequest: z.string().optional(),
  /** Runs in a row that have to be retried. */
  failures: z.number(),
  /** The record was deleted, and its clean-up has begun. */
  removed: z.boolean().optional(),
});
export type RecordState = z.infer<typeof recordStateSchema>;

export function recordStateSlot(ref: RecordRef): Slot<RecordState> {
  return { ...itemKeys.recordState(recordKey(ref)), schema: recordStateSchema };
}

export interface Acceptance<K extends Kind> {
  /** The spec in force, as written and as parsed. Missing if the record has never been valid. */
  readonly accepted?: JsonObject;
  readonly spec?: SpecOf<K>;
  /** Why that is not the stored spec: `InvalidSpec` or `ImmutableFieldChanged`. */
  readonly problem?: Issue;
}

function immutableValue(spec: unknown, name: string, ref: RecordRef): unknown {
  const value = isJsonObject(spec) ? spec[name] : undefined;
  // Spelling out a reference's default namespace changes nothing.
  return name.endsWith('Ref') && isJsonObject(value)
    ? { ...value, namespace: value.namespace ?? ref.namespace }
    : value;
}

/** Works out the spec in force from the stored one and the one last accepted. */
export function acceptSpec<K extends Kind>(
  ref: RecordRef<K>,
  item: RecordItem,
  last: JsonObject | undefined,
): Acceptance<K> {
  // A later release may refuse what an earlier one accepted, and the record must still be editable then.
  const before = last && tryReading(() => parseSpec(ref, last));
  try {
    const accepted = writtenSpec(ref, item.spec);
    const spec = parseSpec(ref, accepted);
    const changed = KINDS[ref.kind].immutable.filter(
      (name) => before && !sameJson(immutableValue(before, name, ref), immutableValue(spec, name, ref)),
    );
    if (!last || changed.length === 0) return { accepted, spec };
    const pinned = { ...accepted, ...Object.fromEntries(changed.map((name) => [name, last[name] ?? null])) };
    const message =
      `${changed.map((name) => `spec.${name}`).join(' and ')} is immutable, so the first value stays in force. ` +
      'Change it back, or delete the record and create it again';
    return { accepted: pinned, spec: parseSpec(ref, pinned), problem: { reason: 'ImmutableFieldChanged', message } };
  } catch (error) {
    return { accepted: before && last, spec: before, problem: issueOf(error) };
  }
}
