import type { ObjectRef } from '#core/data';
import {
  emptyLedgerEntry,
  type LedgerEntry,
  ledgerEntrySchema,
  ledgerKey,
  ledgerPut,
  ledgerSlot,
  type Put,
  type StateTable,
} from '#core/state';

const CHECK_IF_EMPTY_ABOVE = 100;

/**
 * A target's ledger with a round's changes laid over it. It never changes: `with` gives another, which shares what has
 * been read from the table. Nothing is stored until the push has landed.
 */
export class Ledger {
  readonly #table: StateTable;
  readonly #partition: string;
  #stored = new Map<string, LedgerEntry>();
  #changed: ReadonlyMap<string, LedgerEntry> = new Map();

  constructor(table: StateTable, partition: string) {
    this.#table = table;
    this.#partition = partition;
  }

  /** Throws `OverBudget`, and loads nothing, if the entries hold more than `maxText` characters. */
  async load(objects: readonly ObjectRef[], maxText?: number): Promise<void> {
    const wanted = new Map(objects.map((object) => [ledgerKey(object), object]));
    const missing = [...wanted].filter(([key]) => !this.#stored.has(key));
    // A first snapshot would otherwise ask for each of its objects in vain.
    const none = missing.length > CHECK_IF_EMPTY_ABOVE && (await this.#isEmpty());
    const found = none
      ? []
      : await this.#table.getMany(
          missing.map(([, object]) => ledgerSlot(this.#partition, object)),
          maxText,
        );
    for (const [key, object] of missing) this.#stored.set(key, emptyLedgerEntry(object));
    for (const { sk, value } of found) this.#stored.set(sk, value);
  }

  /** The object must have been loaded. */
  get(object: ObjectRef): LedgerEntry {
    const key = ledgerKey(object);
    const entry = this.#changed.get(key) ?? this.#stored.get(key);
    if (!entry) throw new Error(`The ledger entry of ${key} was not loaded`);
    return entry;
  }

  with(entries: readonly LedgerEntry[]): Ledger {
    if (entries.length === 0) return this;
    const next = new Ledger(this.#table, this.#partition);
    next.#stored = this.#stored;
    next.#changed = new Map([...this.#changed, ...entries.map((entry) => [ledgerKey(entry.object), entry] as const)]);
    return next;
  }

  /** Whether this round has taken the fingerprint of the object's document, so that it need not be read again. */
  isFresh({ object, document }: LedgerEntry): boolean {
    const key = ledgerKey(object);
    return this.#changed.has(key) && !!document?.fingerprint && document !== this.#stored.get(key)?.document;
  }

  /** Every entry whose key starts with `prefix`, in no order, without keeping them. */
  async *scan(prefix: string = ''): AsyncGenerator<LedgerEntry> {
    for await (const { sk, value } of this.#table.query(ledgerEntrySchema, { pk: this.#partition, prefix })) {
      if (!this.#changed.has(sk)) yield value;
    }
    for (const [key, entry] of this.#changed) if (key.startsWith(prefix)) yield entry;
  }

  changes(): { before?: LedgerEntry; after: LedgerEntry }[] {
    return [...this.#changed].map(([key, after]) => ({ before: this.#stored.get(key), after }));
  }

  puts(now: number): Put[] {
    return [...this.#changed.values()].map((entry) => ledgerPut(this.#partition, entry, now));
  }

  async #isEmpty(): Promise<boolean> {
    const { done } = await this.#table.query(ledgerEntrySchema, { pk: this.#partition, pageSize: 1 }).next();
    return done === true;
  }
}
