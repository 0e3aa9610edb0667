import { isJsonObject, type Json, type JsonObject, textAt, valueAt } from '#core/data';
import { effectiveNamespace, type Identity } from './identity.ts';
import { update } from './transforms.ts';

const RBAC = 'rbac.authorization.k8s.io';
const ADMISSION = 'admissionregistration.k8s.io';
const WEBHOOK_SERVICE = 'webhooks.clientConfig.service';

/** The references that kustomize moves to another namespace together with the core object that they name. */
export const REFERRERS = [
  { group: RBAC, kind: 'RoleBinding', path: 'subjects', refersTo: 'ServiceAccount' },
  { group: RBAC, kind: 'ClusterRoleBinding', path: 'subjects', refersTo: 'ServiceAccount' },
  { group: ADMISSION, kind: 'MutatingWebhookConfiguration', path: WEBHOOK_SERVICE, refersTo: 'Service' },
  { group: ADMISSION, kind: 'ValidatingWebhookConfiguration', path: WEBHOOK_SERVICE, refersTo: 'Service' },
] as const;

/** The identities that each core object of a kind and name in the same build has had. */
export type FindHistories = (kind: string, name: string) => Promise<Identity[][]>;

/**
 * The object with its references in the namespaces that their targets were moved to, or `undefined` if one of them
 * could mean several, on which kustomize fails.
 */
export async function followNamespaces(
  document: JsonObject,
  identity: Identity,
  find: FindHistories,
): Promise<JsonObject | undefined> {
  const referrer = REFERRERS.find(({ group, kind }) => group === identity.group && kind === identity.kind);
  if (!referrer) return document;
  const references: Json[] = [];
  update(document, referrer.path, false, (value) => {
    references.push(...[value ?? []].flat());
    return value;
  });
  const accounts = references.filter((reference) => valueAt(reference, ['kind']) === 'ServiceAccount');
  const visible = [effectiveNamespace(identity), ...accounts.map((account) => textAt(account, ['namespace']))];
  const moves = new Map<Json, Json>();
  for (const reference of references.filter(isJsonObject)) {
    const written = textAt(reference, ['namespace']);
    const namespaces = new Set<string>();
    for (const [original, ...later] of await find(referrer.refersTo, textAt(reference, ['name']) ?? '')) {
      const current = later.at(-1)?.namespace;
      if (!original || !current || (written !== undefined && written !== effectiveNamespace(original))) continue;
      if (identity.kind !== 'RoleBinding' || visible.includes(current)) namespaces.add(current);
    }
    if (namespaces.size > 1) return undefined;
    for (const namespace of namespaces) moves.set(reference, { ...reference, namespace });
  }
  const move = (reference: Json): Json => moves.get(reference) ?? reference;
  return update(document, referrer.path, false, (value) =>
    Array.isArray(value) ? value.map(move) : move(value ?? {}),
  );
}

const WORKLOAD_REFERENCE = /scaleTargetRef\.name$/;
const REFERENCE_FIELDS: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    ConfigMap: /configMap(Ref|KeyRef)?(\.name)?$|resourceNames$/i,
    Secret: /secrets?(Name|Ref|KeyRef)?(\.name)?$|resourceNames$/i,
    Service: /service(Name|\.name)$/,
    ServiceAccount: /serviceAccountName$|subjects\.name$/,
    PersistentVolumeClaim: /claimName$/,
    PersistentVolume: /volumeName$|resourceNames$/,
    StorageClass: /storageClassName$/,
    PriorityClass: /priorityClassName$/,
    ValidatingAdmissionPolicy: /policyName$/,
    Role: /roleRef\.name$/,
    ClusterRole: /roleRef\.name$/,
    Deployment: WORKLOAD_REFERENCE,
    ReplicaSet: WORKLOAD_REFERENCE,
    ReplicationController: WORKLOAD_REFERENCE,
    StatefulSet: WORKLOAD_REFERENCE,
  }),
);

/** Whether a document has a field that kustomize would rewrite when the object of this kind and name is renamed. */
export function refersTo(document: JsonObject, kind: string, name: string): boolean {
  const field = REFERENCE_FIELDS.get(kind);
  const search = (value: Json, path: string): boolean => {
    if (Array.isArray(value)) return value.some((item) => search(item, path));
    if (isJsonObject(value)) return Object.entries(value).some(([key, item]) => search(item, `${path}.${key}`));
    return value === name && field?.test(path) === true;
  };
  return field !== undefined && search(document, '');
}
