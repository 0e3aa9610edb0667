import { type FieldPath, itemsAt, type JsonObject, sameJson, textAt, valueAt } from '#core/data';
import { addedMetadata, itemsWhere, keysWhere } from './added-metadata.ts';
import { addedToPod } from './added-to-pods.ts';
import { isUnrequested } from './managed-fields.ts';
import { nodePortFields } from './node-ports.ts';
import { kindNameOf, words } from './values.ts';

type Rule = (object: JsonObject) => FieldPath[];

const JOB_LABELS = new Set(
  words('controller-uid job-name batch.kubernetes.io/controller-uid batch.kubernetes.io/job-name'),
);

function service(object: JsonObject): FieldPath[] {
  const added: FieldPath[] = [['spec', 'clusterIPs']];
  if (valueAt(object, ['spec', 'clusterIP']) !== 'None') added.push(['spec', 'clusterIP']);
  const families = ['spec', 'ipFamilies'];
  if (sameJson(valueAt(object, families), ['IPv4']) || isUnrequested(object, families, ['spec'])) added.push(families);
  const healthCheck = ['spec', 'healthCheckNodePort'];
  if (isUnrequested(object, healthCheck, ['spec', 'type'])) added.push(healthCheck);
  return [...added, ...nodePortFields(object)];
}

function job(object: JsonObject): FieldPath[] {
  if (valueAt(object, ['spec', 'manualSelector']) === true) return [];
  const labelsAt = (...path: string[]): FieldPath[] => keysWhere(object, path, (key) => JOB_LABELS.has(key));
  return [
    ['spec', 'selector'],
    ...labelsAt('metadata', 'labels'),
    ...labelsAt('spec', 'template', 'metadata', 'labels'),
  ];
}

function volumeClaim(object: JsonObject): FieldPath[] {
  const added: FieldPath[] = [];
  if (valueAt(object, ['metadata', 'annotations', 'pv.kubernetes.io/bound-by-controller'])) {
    added.push(['spec', 'volumeName']);
  }
  const storageClass = ['spec', 'storageClassName'];
  if (isUnrequested(object, storageClass, ['spec', 'accessModes'])) added.push(storageClass);
  return added;
}

function persistentVolume(object: JsonObject): FieldPath[] {
  return keysWhere(object, ['spec', 'claimRef'], (key) => key !== 'namespace' && key !== 'name');
}

function serviceAccount(object: JsonObject): FieldPath[] {
  const prefix = `${textAt(object, ['metadata', 'name'])}-`;
  const isGenerated = (name = ''): boolean =>
    name.startsWith(prefix) && /^(token|dockercfg)-[bcdfghjklmnpqrstvwxz2456789]{5}$/.test(name.slice(prefix.length));
  return ['secrets', 'imagePullSecrets'].flatMap((list) =>
    itemsWhere(object, [list], (item) => isGenerated(textAt(item, ['name']))),
  );
}

function namespace(object: JsonObject): FieldPath[] {
  const added: FieldPath[] = [['metadata', 'labels', 'kubernetes.io/metadata.name']];
  const index = itemsAt(object, ['spec', 'finalizers']).indexOf('kubernetes');
  return index === -1 ? added : [...added, ['spec', 'finalizers', index]];
}

function secret(object: JsonObject): FieldPath[] {
  if (object.type !== 'kubernetes.io/service-account-token') return [];
  return ['token', 'ca.crt', 'namespace'].map((key) => ['data', key]);
}

function volumeClaimTemplates(object: JsonObject): FieldPath[] {
  const path = ['spec', 'volumeClaimTemplates'];
  return itemsAt(object, path).map((_, index) => [...path, index, 'status']);
}

const RULES: ReadonlyMap<string, Rule> = new Map<string, Rule>([
  ['Pod', addedToPod],
  ['Service', service],
  ['ServiceAccount', serviceAccount],
  ['Secret', secret],
  ['Namespace', namespace],
  ['PersistentVolumeClaim', volumeClaim],
  ['PersistentVolume', persistentVolume],
  ['Job.batch', job],
  ['StatefulSet.apps', volumeClaimTemplates],
  ['ClusterRole.rbac.authorization.k8s.io', (object) => (object.aggregationRule ? [['rules']] : [])],
  // A request to sync, which Argo CD removes when it is done.
  ['Application.argoproj.io', () => [['operation']]],
]);

/** The paths of what the server or a controller added to an object. Some may not exist in it. */
export function addedFields(object: JsonObject): FieldPath[] {
  return [...addedMetadata(object), ...(RULES.get(kindNameOf(object))?.(object) ?? [])];
}
