import {
  attempt,
  isJsonObject,
  type Json,
  type JsonObject,
  keysOf,
  mapFromKeys,
  Problem,
  sameField,
  valueAt,
} from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import type { LedgerEntry } from '#core/state';
import { ROUND_FULL } from '../lane/cluster-reader.ts';
import type { LaneContext } from '../lane/lane-context.ts';
import type { Observation } from '../steps/observation.ts';

// The ledger follows an object at its type's mirrored version. A file at another one is edited at its own, and only the
// API server can convert between the two.

async function readAt(
  { cluster, planning }: LaneContext,
  entry: LedgerEntry,
  { live, edited }: Observation,
  version: string,
): Promise<Observation | undefined> {
  const observe = (body: JsonObject): Observation => planning.observe(entry, body, live.autoscaled === true, edited);
  const { body } = await cluster.read(entry.object, version);
  const { uid, resourceVersion } = readMetadata(body);
  if (!body || uid !== live.uid) return undefined;
  if (resourceVersion === live.resourceVersion) return observe(body);
  // A write to `status` gives a new resourceVersion too.
  const { body: mirrored } = await cluster.read(entry.object);
  if (!mirrored) return undefined;
  const [converted, now] = [observe(body), observe(mirrored).live];
  const isOneState =
    now.resourceVersion === resourceVersion ||
    (now.metadataHash !== undefined && now.metadataHash === converted.live.metadataHash);
  return isOneState && now.hash === live.hash ? converted : undefined;
}

/** A round's steps are rehearsed and can be made again after a lost race, and have to come out the same each time. */
const conversions = new WeakMap<Observation, { version: string; result: Observation | undefined }>();

/** The same state at another version. `undefined` if the object has changed or gone since, or the round is full. */
export async function observeAt(
  lane: LaneContext,
  entry: LedgerEntry,
  seen: Observation,
  version: string,
): Promise<Observation | undefined> {
  const known = conversions.get(seen);
  if (known?.version === version) return known.result;
  const { value: result, issue } = await attempt(() => readAt(lane, entry, seen, version));
  if (issue && issue.reason !== ROUND_FULL)
    throw new Problem('NotConverted', `its file is at ${version}, and ${issue.message}`);
  conversions.set(seen, { version, result });
  return result;
}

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
  if (areMaps(sides)) return mapFromKeys(keysIn(sides), (key) => baseOf(below(sides, key), ownFieldsChanged));
  const isShared = sameField(after, converted) && (after !== undefined || before !== undefined);
  if (isShared) return before;
  return ownFieldsChanged ? file : converted;
}

/**
 * The state before a change, at the file's version, for a merge by field. No server can convert a past state. So fields
 * that both versions have alike are taken as they were, and the others count as changed together or not at all.
 */
export function convertBase(sides: Record<keyof Sides, JsonObject>): JsonObject {
  const base = baseOf(sides, changesOwnFields(sides));
  return isJsonObject(base) ? base : sides.converted;
}
