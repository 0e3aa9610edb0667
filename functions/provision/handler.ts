import { answerBells, queueEventSchema } from '#core/queue';
import { reconcileRecord } from '#core/reconcile';
import { parseRecordKey } from '#core/records';
import { sharedRecordServices } from '#core/remotes';
import type { Invocation } from '#core/runtime';
import { checkOrphans } from './orphans/check-orphans.ts';
import { ringDriverNamespaces } from './orphans/driver-namespaces.ts';
import { RECONCILERS } from './reconcilers.ts';

/** Serves the provision queue, whose bells name a record or a driver namespace, and the schedule. */
export async function handler(event: unknown, invocation: Invocation): Promise<void> {
  const services = sharedRecordServices();
  const messages = queueEventSchema.safeParse(event).data;
  if (!messages) return ringDriverNamespaces(services);
  await answerBells(messages, services, ({ key }) => {
    const ref = parseRecordKey(key);
    return ref ? reconcileRecord(services, invocation, RECONCILERS, ref) : checkOrphans(services, invocation, key);
  });
}
