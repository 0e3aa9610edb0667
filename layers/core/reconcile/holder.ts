import * as z from 'zod';
import { itemKeys, type Member, type Slot } from '#core/state';
import type { ReconcileContext } from './reconciler.ts';

/**
 * Elects the one owner of something that a group's members all want; `claimantOf` says on whose behalf a member joined.
 * The holder stays while it has a member, and then the oldest member takes over. Age alone would not do: two that join
 * at once may each see only themselves, and a claimant with several members would lose its place with its oldest.
 */
export async function holderOf(
  group: string,
  claimantOf: (member: Member) => string,
  { state, links }: Pick<ReconcileContext, 'state' | 'links'>,
): Promise<string | undefined> {
  const slot: Slot<string> = { ...itemKeys.holder(group), schema: z.string() };
  for (;;) {
    // The holder is read first: it joined before it was elected, so it is missing below only if it has left.
    const holder = await state.get(slot);
    const claimants = (await links.members(group)).map(claimantOf);
    if (holder !== undefined && claimants.includes(holder)) return holder;
    const [senior] = claimants;
    if (senior === undefined) return undefined;
    if (await state.update(slot, (current) => (current === holder ? senior : undefined))) return senior;
  }
}
