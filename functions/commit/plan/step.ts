import type { JsonObject, ObjectRef } from '#core/data';
import type { DocumentId } from '#core/paths';
import type { Operation } from '#core/rules';
import type { ApiRequest, Content, JournaledChange, LedgerEntry, LiveState } from '#core/state';

/** How a commit's author is known, from the surest to the least sure. */
export const EVIDENCE = ['audit', 'read-back', 'partial', 'inventory', 'late'] as const;
export type Evidence = (typeof EVIDENCE)[number];

export interface Credit {
  readonly evidence: Evidence;
  /** Missing if the author is unknown. */
  readonly author?: ApiRequest;
  /** Other requests that the change covers. */
  readonly others: readonly ApiRequest[];
}

export const NO_CREDIT: Credit = { evidence: 'inventory', others: [] };

/** A live object as one target sees it. */
export interface Observation {
  readonly id: DocumentId;
  readonly live: LiveState;
  readonly content: Content;
  readonly createdAt?: number;
  readonly sensitive: boolean;
  /** It carries an applier's tracking mark, and these are the `fieldsV1` of what appliers own in it. */
  readonly adopted: boolean;
  readonly applierFields: readonly JsonObject[];
  /** What the rules that select it mirror. Empty if none does. */
  readonly operations: readonly Operation[];
}

export type Action =
  | {
      readonly type: 'write';
      readonly seen: Observation;
      /** Apply only what changed since this. */
      readonly base?: JsonObject;
      /** Leave a document that is already there: an applier may be about to apply it. */
      readonly unlessPresent?: boolean;
      readonly onlyIfPresent?: boolean;
      /** What a claimed applier changed, or that it brought a deleted object back. Git must agree, or a repair is due. */
      readonly applied?: { readonly from: JsonObject; readonly to: JsonObject };
      readonly revived?: boolean;
      /** The applier has overwritten this edit, so writing it calls for a repair. */
      readonly rescued?: boolean;
    }
  | { readonly type: 'scale'; readonly id: DocumentId; readonly replicas: number; readonly rescued?: boolean }
  | {
      readonly type: 'remove';
      readonly id: DocumentId;
      readonly uid?: string;
      /** The object was never seen, so only its document can tell whether the rules select it. */
      readonly ifSelected?: boolean;
      /** A claimed applier pruned it. A document that is still there stays, and calls for a repair. */
      readonly byApplier?: boolean;
    }
  | { readonly type: 'credit'; readonly id: DocumentId; readonly commit: string };

/** One move of one object's ledger entry, and the edit of its document that goes with it, if any. */
export interface Step {
  /** The entry afterwards, but for `document` and `history`, which depend on what the edit does. */
  readonly entry: LedgerEntry;
  readonly action?: Action;
  readonly credit: Credit;
  readonly cause?: 'snapshot' | 'repair' | 'prune';
  /** Edits that a claimed applier wrote after. They are reported as overwritten if this step edits nothing. */
  readonly atRisk?: readonly ApiRequest[];
  /** When it happened, as far as is known. */
  readonly at: number;
  /** What has to wait if the edit is refused. */
  readonly sources: readonly JournaledChange[];
}

/** What a read of the cluster, begun at `readAt` and over by `endedAt`, found. */
export interface Reading {
  readonly readAt: number;
  readonly endedAt: number;
  readonly body?: JsonObject;
}

/** What planning needs to know about a target. Nothing here calls a remote. */
export interface PlanContext {
  readonly now: number;
  /** How long to wait for a missing event; zero when someone is waiting for the result. */
  readonly grace: number;
  /** When the rules last changed. Events from before then may not have been journaled. */
  readonly revisedAt: number;
  /** Each change is merged into the document by field, for every object and not only for tracked ones. */
  readonly mergesByField: boolean;
  /** The target names a claim. */
  readonly claimed: boolean;
  observe(entry: LedgerEntry, body: JsonObject, autoscaled: boolean): Observation;
  /** Whether a body is at the version that the target mirrors. */
  isMirroredVersion(object: ObjectRef, body: JsonObject): boolean;
  identify(entry: LedgerEntry): DocumentId | undefined;
  /** Whether the rules, and for a delete the prune mode, let this be done to the object's document. */
  mirrors(object: ObjectRef, operation: Operation): boolean;
  ignores(request: ApiRequest): boolean;
}
