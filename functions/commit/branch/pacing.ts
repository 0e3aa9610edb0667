import * as z from 'zod';
import { repositoryId } from '#core/git/url';
import type { Loaded } from '#core/records';
import type { Services } from '#core/runtime';
import { itemKeys, type Slot } from '#core/state';

/**
 * When the repository was last pushed to. Hosts count pushes by repository, so its branches share this, unless their
 * intervals differ: the shorter would take every push.
 */
function lastPushSlot({ spec }: Loaded<'GitProvider'>): Slot<number> {
  return {
    ...itemKeys.lastPush(repositoryId(spec.url), spec.push.minInterval),
    schema: z.number(),
  };
}

/** The earliest time for the next push. */
export async function nextPushAt({ state }: Services, provider: Loaded<'GitProvider'>): Promise<number> {
  const { minInterval } = provider.spec.push;
  return minInterval === 0 ? 0 : ((await state.get(lastPushSlot(provider))) ?? 0) + minInterval;
}

/** Takes the repository's next push. `false` if another branch just did. */
export async function reservePush({ state, now }: Services, provider: Loaded<'GitProvider'>): Promise<boolean> {
  const { minInterval } = provider.spec.push;
  if (minInterval === 0) return true;
  return (
    (await state.update(lastPushSlot(provider), (last = 0) => (last + minInterval <= now() ? now() : undefined))) !==
    undefined
  );
}
