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

const NOT_VISIBLE: Finding = {
  check,
  result: 'skipped',
  message: 'your AWS identity cannot see the queues; this needs sqs:GetQueueUrl and sqs:GetQueueAttributes',
};

function advice(queue: string, installation: string): string {
  return queue === REPLAY
    ? `these EKS log deliveries hold authors that Git lacks; mend the cause in the log of ${installation}-ingress, then redrive them`
    : 'a function failed five times on each; find the cause in its log, then purge the queue, since bells are rung again';
}

async function checkQueue(sqs: SQSClient, installation: string, queue: string, fifo: boolean): Promise<Finding[]> {
  const QueueName = `${installation}-${queue}-dead${fifo ? '.fifo' : ''}`;
  try {
    const { QueueUrl } = await sqs.send(new GetQueueUrlCommand({ QueueName }));
    const command = new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['ApproximateNumberOfMessages'] });
    const messages = Number((await sqs.send(command)).Attributes?.ApproximateNumberOfMessages ?? 0);
    const message = `${QueueName} holds ${count(messages, 'message')}: ${advice(queue, installation)}`;
    return messages === 0 ? [] : [{ check, result: 'failed', message }];
  } catch (error) {
    if (isDenied(error)) return [NOT_VISIBLE];
    // SQS tells a caller who may not use a queue that it does not exist.
    if (errorName(error) === 'QueueDoesNotExist') return queue === REPLAY ? [] : [NOT_VISIBLE];
    throw error;
  }
}

export async function checkDeadLetters({ name, clientOptions }: Installation): Promise<Finding[]> {
  const sqs = new SQSClient(clientOptions);
  const queues = Object.entries({ ...QUEUES, [REPLAY]: { fifo: false } });
  const all = (await Promise.all(queues.map(([queue, { fifo }]) => checkQueue(sqs, name, queue, fifo)))).flat();
  if (all.length === 0) return [{ check, result: 'ok', message: 'none' }];
  const failures = all.filter(({ result }) => result === 'failed');
  return all.includes(NOT_VISIBLE) ? [...failures, NOT_VISIBLE] : failures;
}
