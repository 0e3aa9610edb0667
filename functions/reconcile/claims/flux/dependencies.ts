import { attempt, type JsonObject } from '#core/data';
import { KubeError } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import { HOLD_ANNOTATION } from '#core/manifest/applier';
import { shortName } from '#core/records';
import { type Applier, parseObject } from '../applier/applier.ts';
import { commitOf, KUSTOMIZATION, kustomizationSchema, readyCondition } from './resources.ts';

// Flux makes a `Kustomization` wait until each that it `dependsOn` is ready and, if their source is the same, has
// applied that source's revision.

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

export function appliedCommit({ object }: Pick<Applier, 'object'>): string | undefined {
  return commitOf(kustomizationSchema.safeParse(object).data?.status.lastAppliedRevision);
}

export async function isAwaited(applier: Applier, commit: string): Promise<boolean> {
  if (appliedCommit(applier) === commit) return false;
  try {
    return await hasDependent(applier, undefined);
  } catch (error) {
    if (!(error instanceof KubeError && error.reason === 'Forbidden')) throw error;
    return hasDependent(applier, applier.metadata.namespace);
  }
}

/** A dependency that would keep the applier from applying a commit. One that cannot be judged here is left to Flux. */
export async function unmetDependency(applier: Applier, commit: string): Promise<string | undefined> {
  const { cluster, object: own, metadata } = applier;
  for (const { name, namespace, readyExpr } of parseObject(kustomizationSchema, own).spec.dependsOn) {
    const other = { name, namespace: namespace || metadata.namespace };
    const { value: object, issue } = await attempt(() => cluster.get(KUSTOMIZATION, other.namespace, name));
    if (readyExpr || issue) continue;
    const status = kustomizationSchema.safeParse(object).data?.status;
    if (!object || !status || readyCondition(status).status !== 'True') return shortName(other);
    const hasSameSource = dependenciesOf(object)?.source === dependenciesOf(own)?.source;
    if (hasSameSource && appliedCommit({ object }) !== commit) return shortName(other);
  }
  return undefined;
}
