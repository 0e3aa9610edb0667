import { fluxStatus } from '../provision/cd-tools.ts';
import { clientOf, objectPath, type Resource, runController, type Stage } from './controller.ts';
import { pathOf } from './crds.ts';
import { renderChart } from './render.ts';

export const HELM_USER = 'system:serviceaccount:flux-system:helm-controller';
const OWNER = 'helm.toolkit.fluxcd.io';

/** Stands in for helm-controller, for charts in a `GitRepository`. It has no hooks, waits or release records. */
export function startHelmController(stage: Stage) {
  const call = clientOf(stage.api, HELM_USER, 'helm-controller');
  const installed = new Map<string, string[]>();

  async function install({ metadata, spec }: Resource) {
    const { chart, sourceRef } = spec.chart.spec;
    const { url, ref } = (await call('GET', pathOf('GitRepository', metadata.namespace, sourceRef.name))).spec;
    const release = { name: spec.releaseName ?? metadata.name, namespace: spec.targetNamespace ?? metadata.namespace };
    const patches = spec.postRenderers?.flatMap(({ kustomize }: Resource) => kustomize.patches ?? []);
    const objects = await renderChart(stage.repositories.get(url), ref.branch, chart, release, [spec.values], patches);
    for (const object of objects) {
      const owner = { [`${OWNER}/name`]: metadata.name, [`${OWNER}/namespace`]: metadata.namespace };
      object.metadata.labels = { ...object.metadata.labels, ...owner, 'app.kubernetes.io/managed-by': 'Helm' };
      await call('PATCH', `${objectPath(object)}?fieldManager=helm-controller&force=true`, object, 'apply-patch+yaml');
    }
    return objects.map(objectPath);
  }

  async function reconcile(release: Resource) {
    const { namespace, name, uid, generation, deletionTimestamp } = release.metadata;
    const path = pathOf('HelmRelease', namespace, name);
    const paths = deletionTimestamp ? [] : await install(release);
    for (const stale of installed.get(uid) ?? []) if (!paths.includes(stale)) await call('DELETE', stale);
    installed.set(uid, paths);
    await call('PATCH', path, { metadata: { finalizers: deletionTimestamp ? null : ['finalizers.fluxcd.io'] } });
    if (!deletionTimestamp) await call('PATCH', `${path}/status`, { status: fluxStatus(generation, 'healthy') });
  }

  return runController(stage, 'HelmRelease', ({ metadata }) => metadata.generation, reconcile);
}
