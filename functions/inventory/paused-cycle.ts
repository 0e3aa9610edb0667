import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { collect, parseJson, stringifyJson } from '#core/data';
import { itemKeys, partitions, prefixes, putOf, type Slot, type StateTable } from '#core/state';
import { type Cycle, cycleSchema } from './cycle.ts';

// A cycle that outlasts an invocation is stored as JSON text in parts, since its unseen objects can outgrow an item.

// At three bytes a character, this still fits an item.
const PART_LENGTH = 120_000;
const headSchema = z.object({ version: z.string(), parts: z.number() });

function headSlot(clusterUid: string): Slot<z.infer<typeof headSchema>> {
  return { ...itemKeys.pausedCycle(clusterUid), schema: headSchema };
}

/** The head is written last, so a crash leaves the earlier version whole. */
export async function pauseCycle(state: StateTable, clusterUid: string, cycle: Cycle): Promise<void> {
  const text = stringifyJson(cycle);
  const version = randomUUID();
  const parts = Array.from({ length: Math.ceil(text.length / PART_LENGTH) }, (_, index) =>
    putOf(
      { ...itemKeys.pausedCyclePart(clusterUid, version, index), schema: z.string() },
      text.slice(index * PART_LENGTH, (index + 1) * PART_LENGTH),
    ),
  );
  await state.putMany(parts);
  await state.put(headSlot(clusterUid), { version, parts: parts.length });
}

/** `undefined` also if it is half deleted, or was stored in another release's format. A new cycle then replaces it. */
export async function pausedCycle(state: StateTable, clusterUid: string): Promise<Cycle | undefined> {
  const head = await state.get(headSlot(clusterUid));
  if (!head) return undefined;
  const range = { pk: partitions.cluster(clusterUid), prefix: prefixes.pausedCycleParts(head.version) };
  const parts = await collect(state.query(z.string(), range));
  if (parts.length !== head.parts) return undefined;
  return cycleSchema.safeParse(parseJson(parts.map(({ value }) => value).join(''))).data;
}

export async function forgetPausedCycle(state: StateTable, clusterUid: string): Promise<void> {
  await state.clear({ pk: partitions.cluster(clusterUid), prefix: prefixes.pausedCycle }, () => true);
}
