import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { collect, HOUR, parseJson } from '#core/data';
import type { Repository } from '#core/git';
import type { Services } from '#core/runtime';
import { itemKeys, type Put, partitions, putOf, type Slot, type StateTable } from '#core/state';
import { applyEffects, type Effects } from './effects.ts';
import type { Turn } from './turn.ts';

// No host keeps working on a request for this long.
const LANDS_WITHIN_MS = HOUR;
// Fits an item even if it does not compress at all.
const PART_LENGTH = 120_000;

/** A push that is not accounted for yet. Its effects are JSON text: the first part here, the others in items of their own. */
const intentSchema = z.object({
  id: z.string(),
  base: z.string().optional(),
  tip: z.string(),
  /** Its first commit, which shows that it landed even if someone has since force-removed its last. */
  opening: z.string().optional(),
  createdAt: z.number(),
  parts: z.number(),
  first: z.string(),
});
export type Intent = z.infer<typeof intentSchema>;

const storedPutSchema = z
  .object({
    pk: z.string(),
    sk: z.string(),
    text: z.string().optional(),
    bytes: z.string().default(''),
    expiresAt: z.number().optional(),
  })
  .transform(({ text, bytes, ...rest }): Put => ({ ...rest, payload: text ?? Buffer.from(bytes, 'base64') }));
const effectsSchema = z.object({
  store: z.array(storedPutSchema),
  trim: z.array(storedPutSchema),
  remove: z.array(z.string()),
});

function encodeEffects({ store, trim, remove }: Effects): string {
  const encode = ({ payload, ...rest }: Put): z.input<typeof storedPutSchema> =>
    typeof payload === 'string'
      ? { ...rest, text: payload }
      : { ...rest, bytes: Buffer.from(payload).toString('base64') };
  return JSON.stringify({ store: store.map(encode), trim: trim.map(encode), remove });
}

function intentSlot(branch: string, id: string): Slot<Intent> {
  return { ...itemKeys.intent(branch, id), schema: intentSchema };
}

function partSlots(branch: string, { id, parts }: Intent): Slot<string>[] {
  return Array.from({ length: parts - 1 }, (_, index) => ({
    ...itemKeys.intentPart(branch, id, index),
    schema: z.string(),
  }));
}

/** Oldest first. */
export async function openIntents(table: StateTable, branch: string): Promise<Intent[]> {
  const items = await collect(table.query(intentSchema, { pk: partitions.intents(branch) }));
  return items.map((item) => item.value).sort((a, b) => a.createdAt - b.createdAt);
}

export async function storeIntent(
  { state, now }: Services,
  branch: string,
  push: Pick<Intent, 'base' | 'tip' | 'opening'>,
  effects: Effects,
): Promise<Intent> {
  const text = encodeEffects(effects);
  const part = (index: number): string => text.slice(index * PART_LENGTH, (index + 1) * PART_LENGTH);
  const intent = {
    ...push,
    id: randomUUID(),
    createdAt: now(),
    parts: Math.ceil(text.length / PART_LENGTH),
    first: part(0),
  };
  await state.put(intentSlot(branch, intent.id), intent);
  await state.putMany(partSlots(branch, intent).map((slot, index) => putOf(slot, part(index + 1))));
  return intent;
}

export async function dropIntent(table: StateTable, branch: string, intent: Intent): Promise<void> {
  await table.deleteMany(partSlots(branch, intent));
  await table.delete(intentSlot(branch, intent.id));
}

/** `undefined` if parts are missing: then it was never pushed, or its effects were applied and it was being dropped. */
async function effectsOf(table: StateTable, branch: string, intent: Intent): Promise<Effects | undefined> {
  const parts = (await table.getMany(partSlots(branch, intent))).sort((a, b) => a.sk.localeCompare(b.sk));
  if (parts.length < intent.parts - 1) return undefined;
  return effectsSchema.parse(parseJson(intent.first + parts.map(({ value }) => value).join('')));
}

/**
 * Accounts for earlier pushes against the fetched tip. One that landed has its effects applied. One whose base is still
 * the tip may yet land, and stays open; any other never can.
 */
export async function settleIntents(
  { state, now }: Services,
  turn: Turn,
  branch: string,
  repository: Repository,
  tip: string | undefined,
): Promise<{ landed: Intent[]; open: Intent[] }> {
  const [landed, open]: [Intent[], Intent[]] = [[], []];
  for (const intent of await openIntents(state, branch)) {
    if (intent.base === tip && now() < intent.createdAt + LANDS_WITHIN_MS) {
      open.push(intent);
      continue;
    }
    if (tip && (await repository.contains({ tip, commit: intent.opening ?? intent.tip, base: intent.base }))) {
      const effects = await effectsOf(state, branch, intent);
      if (effects) await applyEffects(state, turn, branch, effects);
      landed.push(intent);
    }
    await turn.check();
    await dropIntent(state, branch, intent);
  }
  return { landed, open };
}
