import { isJsonObject, type Json, type JsonObject, valueAt } from '#core/data';
import type { Identity } from './identity.ts';
import type { Kustomization } from './kustomization.ts';

export const SCALABLE_KINDS: readonly string[] = ['Deployment', 'ReplicaSet', 'ReplicationController', 'StatefulSet'];

type Change = (value: Json | undefined) => Json | undefined;

function updateValue(value: Json | undefined, steps: string[], create: boolean, change: Change): Json | undefined {
  const [step, ...rest] = steps;
  if (step === undefined) return change(value);
  if (Array.isArray(value)) return value.map((item) => updateValue(item, steps, create, change) ?? item);
  const map = value ?? {};
  if (!isJsonObject(map)) return value;
  const key = step.replace('[]', '');
  const child = valueAt(map, [key]) ?? undefined;
  if (child === undefined && (!create || key !== step)) return value;
  const changed = updateValue(child, rest, create, change);
  return changed === undefined ? value : { ...map, [key]: changed };
}

/** A copy with the value at a dotted path changed. Lists on the way are entered; `[]` marks one that is never created. */
export function update(document: JsonObject, path: string, create: boolean, change: Change): JsonObject {
  const result = updateValue(document, path.split('.'), create, change);
  return isJsonObject(result) ? result : document;
}

/** Sets the namespace in the fields, other than its own metadata, where an object refers to it. */
export function setNamespaceReferences(document: JsonObject, { group, kind }: Identity, namespace: string): JsonObject {
  if (kind === 'RoleBinding' || kind === 'ClusterRoleBinding') {
    const move = (subject: Json): Json =>
      isJsonObject(subject) && subject.name === 'default' ? { ...subject, namespace } : subject;
    return update(document, 'subjects', false, (subjects) => (Array.isArray(subjects) ? subjects.map(move) : subjects));
  }
  if (group === 'apiregistration.k8s.io' && kind === 'APIService') {
    return update(document, 'spec.service.namespace', true, () => namespace);
  }
  if (group !== 'apiextensions.k8s.io' || kind !== 'CustomResourceDefinition') return document;
  return update(document, 'spec.conversion.webhook.clientConfig.service.namespace', false, () => namespace);
}

/** A field that a transformer sets, and whether it adds the field where that is missing. */
type FieldSpec = readonly [path: string, create: boolean];

/** Kustomize picks some workloads by kind alone, and others by group or version too. */
function templatesOf({ group, version, kind }: Identity, field: 'labels' | 'annotations'): string[] {
  if (group === 'batch' && kind === 'CronJob') return ['spec.jobTemplate.', 'spec.jobTemplate.spec.template.'];
  const hasTemplate =
    ['Deployment', 'ReplicaSet', 'DaemonSet'].includes(kind) ||
    (kind === 'ReplicationController' && version === 'v1') ||
    (kind === 'StatefulSet' && (group === 'apps' || field === 'annotations')) ||
    (kind === 'Job' && group === 'batch');
  const hasVolumeClaims = field === 'labels' && group === 'apps' && kind === 'StatefulSet';
  return [...(hasTemplate ? ['spec.template.'] : []), ...(hasVolumeClaims ? ['spec.volumeClaimTemplates[].'] : [])];
}

const SCHEDULING_SELECTORS = ['podAffinity', 'podAntiAffinity']
  .flatMap((affinity) => [
    `affinity.${affinity}.preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm`,
    `affinity.${affinity}.requiredDuringSchedulingIgnoredDuringExecution`,
  ])
  .concat('topologySpreadConstraints')
  .map((term) => `spec.template.spec.${term}.labelSelector`);

/** Selectors that get the labels only where they already have `matchLabels`. */
const OPTIONAL_SELECTORS: Record<string, string[]> = {
  'apps/Deployment': SCHEDULING_SELECTORS,
  'apps/StatefulSet': SCHEDULING_SELECTORS,
  'batch/Job': ['spec.selector'],
  'batch/CronJob': ['spec.jobTemplate.spec.selector'],
  'policy/PodDisruptionBudget': ['spec.selector'],
  'networking.k8s.io/NetworkPolicy': [
    'spec.podSelector',
    'spec.ingress.from.podSelector',
    'spec.egress.to.podSelector',
  ],
};

function selectorSpecs({ group, version, kind }: Identity): FieldSpec[] {
  if (version === 'v1' && (kind === 'Service' || kind === 'ReplicationController')) return [['spec.selector', true]];
  const specs = (OPTIONAL_SELECTORS[`${group}/${kind}`] ?? []).map((path): FieldSpec => [`${path}.matchLabels`, false]);
  const always = ['Deployment', 'ReplicaSet', 'DaemonSet'].includes(kind) || `${group}/${kind}` === 'apps/StatefulSet';
  return always ? [['spec.selector.matchLabels', true], ...specs] : specs;
}

function addPairs(
  document: JsonObject,
  specs: FieldSpec[],
  pairs: Record<string, string> | null | undefined,
): JsonObject {
  if (Object.keys(pairs ?? {}).length === 0) return document;
  const add: Change = (map) => ({ ...(isJsonObject(map) ? map : {}), ...pairs });
  return specs.reduce((result, [path, create]) => update(result, path, create, add), document);
}

/** Applies `labels`, `commonLabels` and `commonAnnotations`. */
export function addMetadata(document: JsonObject, identity: Identity, settings: Kustomization): JsonObject {
  const metadataSpecs = (field: 'labels' | 'annotations', templates: boolean): FieldSpec[] =>
    ['', ...(templates ? templatesOf(identity, field) : [])].map((prefix) => [`${prefix}metadata.${field}`, true]);
  let result = document;
  const common = { pairs: settings.commonLabels, includeSelectors: true, includeTemplates: true };
  for (const { pairs, includeSelectors, includeTemplates } of [...settings.labels, common]) {
    const specs = metadataSpecs('labels', Boolean(includeSelectors || includeTemplates));
    result = addPairs(result, includeSelectors ? [...specs, ...selectorSpecs(identity)] : specs, pairs);
  }
  return addPairs(result, metadataSpecs('annotations', true), settings.commonAnnotations);
}

/** Applies `replicas` to an object that has had these identities. */
export function setReplicas(document: JsonObject, history: readonly Identity[], settings: Kustomization): JsonObject {
  const entry = settings.replicas.findLast((candidate) =>
    history.some(({ kind, name }) => name === candidate.name && SCALABLE_KINDS.includes(kind)),
  );
  return entry ? update(document, 'spec.replicas', true, () => entry.count ?? 0) : document;
}
