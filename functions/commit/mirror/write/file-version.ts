import { attempt, type JsonObject, Problem } from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import type { LedgerEntry } from '#core/state';
import { ROUND_FULL } from '../lane/cluster-reader.ts';
import type { LaneContext } from '../lane/lane-context.ts';
import type { Observation } from '../steps/observation.ts';
import { convertContent } from './convert-past.ts';

// The ledger follows an object at its type's mirrored version. A file at another one is edited at its own, and only the
// API server can convert between the two.

async function readAt(
  { cluster, planning }: LaneContext,
  entry: LedgerEntry,
  seen: Observation,
  version: string,
  file: JsonObject,
): Promise<Observation | undefined> {
  const { live, edited } = seen;
  const observe = (body: JsonObject): Observation => planning.observe(entry, body, live.autoscaled === true, edited);
  const { body } = await cluster.read(entry.object, version);
  const { uid, resourceVersion } = readMetadata(body);
  if (!body || uid !== live.uid) return undefined;
  const converted = observe(body);
  if (resourceVersion === live.resourceVersion) return converted;
  // The object has moved on. Its present state at both versions shows which fields they have alike.
  const { body: mirrored } = await cluster.read(entry.object);
  if (!mirrored || readMetadata(mirrored).resourceVersion !== resourceVersion) return undefined;
  const content = convertContent(seen.content, observe(mirrored).content.document, converted.content, file);
  return content && { ...seen, id: converted.id, content };
}

/** A round's steps are rehearsed and can be made again after a lost race, and have to come out the same each time. */
const conversions = new WeakMap<Observation, { version: string; result: Observation | undefined }>();

/** The same state at another version. `undefined` if that can no longer be told, or the round is full. */
export async function observeAt(
  lane: LaneContext,
  entry: LedgerEntry,
  seen: Observation,
  version: string,
  file: JsonObject,
): Promise<Observation | undefined> {
  const known = conversions.get(seen);
  if (known?.version === version) return known.result;
  const { value: result, issue } = await attempt(() => readAt(lane, entry, seen, version, file));
  if (issue && issue.reason !== ROUND_FULL)
    throw new Problem('NotConverted', `its file is at ${version}, and ${issue.message}`);
  conversions.set(seen, { version, result });
  return result;
}
