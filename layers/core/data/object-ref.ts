import * as z from 'zod';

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

/** Unique per object. Within a type, keys sort in the order in which the API server lists. */
export function objectKey(object: ObjectRef): string {
  return `${typeName(object)}/${object.namespace}/${object.name}`;
}
