import { once } from 'node:events';
import * as z from 'zod';
import { ACCOUNT, arnOf } from '../template/account.ts';
import type { Provisioners } from '../template/deploy.ts';
import type { Permission } from './iam.ts';
import { attributesOf, MessageQueue, md5 } from './message-queue.ts';
import { type Actions, AwsError, type Service } from './service.ts';

const MAX_MESSAGE_BYTES = 1_048_576;

const queueSchema = z.object({
  QueueName: z.string().optional(),
  FifoQueue: z.boolean().default(false),
  VisibilityTimeout: z.number().default(30),
  RedrivePolicy: z.object({ deadLetterTargetArn: z.string(), maxReceiveCount: z.number() }).optional(),
});

const identifier = z.string().regex(/^[!-~]{1,128}$/, 'expected 1 to 128 ASCII letters, digits or punctuation marks');
const messageSchema = z.object({
  MessageBody: z.string().min(1),
  DelaySeconds: z.int().min(0).max(900).default(0),
  MessageGroupId: identifier.optional(),
  MessageDeduplicationId: identifier.optional(),
  MessageAttributes: z.never('the local cloud does not carry message attributes').optional(),
});
const receiveSchema = z.object({
  MaxNumberOfMessages: z.int().min(1).max(10).default(1),
  WaitTimeSeconds: z.int().min(0).max(20).default(0),
  VisibilityTimeout: z.int().min(0).optional(),
});
const queueUrlSchema = z.object({ QueueUrl: z.string() });
const queueNameSchema = z.object({ QueueName: z.string() });
const receiptSchema = z.object({ ReceiptHandle: z.string() });
const batchSchema = z.object({
  Entries: z
    .array(z.looseObject({ Id: z.string().regex(/^[\w-]{1,80}$/) }))
    .min(1)
    .max(10),
});

export interface SentMessage {
  /** The queue's name, such as `backflow-commit.fifo`. */
  readonly queue: string;
  readonly body: string;
  readonly groupId: string | undefined;
  readonly delaySeconds: number;
}

/** Says how many copies of a message to deliver: 0 drops it, 2 repeats it. With no answer, one. */
export type MessageInterceptor = (message: SentMessage) => number | undefined;

function nameIn(urlOrArn: string): string {
  return urlOrArn.split(/[/:]/).at(-1) ?? '';
}

/** The template's queues, behind the SQS API. */
export class Sqs implements Service {
  readonly name = 'sqs';
  readonly interceptors = new Set<MessageInterceptor>();
  readonly #endpoint: string;
  readonly #queues = new Map<string, MessageQueue>();

  constructor(endpoint: string) {
    this.#endpoint = endpoint;
  }

  readonly provisioners: Provisioners = {
    'AWS::SQS::Queue': ({ logicalId, properties }) => {
      const { QueueName, FifoQueue, VisibilityTimeout, RedrivePolicy } = queueSchema.parse(properties);
      const name = QueueName ?? logicalId;
      const redrive = RedrivePolicy && { ...RedrivePolicy, to: this.queue(RedrivePolicy.deadLetterTargetArn) };
      const url = `${this.#endpoint}/${ACCOUNT}/${name}`;
      const arn = arnOf('sqs', name);
      const settings = { name, url, arn, fifo: FifoQueue, visibilityMs: VisibilityTimeout * 1000, redrive };
      this.#queues.set(name, new MessageQueue(settings));
      return { Ref: url, QueueUrl: url, QueueName: name, Arn: arn };
    },
  };

  readonly actions: Actions = {
    SendMessage: (input) => this.#send(this.#queueFor(input), input),
    SendMessageBatch: (input) => this.#batch(input, (queue, entry) => this.#send(queue, entry)),
    ReceiveMessage: (input) => this.#receive(this.#queueFor(input), input),
    DeleteMessage: (input) => this.#queueFor(input).delete(receiptSchema.parse(input).ReceiptHandle),
    DeleteMessageBatch: (input) =>
      this.#batch(input, (queue, entry) => {
        queue.delete(receiptSchema.parse(entry).ReceiptHandle);
        return {};
      }),
    ChangeMessageVisibility: (input) => {
      const { ReceiptHandle, VisibilityTimeout } = receiptSchema.extend({ VisibilityTimeout: z.int() }).parse(input);
      this.#queueFor(input).changeVisibility(ReceiptHandle, VisibilityTimeout * 1000);
    },
    PurgeQueue: (input) => this.#queueFor(input).purge(),
    GetQueueUrl: (input) => ({ QueueUrl: this.queue(queueNameSchema.parse(input).QueueName).settings.url }),
    GetQueueAttributes: (input) => ({ Attributes: describe(this.#queueFor(input)) }),
    ListQueues: (input) => {
      const { QueueNamePrefix: prefix } = z.object({ QueueNamePrefix: z.string().default('') }).parse(input);
      const queues = [...this.#queues.values()].filter(({ settings }) => settings.name.startsWith(prefix));
      return { QueueUrls: queues.map(({ settings }) => settings.url) };
    },
  };

  permissions(action: string, input: unknown): Permission[] {
    const name = nameIn(
      queueUrlSchema.safeParse(input).data?.QueueUrl ?? queueNameSchema.safeParse(input).data?.QueueName ?? '*',
    );
    return [{ action: `sqs:${action.replace(/Batch$/, '')}`, resource: arnOf('sqs', name) }];
  }

  /** By name, URL or ARN. */
  queue(reference: string): MessageQueue {
    const queue = this.#queues.get(nameIn(reference));
    if (!queue) throw new AwsError('QueueDoesNotExist', `There is no queue ${nameIn(reference)}`);
    return queue;
  }

  stop(): void {
    for (const queue of this.#queues.values()) queue.purge();
  }

  #queueFor(input: unknown): MessageQueue {
    return this.queue(queueUrlSchema.parse(input).QueueUrl);
  }

  #send(queue: MessageQueue, input: unknown): object {
    const message = messageSchema.parse(input);
    const { MessageBody: body, DelaySeconds: delaySeconds } = message;
    const { MessageGroupId: groupId, MessageDeduplicationId: deduplicationId } = message;
    const fault = faultIn(message, queue.settings.fifo);
    if (fault) throw new AwsError('InvalidParameterValue', fault);
    let copies = 1;
    for (const intercept of this.interceptors) {
      copies *= intercept({ queue: queue.settings.name, body, groupId, delaySeconds }) ?? 1;
    }
    const id = queue.send({ body, groupId, deduplicationId }, delaySeconds * 1000, copies);
    return { MessageId: id, MD5OfMessageBody: md5(body) };
  }

  #batch(input: unknown, run: (queue: MessageQueue, entry: unknown) => object): object {
    const queue = this.#queueFor(input);
    const { Entries } = batchSchema.parse(input);
    if (new Set(Entries.map(({ Id }) => Id)).size < Entries.length) {
      throw new AwsError('BatchEntryIdsNotDistinct', 'Two entries have the same Id');
    }
    const Successful: object[] = [];
    const Failed: object[] = [];
    for (const entry of Entries) {
      try {
        Successful.push({ Id: entry.Id, ...run(queue, entry) });
      } catch (error) {
        if (!(error instanceof AwsError)) throw error;
        Failed.push({ Id: entry.Id, Code: error.code, Message: error.message, SenderFault: error.status < 500 });
      }
    }
    return { Successful, Failed };
  }

  async #receive(queue: MessageQueue, input: unknown): Promise<object> {
    const { MaxNumberOfMessages, WaitTimeSeconds, VisibilityTimeout } = receiveSchema.parse(input);
    const signal = AbortSignal.timeout(WaitTimeSeconds * 1000);
    while (!queue.hasVisible() && !signal.aborted) await once(queue, 'visible', { signal }).catch(() => undefined);
    const Messages = queue.receive(MaxNumberOfMessages, VisibilityTimeout && VisibilityTimeout * 1000).map((one) => ({
      MessageId: one.id,
      ReceiptHandle: one.receipt,
      Body: one.body,
      MD5OfBody: md5(one.body),
      Attributes: attributesOf(one),
    }));
    return Messages.length > 0 ? { Messages } : {};
  }
}

function faultIn(message: z.infer<typeof messageSchema>, fifo: boolean): string | undefined {
  if (Buffer.byteLength(message.MessageBody) > MAX_MESSAGE_BYTES) return `The limit is ${MAX_MESSAGE_BYTES} bytes`;
  if (!fifo) return message.MessageDeduplicationId && 'A standard queue takes no MessageDeduplicationId';
  if (message.DelaySeconds > 0) return 'A FIFO queue takes no DelaySeconds for a single message';
  if (message.MessageGroupId && message.MessageDeduplicationId) return undefined;
  return 'A FIFO queue needs MessageGroupId and MessageDeduplicationId';
}

function describe(queue: MessageQueue): Record<string, string | undefined> {
  const { arn, fifo, visibilityMs, redrive } = queue.settings;
  const { visible, inFlight, delayed } = queue.counts();
  const policy = redrive && { deadLetterTargetArn: redrive.to.settings.arn, maxReceiveCount: redrive.maxReceiveCount };
  return {
    QueueArn: arn,
    FifoQueue: fifo ? 'true' : undefined,
    VisibilityTimeout: String(visibilityMs / 1000),
    RedrivePolicy: JSON.stringify(policy),
    ApproximateNumberOfMessages: String(visible),
    ApproximateNumberOfMessagesNotVisible: String(inFlight),
    ApproximateNumberOfMessagesDelayed: String(delayed),
  };
}
