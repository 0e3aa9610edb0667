import {
  type FieldPath,
  isJsonObject,
  itemsAt,
  type Json,
  type JsonObject,
  sameJson,
  textAt,
  valueAt,
} from '#core/data';
import type { Release } from '../release/release.ts';
import type { Parameter } from '../release/values.ts';
import { type CdType, type Driver, type Health, omitEmpty } from './driver.ts';

const APPLICATION: CdType = {
  group: 'argoproj.io',
  version: 'v1alpha1',
  resource: 'applications',
  kind: 'Application',
  cascadeFinalizer: 'resources-finalizer.argocd.argoproj.io',
};

const OWN_CLUSTER = 'https://kubernetes.default.svc';

/** Argo CD expands `$NAME` in a value and hands it to `helm --set`, for which `\`, `,` and a first `{` are syntax. */
function renderParameter({ name, value, forceString }: Parameter): JsonObject {
  const escaped = value.replace(/[\\,]|^\{/g, '\\$&').replaceAll('$', '$$$$');
  return omitEmpty({ name, value: escaped, forceString: forceString || undefined });
}

function renderSource({ source, version, releaseName, parameters, values }: Release): JsonObject {
  const helm = omitEmpty({ releaseName, parameters: parameters.map(renderParameter), valuesObject: values });
  if (source.type === 'git') return { repoURL: source.repo, path: source.path, targetRevision: source.branch, helm };
  // With `chart`, Argo CD takes a URL without a scheme for an OCI registry.
  return { repoURL: source.repo.replace(/^oci:\/\//, ''), chart: source.chart, targetRevision: version, helm };
}

function renderSpec(release: Release): JsonObject {
  const { destination, namespace, namespaceMetadata, ignoreDifferences } = release;
  const options = {
    CreateNamespace: release.createNamespace,
    ServerSideApply: release.serverSideApply,
    RespectIgnoreDifferences: ignoreDifferences.length > 0,
  };
  return omitEmpty({
    project: release.project,
    source: renderSource(release),
    destination: destination
      ? { name: destination, namespace }
      : { server: release.ownServer ?? OWN_CLUSTER, namespace },
    ignoreDifferences: ignoreDifferences.map(omitEmpty),
    syncPolicy: omitEmpty({
      automated: { prune: true, selfHeal: true },
      syncOptions: Object.entries(options).flatMap(([name, on]) => (on ? [`${name}=true`] : [])),
      managedNamespaceMetadata: namespaceMetadata && omitEmpty(namespaceMetadata),
    }),
  });
}

/** Argo CD writes its status as a merge patch, which cannot carry a null. */
function withoutNulls(value: Json | undefined): Json | undefined {
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return omitEmpty(Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)])));
}

function health([application]: readonly JsonObject[]): Health {
  const at = (...path: FieldPath): string | undefined => textAt(application, ['status', ...path]);
  /** Whether the copy of a spec field that the status has below `seen` is up to date. */
  const isCurrent = (seen: FieldPath, field: FieldPath): boolean =>
    sameJson(
      withoutNulls(valueAt(application, ['status', ...seen, ...field])),
      withoutNulls(valueAt(application, ['spec', ...field])),
    );

  // An Application has no observedGeneration. What it was last compared to stands in for one.
  const fields = [['source'], ['destination', 'namespace'], ['ignoreDifferences']];
  const current = fields.every((field) => isCurrent(['sync', 'comparedTo'], field));
  const phase = at('operationState', 'phase');
  if (current && at('sync', 'status') === 'Synced' && phase !== 'Running' && phase !== 'Terminating') {
    const status = at('health', 'status');
    if (status === 'Healthy') return { state: 'healthy', summary: 'Argo CD reports it synced and healthy' };
    const detail = at('health', 'message');
    if (status === 'Degraded') return { state: 'degraded', summary: 'Argo CD reports it synced but degraded', detail };
    return { state: 'progressing', summary: 'Argo CD has synced it, and it is not healthy yet', detail };
  }
  const conditions = itemsAt(application, ['status', 'conditions']);
  const error = conditions.find((condition) => textAt(condition, ['type'])?.endsWith('Error'));
  const detail = textAt(error, ['message']);
  if (error && detail?.includes(OWN_CLUSTER) && textAt(error, ['type']) === 'InvalidSpecError') {
    const summary = `Argo CD does not accept ${OWN_CLUSTER}; set spec.defaultDestination.server in the KubeProvider`;
    return { state: 'failed', summary, detail };
  }
  if (error) return { state: 'failed', summary: 'Argo CD reports an error', detail };
  if ((phase === 'Failed' || phase === 'Error') && isCurrent(['operationState', 'syncResult'], ['source'])) {
    return { state: 'failed', summary: 'Argo CD could not sync it', detail: at('operationState', 'message') };
  }
  return { state: 'progressing', summary: 'Waiting for Argo CD to sync the current spec' };
}

export const argoCd: Driver = {
  types: [APPLICATION],
  labelsNamespace: true,
  render: (release) => [{ type: APPLICATION, spec: renderSpec(release) }],
  health,
  identify: ({ spec }) => ({
    destination: textAt(spec, ['destination', 'name']),
    namespace: textAt(spec, ['destination', 'namespace']),
    releaseName: textAt(spec, ['source', 'helm', 'releaseName']),
  }),
};
