import type { Issue } from '#core/data';
import type { StateTable } from '#core/state';
import { type FactsOf, KINDS, type Kind, type SpecOf } from './kinds.ts';
import { type RecordRef, recordKey } from './record-ref.ts';
import { type Acceptance, acceptSpec, type RecordState, recordStateSlot } from './record-state.ts';
import type { RecordItem, RecordsTable, Requests } from './records-table.ts';

/** A record with the spec that is in force now. */
export interface Loaded<K extends Kind> extends RecordRef<K> {
  readonly key: string;
  /** New each time that the name is created. */
  readonly uid: string;
  readonly createdAt: number;
  readonly spec: SpecOf<K>;
  /** Why that is not the stored spec. */
  readonly problem?: Issue;
  /** From its last reconcile, which may have been of an earlier spec. */
  readonly facts?: FactsOf<K>;
  readonly requests: Requests;
}

export function toLoaded<K extends Kind>(
  ref: RecordRef<K>,
  state: RecordState,
  { spec, problem }: Acceptance<K>,
  requests: Requests,
): Loaded<K> | undefined {
  if (!spec) return undefined;
  const { kind, namespace, name } = ref;
  const { uid, createdAt } = state;
  const facts = state.facts === undefined ? undefined : KINDS[kind].facts.parse(state.facts);
  return { kind, namespace, name, key: recordKey(ref), uid, createdAt, spec, problem, facts, requests };
}

/**
 * Reads records as they are stored now, without waiting for `reconcile` to catch up, so that a withdrawn grant or a
 * tightened policy holds at once. It reads each record once: make a new reader for each decision.
 */
export class RecordReader {
  readonly #records: RecordsTable;
  readonly #state: StateTable;
  readonly #beforeRead?: (key: string) => Promise<void>;
  readonly #read = new Map<string, Promise<[RecordItem | undefined, RecordState | undefined]>>();

  constructor(records: RecordsTable, state: StateTable, beforeRead?: (key: string) => Promise<void>) {
    this.#records = records;
    this.#state = state;
    this.#beforeRead = beforeRead;
  }

  /** `undefined` if the record does not exist, has not been reconciled yet, or has never been valid. */
  async load<K extends Kind>(ref: RecordRef<K>): Promise<Loaded<K> | undefined> {
    const [item, state] = await this.#fetch(ref);
    if (!item || !state || state.removed) return undefined;
    return toLoaded(ref, state, acceptSpec(ref, item, state.accepted), item.requests);
  }

  /** The spec in force, even before the record's first reconcile. */
  async spec<K extends Kind>(ref: RecordRef<K>): Promise<Acceptance<K> | undefined> {
    const [item, state] = await this.#fetch(ref);
    return item && acceptSpec(ref, item, state?.removed ? undefined : state?.accepted);
  }

  #fetch(ref: RecordRef): Promise<[RecordItem | undefined, RecordState | undefined]> {
    const key = recordKey(ref);
    const fetch = async (): Promise<[RecordItem | undefined, RecordState | undefined]> => {
      await this.#beforeRead?.(key);
      return Promise.all([this.#records.get(ref), this.#state.get(recordStateSlot(ref))]);
    };
    const read = this.#read.get(key) ?? fetch();
    this.#read.set(key, read);
    return read;
  }
}
