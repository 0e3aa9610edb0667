import type { V1ManagedFieldsEntry, V1ObjectMeta, V1OwnerReference } from '@kubernetes/client-node';
import { isJsonObject, itemsAt, type Json, type JsonObject } from '#core/data';

/** The named fields of one of the API's types, with a default for each that is missing. */
type Filled<Model, Key extends keyof Model> = Readonly<Required<Pick<Model, Key>>>;

export type OwnerReference = Filled<V1OwnerReference, 'apiVersion' | 'kind' | 'name' | 'uid' | 'controller'>;

export interface ManagedFieldsEntry extends Filled<V1ManagedFieldsEntry, 'manager' | 'operation'> {
  readonly subresource?: string;
  readonly time?: number;
  readonly fieldsV1?: JsonObject;
}

/** Times are milliseconds since the epoch, in whole seconds. Text that is missing is empty. */
export interface ObjectMetadata extends Filled<V1ObjectMeta, 'name' | 'namespace' | 'uid' | 'resourceVersion'> {
  readonly generation?: number;
  readonly generateName?: string;
  readonly createdAt?: number;
  readonly deletedAt?: number;
  /** Both maps have no prototype, so any key can be looked up. */
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
  readonly ownerReferences: readonly OwnerReference[];
  readonly finalizers: readonly string[];
  readonly managedFields: readonly ManagedFieldsEntry[];
}

function text(value: Json | undefined): string {
  return typeof value === 'string' ? value : '';
}

function time(value: Json | undefined): number | undefined {
  const parsed = typeof value === 'string' ? Date.parse(value) : Number.NaN;
  return Number.isNaN(parsed) ? undefined : parsed;
}

function textMap(value: Json | undefined): Record<string, string> {
  const map: Record<string, string> = Object.create(null);
  if (!isJsonObject(value)) return map;
  for (const [key, item] of Object.entries(value)) if (typeof item === 'string') map[key] = item;
  return map;
}

function readOwner(owner: JsonObject): OwnerReference {
  return {
    apiVersion: text(owner.apiVersion),
    kind: text(owner.kind),
    name: text(owner.name),
    uid: text(owner.uid),
    controller: owner.controller === true,
  };
}

function readManagedFields(entry: JsonObject): ManagedFieldsEntry {
  return {
    manager: text(entry.manager),
    operation: text(entry.operation),
    subresource: text(entry.subresource) || undefined,
    time: time(entry.time),
    fieldsV1: isJsonObject(entry.fieldsV1) ? entry.fieldsV1 : undefined,
  };
}

/** A typed view of an object's `metadata`. It never throws: a value of the wrong type counts as missing. */
export function readMetadata(object: Json | undefined): ObjectMetadata {
  const metadata: JsonObject = isJsonObject(object) && isJsonObject(object.metadata) ? object.metadata : {};
  return {
    name: text(metadata.name),
    namespace: text(metadata.namespace),
    uid: text(metadata.uid),
    resourceVersion: text(metadata.resourceVersion),
    generation: typeof metadata.generation === 'number' ? metadata.generation : undefined,
    generateName: text(metadata.generateName) || undefined,
    createdAt: time(metadata.creationTimestamp),
    deletedAt: time(metadata.deletionTimestamp),
    labels: textMap(metadata.labels),
    annotations: textMap(metadata.annotations),
    ownerReferences: itemsAt(metadata, ['ownerReferences']).filter(isJsonObject).map(readOwner),
    finalizers: itemsAt(metadata, ['finalizers']).filter((finalizer) => typeof finalizer === 'string'),
    managedFields: itemsAt(metadata, ['managedFields']).filter(isJsonObject).map(readManagedFields),
  };
}
