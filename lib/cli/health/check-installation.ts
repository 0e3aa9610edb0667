import { GetQueueAttributesCommand, GetQueueUrlCommand, SQSClient } from '@aws-sdk/client-sqs';
import { errorName } from '#core/data';
import { QUEUES } from '../../stack/layout.ts';
import { isDenied } from '../aws-errors.ts';
import type { Installation } from '../installation.ts';
import { count } from '../output/terminal.ts';
import type { Finding } from './check-record.ts';

const check = 'dead letters';

/** Exists only beside an EKS log subscription. */
const REPLAY = 'replay';

type QueueState = { readonly state: 'read'; readonly messages: number } | { readonly state: 'missing' | 'denied' };

async function readQueue(sqs: SQSClient, QueueName: string): Promise<QueueState> {
  try {
    const { QueueUrl } = await sqs.send(new GetQueueUrlCommand({ QueueName }));
    const command = new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['ApproximateNumberOfMessages'] });
    const { Attributes } = await sqs.send(command);
    return { state: 'read', messages: Number(Attributes?.ApproximateNumberOfMessages ?? 0) };
  } catch (error) {
    if (isDenied(error)) return { state: 'denied' };
    if (errorName(error) === 'QueueDoesNotExist') return { state: 'missing' };
    throw error;
  }
}

function advice(queue: string, installation: string): string {
  return queue === REPLAY
    ? `these EKS log deliveries hold authors that Git lacks; mend the cause in the log of ${installation}-ingress, then redrive them`
    : 'a function failed five times on each; find the cause in its log, then purge the queue, since bells are rung again';
}

export async function checkDeadLetters({ name, clientOptions }: Installation): Promise<Finding[]> {
  const sqs = new SQSClient(clientOptions);
  const queues = await Promise.all(
    Object.entries({ ...QUEUES, [REPLAY]: { fifo: false } }).map(async ([queue, { fifo }]) => {
      const queueName = `${name}-${queue}-dead${fifo ? '.fifo' : ''}`;
      return { queue, queueName, ...(await readQueue(sqs, queueName)) };
    }),
  );
  const findings = queues.flatMap((one): Finding[] => {
    if (one.state !== 'read' || one.messages === 0) return [];
    const message = `${one.queueName} holds ${count(one.messages, 'message')}: ${advice(one.queue, name)}`;
    return [{ check, result: 'failed', message }];
  });
  // SQS tells a caller who may not use a queue that it does not exist.
  if (queues.some(({ queue, state }) => state === 'denied' || (state === 'missing' && queue !== REPLAY))) {
    const message = 'your AWS identity cannot see the queues; this needs sqs:GetQueueUrl and sqs:GetQueueAttributes';
    findings.push({ check, result: 'skipped', message });
  }
  return findings.length > 0 ? findings : [{ check, result: 'ok', message: 'none' }];
}
