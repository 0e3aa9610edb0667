import type * as z from 'zod';
import { isJsonObject, type Json, type JsonObject, Problem } from '#core/data';
import { type Cluster, KubeError } from '#core/kube';
import { type ObjectMetadata, readMetadata } from '#core/kube/metadata';
import { HOLD_MANAGER } from '#core/manifest/applier';
import { shortName } from '#core/records';
import { ignoreMissingType } from '#core/remotes';
import type { Driver } from './driver.ts';

/** A `Kustomization` or an `Application`, as it was last read. */
export interface Applier {
  readonly cluster: Cluster;
  readonly driver: Driver;
  readonly object: JsonObject;
  readonly metadata: ObjectMetadata;
}

export type NamespacedName = Pick<ObjectMetadata, 'namespace' | 'name'>;

const MAX_CONFLICTS = 5;

export function describeApplier(driver: Driver, name: NamespacedName): string {
  return `${driver.type.kind} ${shortName(name)}`;
}

/** `undefined` if the object, or its whole type, does not exist. */
export async function readApplier(
  cluster: Cluster,
  driver: Driver,
  name: NamespacedName,
): Promise<Applier | undefined> {
  const object = await cluster.get(driver.type, name.namespace, name.name).catch(ignoreMissingType);
  return object && { cluster, driver, object, metadata: readMetadata(object) };
}

export function unsupported({ driver, metadata }: Applier, what: string): Problem {
  return new Problem('UnsupportedSource', `${describeApplier(driver, metadata)} ${what}`);
}

/** Parses a cluster's object. Throws `UnsupportedSource`, naming the fields that do not fit. */
export function parseObject<T>(schema: z.ZodType<T>, object: JsonObject): T {
  const { data, error } = schema.safeParse(object);
  if (!error) return data;
  const faults = error.issues.slice(0, 3).map(({ path, message }) => `${path.join('.')}: ${message}`);
  const name = `${String(object.kind)} ${shortName(readMetadata(object))}`;
  throw new Problem('UnsupportedSource', `${name} cannot be read (${faults.join('; ')}); correct those fields`);
}

/** `nest(['a', 'b'], 1)` is `{a: {b: 1}}`. */
export function nest([key = '', ...rest]: readonly string[], value: Json): JsonObject {
  return { [key]: rest.length > 0 ? nest(rest, value) : value };
}

/** Sends a merge patch guarded by `resourceVersion`. After a conflict it builds the patch again from a new read. */
export async function patchApplier(
  first: Applier,
  patchFor: (applier: Applier) => JsonObject | undefined,
): Promise<void> {
  const { cluster, driver, metadata } = first;
  let applier: Applier | undefined = first;
  for (let conflicts = 0; applier?.metadata.uid === metadata.uid; conflicts++) {
    const patch = patchFor(applier);
    if (!patch) return;
    const { resourceVersion } = applier.metadata;
    const guarded = { ...patch, metadata: { ...(isJsonObject(patch.metadata) && patch.metadata), resourceVersion } };
    try {
      await cluster.patch(driver.type, metadata.namespace, metadata.name, guarded, { fieldManager: HOLD_MANAGER });
      return;
    } catch (error) {
      if (!(error instanceof KubeError && error.reason === 'Conflict') || conflicts === MAX_CONFLICTS) throw error;
    }
    applier = await readApplier(cluster, driver, metadata);
  }
}
