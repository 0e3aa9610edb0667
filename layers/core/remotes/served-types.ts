import * as z from 'zod';
import { type ApiType, apiTypeSchema, KubeError } from '#core/kube';
import { itemKeys, type Slot } from '#core/state';

/** A cluster's types as its last inventory found them, so that events can be published while it is down. */
export function servedTypesSlot(clusterUid: string): Slot<ApiType[]> {
  return { ...itemKeys.servedTypes(clusterUid), schema: z.array(apiTypeSchema) };
}

/** `undefined` in place of the error for a type that the cluster does not serve. */
export function ignoreMissingType(error: unknown): undefined {
  if (error instanceof KubeError && error.reason === 'TypeNotFound') return undefined;
  throw error;
}
