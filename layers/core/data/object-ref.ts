import * as z from 'zod';
import { type JsonObject, textAt } from './json.ts';

/** Names a Kubernetes object as the API does. `group` is empty for core types, `namespace` for cluster-scoped ones. */
export const objectRefSchema = z.object({
  group: z.string(),
  resource: z.string(),
  namespace: z.string(),
  name: z.string(),
});
export type ObjectRef = z.infer<typeof objectRefSchema>;

export type TypeRef = Pick<ObjectRef, 'group' | 'resource'>;

/** `configmaps` or `deployments.apps`, as kubectl spells a type. */
export function typeName(type: TypeRef): string {
  return type.group ? `${type.resource}.${type.group}` : type.resource;
}

/** The group in an `apiVersion`: `apps` in `apps/v1`, and empty in `v1`. */
export function apiGroupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** The version in a document's `apiVersion`: `v1` in both `apps/v1` and `v1`. */
export function documentVersion(document: JsonObject): string {
  return textAt(document, ['apiVersion'])?.split('/').at(-1) ?? '';
}

/** Unique per object. Within a type, keys sort in the order in which the API server lists. */
export function objectKey(object: ObjectRef): string {
  return `${typeName(object)}/${object.namespace}/${object.name}`;
}
