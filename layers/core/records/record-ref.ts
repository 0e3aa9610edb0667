import type { Reference } from './kinds/fields.ts';
import { isKind, type Kind } from './kinds.ts';

export const API_VERSION = 'backflow/v1';

/** The partition of `Namespace` records. It is no valid namespace, so no tenant can be granted it. */
export const PLATFORM = '_platform';

export interface RecordRef<K extends Kind = Kind> {
  readonly kind: K;
  readonly namespace: string;
  readonly name: string;
}

/** `namespace/Kind/name`: how bells, groups and state name a record. */
export function recordKey(ref: RecordRef): string {
  return `${ref.namespace}/${ref.kind}/${ref.name}`;
}

// Wider than a valid name, which is checked with the spec. Any such key fits a sort key, and SQS takes its characters.
const USABLE_KEY = /^[!-~]{1,500}$/;

export function parseRecordKey(key: string): RecordRef | undefined {
  if (!USABLE_KEY.test(key)) return undefined;
  const [namespace, kind = '', name, extra] = key.split('/');
  return namespace && isKind(kind) && name && extra === undefined ? { kind, namespace, name } : undefined;
}

/** For a key that we wrote ourselves, and so know the kind of. */
export function refOfKey<K extends Kind>(kind: K, key: string): RecordRef<K> {
  const ref = parseRecordKey(key);
  if (ref?.kind !== kind) throw new Error(`${key} is not the key of a ${kind}`);
  return { ...ref, kind };
}

/** `namespace/name`. For a `KubeProvider` this is `source_cluster` in logs and metrics. */
export function shortName(ref: Pick<RecordRef, 'namespace' | 'name'>): string {
  return `${ref.namespace}/${ref.name}`;
}

/** `GitTarget shop/live`, for messages. */
export function describeRef(ref: RecordRef): string {
  return `${ref.kind} ${ref.kind === 'Namespace' ? ref.name : shortName(ref)}`;
}

/** What a reference in a record's spec points to. */
export function resolveRef<K extends Kind>(from: RecordRef, kind: K, reference: Reference): RecordRef<K> {
  return { kind, namespace: reference.namespace ?? from.namespace, name: reference.name };
}
