import { LRUCache } from 'lru-cache';
import { type Json, MINUTE, messageOf, textAt } from '#core/data';
import type { Services } from '#core/runtime';
import { lastDeliverySlot, type Route, topics } from '#core/state';

const MAX_REMEMBERED_CLUSTERS = 5000;

/** By provider uid, when this process last stored the time of a delivery. */
const noted = new LRUCache<string, number>({ max: MAX_REMEMBERED_CLUSTERS });

/** A new image arrives as a write to the policy's `status`, which is no change to mirror. */
function writesImagePolicy(event: Json): boolean {
  const isPolicy =
    textAt(event, ['objectRef', 'resource']) === 'imagepolicies' &&
    textAt(event, ['objectRef', 'apiGroup']) === 'image.toolkit.fluxcd.io';
  return isPolicy && !['get', 'list', 'watch'].includes(textAt(event, ['verb']) ?? '');
}

/** Wakes image automations, and stores the delivery's time. Both happen again later, so a failure is only logged. */
export async function noteDelivery(
  { state, bells, telemetry, now }: Services,
  { cluster, name }: Route,
  events: readonly Json[],
): Promise<void> {
  try {
    if (events.some(writesImagePolicy)) await bells.ring({ to: 'reconcile', key: topics.imagePolicies(cluster) });
    if (now() < (noted.get(cluster) ?? 0) + MINUTE) return;
    await state.put(lastDeliverySlot(cluster), now());
    noted.set(cluster, now());
  } catch (error) {
    telemetry.warn('Could not note a delivery', { source_cluster: name, error: messageOf(error) });
  }
}
