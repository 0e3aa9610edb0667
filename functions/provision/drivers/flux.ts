import { itemsAt, type JsonObject, Problem, textAt, valueAt } from '#core/data';
import { parseRepositoryUrl } from '#core/git/url';
import type { Release } from '../release/release.ts';
import { foldParameters } from '../release/values.ts';
import { type CdType, type DesiredObject, type Driver, type Health, omitEmpty } from './driver.ts';

const SOURCES = { group: 'source.toolkit.fluxcd.io', version: 'v1' };
const HELM_REPOSITORY: CdType = { ...SOURCES, resource: 'helmrepositories', kind: 'HelmRepository' };
const GIT_REPOSITORY: CdType = { ...SOURCES, resource: 'gitrepositories', kind: 'GitRepository' };
const HELM_RELEASE: CdType = {
  group: 'helm.toolkit.fluxcd.io',
  version: 'v2',
  resource: 'helmreleases',
  kind: 'HelmRelease',
  suspendable: true,
};

/** How often Flux itself looks at the source and for drift, spelled as Go writes it back. */
const INTERVAL = '5m0s';
const REMEDIATION = { retries: 3 };
/** Messages while a new chart is fetched. Its status and reason are the same as when the fetch fails. */
const FETCHING_CHART =
  / is not ready: (latest generation of object has not been reconciled|does not have an artifact)$/;

/** Flux does not take the scp spelling, `git@host:path`. */
function gitUrl(repo: string): string {
  if (repo.includes('://')) return repo;
  const { user, host, path } = parseRepositoryUrl(repo);
  return `ssh://${user ? `${user}@` : ''}${host}/${path.replace(/^\//, '')}`;
}

function renderSource({ source, fluxSecretName }: Release): DesiredObject {
  const common = omitEmpty({ interval: INTERVAL, secretRef: omitEmpty({ name: fluxSecretName }) });
  if (source.type === 'git') {
    return { type: GIT_REPOSITORY, spec: { ...common, url: gitUrl(source.repo), ref: { branch: source.branch } } };
  }
  const type = source.repo.startsWith('oci://') ? 'oci' : undefined;
  return { type: HELM_REPOSITORY, spec: omitEmpty({ ...common, url: source.repo, type }) };
}

/** The fields of a Flux target are regular expressions. */
function renderIgnore({ jsonPointers, ...target }: Release['ignoreDifferences'][number]): JsonObject {
  const patterns = Object.entries(target).map(([key, value]) => [key, value?.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')]);
  return { paths: jsonPointers, target: omitEmpty(Object.fromEntries(patterns)) };
}

function renderRelease(release: Release, sourceKind: string): JsonObject {
  const { source, namespace, destination, serverSideApply } = release;
  const chart: JsonObject =
    source.type === 'git'
      ? { chart: source.path, reconcileStrategy: 'Revision' }
      : { chart: source.chart, version: release.version };
  // Helm fails a release whose workloads do not become ready, unless it does not wait for them.
  const action = { remediation: REMEDIATION, disableWait: release.allowDegraded || undefined };
  const upgradeMode = serverSideApply ? 'enabled' : 'disabled';
  return omitEmpty({
    interval: INTERVAL,
    chart: { spec: { ...chart, sourceRef: { kind: sourceKind, name: release.name } } },
    releaseName: release.releaseName,
    targetNamespace: namespace,
    // The default, the driver's namespace, need not exist on a remote cluster.
    storageNamespace: namespace,
    kubeConfig: destination && { secretRef: { name: destination } },
    install: omitEmpty({ ...action, createNamespace: release.createNamespace || undefined, serverSideApply }),
    upgrade: omitEmpty({ ...action, serverSideApply: serverSideApply === undefined ? undefined : upgradeMode }),
    driftDetection: omitEmpty({ mode: 'enabled', ignore: release.ignoreDifferences.map(renderIgnore) }),
    values: foldParameters(release.values, release.parameters),
  });
}

function render(release: Release): DesiredObject[] {
  if (release.namespaceMetadata && release.destination) {
    throw new Problem(
      'Unsupported',
      'Flux cannot label a namespace, and Backflow does not reach the remote cluster; remove namespaceMetadata',
    );
  }
  const source = renderSource(release);
  return [source, { type: HELM_RELEASE, spec: renderRelease(release, source.type.kind) }];
}

/** A condition, with the status `Stale` if it is about an earlier spec. */
function conditionOf(object: JsonObject | undefined, type: string): { status?: string; detail?: string } {
  const found = itemsAt(object, ['status', 'conditions']).find((condition) => textAt(condition, ['type']) === type);
  if (!found) return {};
  const observed = valueAt(found, ['observedGeneration']) ?? valueAt(object, ['status', 'observedGeneration']);
  if (observed !== valueAt(object, ['metadata', 'generation'])) return { status: 'Stale' };
  return { status: textAt(found, ['status']), detail: textAt(found, ['message']) };
}

function health([source, release]: readonly JsonObject[]): Health {
  // An OCI repository never gets a condition.
  const fetched = conditionOf(source, 'Ready');
  if (fetched.status === 'False') {
    return { state: 'failed', summary: 'Flux cannot fetch the source', detail: fetched.detail };
  }
  if (fetched.status === 'Stale') return { state: 'progressing', summary: 'Waiting for Flux to fetch the source' };
  const { status, detail } = conditionOf(release, 'Ready');
  if (status === 'True') return { state: 'healthy', summary: 'Flux reports it ready' };
  if (status !== 'False' || FETCHING_CHART.test(detail ?? ''))
    return { state: 'progressing', summary: 'Waiting for Flux to release the current spec', detail };
  return conditionOf(release, 'Released').status === 'True'
    ? { state: 'degraded', summary: 'Flux has released it, but it is not ready', detail }
    : { state: 'failed', summary: 'Flux has not been able to release it', detail };
}

export const flux: Driver = {
  types: [HELM_RELEASE, HELM_REPOSITORY, GIT_REPOSITORY],
  labelsNamespace: false,
  render,
  health,
  identify: ({ spec }) => ({
    destination: textAt(spec, ['kubeConfig', 'secretRef', 'name']),
    namespace: textAt(spec, ['storageNamespace']),
    releaseName: textAt(spec, ['releaseName']),
  }),
};
