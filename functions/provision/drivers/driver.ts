import { isJsonObject, type Json, type JsonObject, SECOND } from '#core/data';
import type { ListedType } from '#core/kube';
import type { Release, ReleaseIdentity } from '../release/release.ts';

export interface CdType extends ListedType {
  /** Without it, deleting the object would leave the release running. */
  readonly cascadeFinalizer?: string;
  /** While `spec.suspend` is set, deleting the object would leave the release running. */
  readonly suspendable?: boolean;
}

export interface DesiredObject {
  readonly type: CdType;
  readonly spec: JsonObject;
}

export interface Health {
  /** `healthy` and `degraded` both mean that the current spec has been applied. */
  readonly state: 'healthy' | 'degraded' | 'progressing' | 'failed';
  readonly summary: string;
  /** The CD tool's own message, which may quote Helm values. */
  readonly detail?: string;
}

export const HEALTH_REASONS: Readonly<Record<Health['state'], string>> = {
  healthy: 'Succeeded',
  degraded: 'Degraded',
  progressing: 'Progressing',
  failed: 'SyncFailed',
};

/** How to ask one CD tool for a release. It calls nothing. */
export interface Driver {
  /** The type that stands for the release, then those of its source, which are deleted after it. */
  readonly types: readonly [CdType, ...CdType[]];
  /** Whether the tool itself sets `namespaceMetadata`. */
  readonly labelsNamespace: boolean;
  /** The objects, in the order in which they are written. Throws a `Problem` for what the tool cannot do. */
  render(release: Release): DesiredObject[];
  /** The health of the live objects, which are passed in that order. */
  health(live: readonly JsonObject[]): Health;
  /** The Helm release that a live object of the first type stands for. */
  identify(live: JsonObject): ReleaseIdentity;
}

/** When to poll again for work that a CD tool began at `since`: soon at first, then less and less often. */
export function nextPollAt(since: number, now: number): number {
  return now + Math.min(Math.max((now - since) / 4, SECOND), 60 * SECOND);
}

/** Drops empty fields, as both tools do when they write an object back. Sending them would look like drift. */
export function omitEmpty(fields: Readonly<Record<string, Json | undefined>>): JsonObject {
  const isEmpty = (value: Json): boolean =>
    value === '' || ((Array.isArray(value) || isJsonObject(value)) && Object.keys(value).length === 0);
  return Object.fromEntries(
    Object.entries(fields).flatMap(([key, value]) => (value === undefined || isEmpty(value) ? [] : [[key, value]])),
  );
}
