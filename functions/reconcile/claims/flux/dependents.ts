import type { JsonObject } from '#core/data';
import { KubeError } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import { HOLD_ANNOTATION } from '#core/manifest/applier';
import { shortName } from '#core/records';
import { type Applier, parseObject } from '../applier/applier.ts';
import { commitOf, KUSTOMIZATION, kustomizationSchema } from './resources.ts';

/** The source of a `Kustomization` and its `dependsOn`, with namespaces filled in. */
function dependenciesOf(object: JsonObject): { source: string; awaits: string[] } | undefined {
  const spec = kustomizationSchema.safeParse(object).data?.spec;
  if (!spec) return undefined;
  const { namespace: own, annotations } = readMetadata(object);
  const nameOf = ({ name, namespace }: { name: string; namespace?: string }): string =>
    shortName({ name, namespace: namespace || own });
  // One that another claim holds is suspended only until that claim applies.
  const active = !spec.suspend || HOLD_ANNOTATION in annotations;
  return {
    source: `${spec.sourceRef.kind} ${nameOf(spec.sourceRef)}`,
    awaits: active ? spec.dependsOn.map(nameOf) : [],
  };
}

async function hasDependent({ cluster, object, metadata }: Applier, namespace: string | undefined): Promise<boolean> {
  const source = dependenciesOf(object)?.source;
  for await (const { items } of cluster.list(KUSTOMIZATION, { namespace })) {
    const others = items.map(dependenciesOf);
    if (others.some((other) => other?.source === source && other?.awaits.includes(shortName(metadata)))) return true;
  }
  return false;
}

/** Flux makes a dependent with the same source wait until its dependency has applied that source's revision. */
export async function isAwaited(applier: Applier, commit: string): Promise<boolean> {
  if (commitOf(parseObject(kustomizationSchema, applier.object).status.lastAppliedRevision) === commit) return false;
  try {
    return await hasDependent(applier, undefined);
  } catch (error) {
    if (!(error instanceof KubeError && error.reason === 'Forbidden')) throw error;
    return hasDependent(applier, applier.metadata.namespace);
  }
}
