import * as z from 'zod';
import { recordBell } from '#core/reconcile';
import {
  fits,
  groupNames,
  itemKeys,
  journaledChangeSchema,
  journalSlot,
  membersOf,
  NOTICE_LIFETIME,
  noticePuts,
  parseJournalKey,
  type Unreadable,
} from '#core/state';
import type { Publisher } from '../../publish/publisher.ts';

/** An entry of changes, of which any may be bad. */
const damagedEntrySchema = z.object({
  type: z.literal('changes'),
  target: z.string(),
  cluster: z.string(),
  changes: z
    .array(journaledChangeSchema.optional().catch(undefined))
    .transform((changes) => changes.filter((change) => change !== undefined)),
});

/** Moves a copy of each entry out of the journal and names it in its target's status. Its good changes stay. */
export async function quarantine(
  { services, destination, lease }: Publisher,
  entries: readonly Unreadable[],
): Promise<void> {
  const { state, bells, telemetry, now } = services;
  const branch = destination.branch.key;
  for (const { sk, why, payload, json } of entries) {
    const copy = { ...itemKeys.quarantined(branch, sk), payload, expiresAt: now() + NOTICE_LIFETIME };
    const message =
      `The journal entry ${sk} could not be read: ${why}. It is kept for 14 days under ${copy.pk} in the state table. ` +
      'An inventory finds what it changed, without its author';
    const notices = await noticePuts(state, parseJournalKey(sk).lane, [{ reason: 'Quarantined', message }], now());
    await lease.check();
    await state.putMany([copy, ...notices].filter(fits));
    const salvaged = damagedEntrySchema.safeParse(json).data;
    if (salvaged?.changes.length) await state.put(journalSlot(branch, sk), salvaged);
    else await state.delete(journalSlot(branch, sk));
    telemetry.warn('Quarantined a journal entry', { branch, entry: sk, why });
  }
  telemetry.measure('changes_set_aside', entries.length);
  const targets = await membersOf(state, groupNames.folders(branch));
  await Promise.all(targets.map(({ key }) => bells.ring(recordBell(key))));
}
