import { createHash, randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { LRUCache } from 'lru-cache';

const DEDUPLICATION_MS = 300_000;

export interface QueueSettings {
  readonly name: string;
  readonly url: string;
  readonly arn: string;
  readonly fifo: boolean;
  readonly visibilityMs: number;
  readonly redrive?: { readonly to: MessageQueue; readonly maxReceiveCount: number };
}

export interface Message {
  readonly id: string;
  readonly body: string;
  readonly groupId?: string;
  readonly deduplicationId?: string;
  readonly sentAt: number;
}

export interface Delivery extends Message {
  readonly receipt: string;
  readonly receiveCount: number;
}

interface Entry {
  readonly message: Message;
  readonly group: string;
  receiveCount: number;
  receipt?: string;
  /** Set while the message is delayed or in flight. */
  hidden?: NodeJS.Timeout;
}

export function md5(text: string): string {
  return createHash('md5').update(text).digest('hex');
}

/** A delivery's system attributes, as SQS and Lambda both spell them. */
export function attributesOf(delivery: Delivery): Record<string, string | undefined> {
  return {
    ApproximateReceiveCount: String(delivery.receiveCount),
    SentTimestamp: String(delivery.sentAt),
    MessageGroupId: delivery.groupId,
    MessageDeduplicationId: delivery.deduplicationId,
  };
}

/** One SQS queue. It emits `visible` when there may be something to receive, so nobody polls. */
export class MessageQueue extends EventEmitter<{ visible: [] }> {
  readonly settings: QueueSettings;
  /** In a standard queue, each message is a group of its own. */
  readonly #groups = new Map<string, Entry[]>();
  readonly #byReceipt = new Map<string, Entry>();
  readonly #seen = new LRUCache<string, string>({ max: 100_000, ttl: DEDUPLICATION_MS });

  constructor(settings: QueueSettings) {
    super();
    this.settings = settings;
  }

  /** Returns the message's id, which for a duplicate is that of the first one. */
  send(content: Omit<Message, 'id' | 'sentAt'>, delayMs = 0, copies = 1): string {
    const { deduplicationId } = content;
    const earlier = deduplicationId && this.#seen.get(deduplicationId);
    if (earlier) return earlier;
    const message = { ...content, id: randomUUID(), sentAt: Date.now() };
    if (deduplicationId) this.#seen.set(deduplicationId, message.id);
    for (let copy = 0; copy < copies; copy++) {
      this.#add(copy === 0 ? message : { ...message, id: randomUUID() }, delayMs);
    }
    return message.id;
  }

  hasVisible(): boolean {
    for (const group of this.#groups.values()) if (isReceivable(group)) return true;
    return false;
  }

  /** From a FIFO queue, the oldest messages of one group that has none in flight. */
  receive(max: number, visibilityMs: number = this.settings.visibilityMs): Delivery[] {
    const batch: Delivery[] = [];
    for (const [key, group] of [...this.#groups]) {
      if (!isReceivable(group)) continue;
      for (const entry of [...group]) {
        if (batch.length === max) break;
        if (!this.#deadLetter(entry)) batch.push(this.#deliver(entry, visibilityMs));
      }
      // To the back, so that a busy group cannot starve the others.
      if (this.#groups.delete(key)) this.#groups.set(key, group);
      if (batch.length === max || (this.settings.fifo && batch.length > 0)) break;
    }
    return batch;
  }

  delete(receipt: string): void {
    const entry = this.#byReceipt.get(receipt);
    if (!entry) return;
    this.#remove(entry);
    this.emit('visible');
  }

  changeVisibility(receipt: string, visibilityMs: number): void {
    const entry = this.#byReceipt.get(receipt);
    if (entry) this.#hide(entry, visibilityMs);
  }

  counts(): { visible: number; inFlight: number; delayed: number } {
    const entries = [...this.#groups.values()].flat();
    const hidden = entries.filter((entry) => entry.hidden);
    const inFlight = hidden.filter((entry) => entry.receipt).length;
    return { visible: entries.length - hidden.length, inFlight, delayed: hidden.length - inFlight };
  }

  purge(): void {
    for (const entry of [...this.#groups.values()].flat()) clearTimeout(entry.hidden);
    this.#groups.clear();
    this.#byReceipt.clear();
  }

  #add(message: Message, delayMs: number): void {
    const entry = { message, group: (this.settings.fifo && message.groupId) || message.id, receiveCount: 0 };
    const group = this.#groups.get(entry.group);
    if (group) group.push(entry);
    else this.#groups.set(entry.group, [entry]);
    this.#hide(entry, delayMs);
  }

  /** Moves a message that has used up its deliveries to the dead-letter queue, and says whether it did. */
  #deadLetter(entry: Entry): boolean {
    const { redrive } = this.settings;
    if (!redrive || entry.receiveCount < redrive.maxReceiveCount) return false;
    this.#remove(entry);
    redrive.to.#add(entry.message, 0);
    return true;
  }

  #deliver(entry: Entry, visibilityMs: number): Delivery {
    this.#byReceipt.delete(entry.receipt ?? '');
    entry.receipt = randomUUID();
    this.#byReceipt.set(entry.receipt, entry);
    this.#hide(entry, Math.max(visibilityMs, 1));
    entry.receiveCount++;
    return { ...entry.message, receipt: entry.receipt, receiveCount: entry.receiveCount };
  }

  #hide(entry: Entry, ms: number): void {
    clearTimeout(entry.hidden);
    entry.hidden = ms > 0 ? setTimeout(() => this.#hide(entry, 0), ms).unref() : undefined;
    if (!entry.hidden) this.emit('visible');
  }

  #remove(entry: Entry): void {
    clearTimeout(entry.hidden);
    this.#byReceipt.delete(entry.receipt ?? '');
    const group = this.#groups.get(entry.group) ?? [];
    group.splice(group.indexOf(entry), 1);
    if (group.length === 0) this.#groups.delete(entry.group);
  }
}

function isReceivable(group: readonly Entry[]): boolean {
  return group.every((entry) => !entry.hidden);
}
