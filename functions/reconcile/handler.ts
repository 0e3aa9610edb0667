import { answerBells, bellsOf, queueEventSchema } from '#core/queue';
import { announce, reconcileRecord } from '#core/reconcile';
import { parseRecordKey } from '#core/records';
import { sharedRecordServices } from '#core/remotes';
import type { Invocation } from '#core/runtime';
import { RECONCILERS } from './reconcilers.ts';
import { ringChangedRecords, streamEventSchema } from './stream.ts';

/** Serves the records table's stream, the timer queue and the reconcile queue. */
export async function handler(event: unknown, invocation: Invocation): Promise<void> {
  const services = sharedRecordServices();
  const messages = queueEventSchema.safeParse(event).data;
  if (!messages) return ringChangedRecords(services, streamEventSchema.parse(event));
  // Only the timer queue is not FIFO. Its messages are bells whose time has come.
  if (!messages.Records[0]?.eventSourceARN.endsWith('.fifo')) {
    await Promise.all(bellsOf(messages, services.telemetry).map((bell) => services.bells.ring(bell)));
    return;
  }
  await answerBells(messages, services, async ({ key }) => {
    const ref = parseRecordKey(key);
    if (ref) await reconcileRecord(services, invocation, RECONCILERS, ref);
    // Any other key is a topic. The ingress may not read a topic's watchers, so it leaves ringing them to us.
    else await announce(services, key);
  });
}
