import { attributesOf, type Delivery, type MessageQueue, md5 } from '../services/message-queue.ts';
import { arnOf, REGION } from '../template/account.ts';
import { type BatchSource, failedItems, type SourceSettings } from './batch-source.ts';
import type { Invoke } from './function-pool.ts';

/** Delivers a queue's messages. Batches run side by side, and the queue keeps a FIFO group to one at a time. */
export class QueueSource implements BatchSource {
  readonly #queue: MessageQueue;
  readonly #settings: SourceSettings;
  #waitingForProcess = false;
  #stopped = false;

  constructor(queue: MessageQueue, settings: SourceSettings) {
    this.#queue = queue;
    this.#settings = settings;
    queue.on('visible', () => this.#poll());
  }

  get busy(): boolean {
    return this.#queue.hasVisible();
  }

  stop(): void {
    this.#stopped = true;
  }

  /** Receives only once a process is free, so that waiting for one uses up no visibility timeout. */
  #poll(): void {
    if (this.#stopped || this.#waitingForProcess || !this.#queue.hasVisible()) return;
    this.#waitingForProcess = true;
    this.#settings.pool.reserve(async (invoke) => {
      const batch = this.#queue.receive(this.#settings.batchSize);
      this.#waitingForProcess = false;
      this.#poll();
      if (batch.length > 0) await this.#deliver(batch, invoke);
    });
  }

  async #deliver(batch: readonly Delivery[], invoke: Invoke): Promise<void> {
    const Records = batch.map((delivery) => ({
      messageId: delivery.id,
      receiptHandle: delivery.receipt,
      body: delivery.body,
      md5OfBody: md5(delivery.body),
      attributes: attributesOf(delivery),
      messageAttributes: {},
      eventSource: 'aws:sqs',
      eventSourceARN: arnOf('sqs', this.#queue.settings.name),
      awsRegion: REGION,
    }));
    const outcome = await invoke(JSON.stringify({ Records }));
    const ids = batch.map(({ id }) => id);
    const failed = failedItems(outcome, ids, this.#settings);
    const delayMs = outcome.kind === 'died' ? 0 : this.#settings.retryDelayMs;
    for (const { id, receipt } of batch) {
      if (failed.includes(id)) this.#queue.changeVisibility(receipt, delayMs);
      else this.#queue.delete(receipt);
    }
  }
}
