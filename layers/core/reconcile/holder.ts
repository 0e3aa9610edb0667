import * as z from 'zod';
import { itemKeys, type Member, type Slot, type StateTable } from '#core/state';

/**
 * Who holds what a group's members claim; `claimantOf` says for whom a member stands. The holder stays while it has a
 * member, and is followed by the most senior one. Seniority alone would not do: two that join at once each see
 * themselves first, and a claimant with several members would lose its place with the oldest.
 */
export async function holderOf(
  group: string,
  claimantOf: (member: Member) => string,
  { state, links }: { state: StateTable; links: { members(group: string): Promise<Member[]> } },
): Promise<string | undefined> {
  const slot: Slot<string> = { ...itemKeys.holder(group), schema: z.string() };
  for (;;) {
    // In this order, since a holder joined before it was chosen.
    const holder = await state.get(slot);
    const claimants = (await links.members(group)).map(claimantOf);
    if (holder !== undefined && claimants.includes(holder)) return holder;
    const [senior] = claimants;
    if (senior === undefined) return undefined;
    if (await state.update(slot, (current) => (current === holder ? senior : undefined))) return senior;
  }
}
