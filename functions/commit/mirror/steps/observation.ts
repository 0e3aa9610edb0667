import { isJsonObject, type JsonObject, type ObjectRef, SECOND, valueAt } from '#core/data';
import type { ObjectMetadata } from '#core/kube/metadata';
import type { DocumentId } from '#core/paths';
import type { Operation } from '#core/rules';
import type { ApiRequest, Content, LedgerEntry, LiveState } from '#core/state';

/** A live object as one target sees it. */
export interface Observation {
  readonly id: DocumentId;
  readonly live: LiveState;
  readonly content: Content;
  readonly metadata: ObjectMetadata;
  readonly sensitive: boolean;
  /** Flux or Argo CD has put its tracking label or annotation on it. */
  readonly hasTrackingMark: boolean;
  /** What the rules that select it mirror. Empty if none does. */
  readonly operations: readonly Operation[];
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
  /** The target names a claim. Only `claims/` reads this. */
  readonly claimed: boolean;
  observe(entry: LedgerEntry, body: JsonObject, autoscaled: boolean): Observation;
  /** Whether a body is at the version that the target mirrors. */
  isMirroredVersion(object: ObjectRef, body: JsonObject): boolean;
  identify(entry: LedgerEntry): DocumentId | undefined;
  /** Whether the rules, and for a delete the prune mode, let this be done to the object's document. */
  mirrors(object: ObjectRef, operation: Operation): boolean;
  ignores(request: ApiRequest): boolean;
}

/** The times in an object's metadata are rounded down to whole seconds. */
export function wholeSecond(time: number): number {
  return Math.floor(time / SECOND) * SECOND;
}

/** The manager's name in a key of `LiveState.managers`. */
export function managerOf(key: string): string {
  return key.slice(key.indexOf(' ') + 1);
}

export function replicasOf(body: JsonObject): number | undefined {
  const replicas = valueAt(body, ['spec', 'replicas']);
  return typeof replicas === 'number' ? replicas : undefined;
}

export function withReplicas(body: JsonObject, replicas: number): JsonObject {
  return { ...body, spec: { ...(isJsonObject(body.spec) ? body.spec : {}), replicas } };
}

/** A count that an autoscaler set stays the autoscaler's until someone sets another. */
export function stillAutoscaled(before: LiveState | undefined, body: JsonObject): boolean {
  return before?.autoscaled === true && before.replicas === replicasOf(body);
}
