import type { Issue } from '#core/data';
import type { ConditionState, FactsOf, Kind, Loaded, RecordReader } from '#core/records';
import type { RecordServices } from '#core/remotes';
import type { Links } from './links.ts';

export interface ReconcileContext extends RecordServices {
  /** Reading a record through this also asks to be rung when that record changes. */
  readonly reader: RecordReader;
  readonly links: Links;
  /** When to stop starting new work. */
  readonly deadline: number;
  /** `reconcileRequestedAt` has a value that no run has answered yet. */
  readonly requested: boolean;
}

/** `stalled` needs a person; `progressing` and `failing` go on by themselves, the latter with a backoff. */
export interface Readiness extends Issue {
  readonly state: 'ready' | 'progressing' | 'failing' | 'stalled';
}

/** One that does not apply is `false` or `undefined`, and is left out of the status. */
export type Warnings = readonly (string | false | undefined)[];

export interface Outcome<K extends Kind> {
  /** Becomes the conditions `Ready`, `Reconciling` and `Stalled`. */
  readonly readiness: Readiness;
  /** Kept for the next run and for other records. A change rings the record's watchers. */
  readonly facts: FactsOf<K>;
  /** The kind's own conditions and status fields. */
  readonly conditions?: readonly ConditionState[];
  readonly status?: Readonly<Record<string, unknown>>;
  readonly warnings?: Warnings;
  /** `reconcileRequestedAt` has no result yet. */
  readonly requestPending?: boolean;
  /** When to run again, if nothing rings sooner. */
  readonly wakeAt?: number;
}

/** Brings one kind of record to its desired state. Both steps may run any number of times. */
export interface Reconciler<K extends Kind> {
  reconcile(record: Loaded<K>, context: ReconcileContext): Promise<Outcome<K>>;
  /** Cleans up after a deleted record. Returns `true` when done, else a time at which to go on. */
  finalize?(record: Loaded<K>, context: ReconcileContext): Promise<true | number>;
}

export type Reconcilers = { readonly [K in Kind]?: Reconciler<K> };

/** Failures that may pass without anyone acting. */
const TRANSIENT = [
  'Unreachable',
  'ApiUnreachable',
  'ApiRateLimited',
  'Throttled',
  'ServerError',
  'BadResponse',
  'ProtocolError',
  'InventoryIncomplete',
  'InternalError',
];

/** `failing` for a transient issue, and otherwise `stalled`. */
export function failed({ reason, message }: Issue): Readiness {
  return { state: TRANSIENT.includes(reason) ? 'failing' : 'stalled', reason, message };
}

export function ready(message: string): Readiness {
  return { state: 'ready', reason: 'Succeeded', message };
}

export function progressing(message: string): Readiness {
  return { state: 'progressing', reason: 'Progressing', message };
}
