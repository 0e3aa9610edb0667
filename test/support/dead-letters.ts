import {
  DeleteMessageCommand,
  GetQueueUrlCommand,
  ReceiveMessageCommand,
  SendMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import type { LocalCloud } from '../../lib/local/start.ts';

/** Moves the dead letters of the queues that `reconcile` reads back, as an operator would. Gives what ends that. */
export function keepRedriving(cloud: LocalCloud) {
  const sqs = new SQSClient(cloud.clientConfig);
  const urlOf = async (QueueName: string) => (await sqs.send(new GetQueueUrlCommand({ QueueName }))).QueueUrl;
  let stopped = false;

  async function redrive(name: string, suffix = '') {
    const [QueueUrl, to] = [await urlOf(`backflow-${name}-dead${suffix}`), await urlOf(`backflow-${name}${suffix}`)];
    while (!stopped) {
      const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, WaitTimeSeconds: 2 }));
      for (const { Body, Attributes, MessageId, ReceiptHandle } of Messages) {
        const group = suffix ? { MessageGroupId: Attributes?.MessageGroupId, MessageDeduplicationId: MessageId } : {};
        await sqs.send(new SendMessageCommand({ QueueUrl: to, MessageBody: Body, ...group }));
        await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
      }
    }
  }

  const loops = Promise.all([redrive('reconcile', '.fifo'), redrive('timer')]);
  return () => {
    stopped = true;
    return loops;
  };
}
