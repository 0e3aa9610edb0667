import { EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';

/** Shorter than for our own tables and queues: work does not wait long for a notification. */
const CLIENT_OPTIONS = {
  maxAttempts: 2,
  requestHandler: { connectionTimeout: 1500, requestTimeout: 3000, throwOnRequestTimeout: true },
} as const;

let client: EventBridgeClient | undefined;

/** Throws unless the bus took the event. EventBridge reports a refused entry inside a 200. */
export async function putEvent(entry: PutEventsRequestEntry): Promise<void> {
  client ??= new EventBridgeClient(CLIENT_OPTIONS);
  const { FailedEntryCount, Entries = [] } = await client.send(new PutEventsCommand({ Entries: [entry] }));
  if (FailedEntryCount) throw new Error(`${Entries[0]?.ErrorCode}: ${Entries[0]?.ErrorMessage}`);
}
