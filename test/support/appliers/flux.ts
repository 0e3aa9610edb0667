import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { clientOf, objectPath, type Resource, runController, type Stage } from './controller.ts';
import { pathOf } from './crds.ts';
import { buildKustomization, OWNER } from './flux-build.ts';

export const FLUX_USER = 'system:serviceaccount:flux-system:kustomize-controller';
const MANAGER = 'kustomize-controller';

const tokenOf = (object: Resource) => object.metadata.annotations?.['reconcile.fluxcd.io/requestedAt'];
const sourceOf = ({ spec, metadata }: Resource) =>
  pathOf('GitRepository', spec.sourceRef.namespace ?? metadata.namespace, spec.sourceRef.name);

const secondsOf = (duration = '') => Number(/^(\d+)s$/.exec(duration)?.[1] ?? Number.POSITIVE_INFINITY);
type Call = ReturnType<typeof clientOf>;

function readyAs(status: string, reason: string, message: string) {
  return { conditions: [{ type: 'Ready', status, reason, message, lastTransitionTime: new Date().toISOString() }] };
}

function union(a: Resource = {}, b: Resource = {}): Resource {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, union(a[key], b[key])]));
}

/**
 * Stands in for source-controller and kustomize-controller. It acts on a new generation, token or revision, and at an
 * interval that is given in seconds. Its health checks know only Deployments.
 */
export function startFlux(stage: Stage) {
  const call = clientOf(stage.api, FLUX_USER, MANAGER);
  const revisions = new Map<string, string>();
  const report = (kind: 'Kustomization' | 'GitRepository', { metadata }: Resource, status: object) =>
    call('PATCH', `${pathOf(kind, metadata.namespace, metadata.name)}/status`, { status });

  async function fetchSource(source: Resource) {
    const { url, ref, suspend } = source.spec;
    const handled = { lastHandledReconcileAt: tokenOf(source), observedGeneration: source.metadata.generation };
    if (suspend) return void (await report('GitRepository', source, handled));
    const branch = ref?.branch ?? 'master';
    const commit = await stage.repositories.get(url)?.tip(branch);
    if (!commit) {
      await report('GitRepository', source, {
        ...handled,
        ...readyAs('False', 'GitOperationFailed', `no branch ${branch}`),
      });
      return;
    }
    const revision = `${branch}@sha1:${commit}`;
    const digest = `sha256:${createHash('sha256').update(commit).digest('hex')}`;
    const artifact = {
      revision,
      digest,
      path: commit,
      url: 'http://source.invalid',
      lastUpdateTime: new Date().toISOString(),
    };
    await report('GitRepository', source, { ...handled, artifact, ...readyAs('True', 'Succeeded', revision) });
    revisions.set(pathOf('GitRepository', source.metadata.namespace, source.metadata.name), revision);
  }

  /** Flux takes over what kubectl wrote, so that its next apply removes what Git lacks. */
  async function takeOver(call: Call, path: string, live: Resource) {
    const entries: Resource[] = live.metadata.managedFields ?? [];
    const isTaken = (entry: Resource) =>
      !entry.subresource && (entry.manager.startsWith('kubectl') || entry.manager === MANAGER);
    const taken = entries.filter(isTaken);
    if (taken.every((entry) => entry.manager === MANAGER)) return false;
    const fieldsV1 = taken.map((entry) => entry.fieldsV1).reduce((all, fields) => union(all, fields));
    const value = [
      ...entries.filter((entry) => !isTaken(entry)),
      { ...taken[0], manager: MANAGER, operation: 'Apply', fieldsV1 },
    ];
    await call('PATCH', path, [{ op: 'replace', path: '/metadata/managedFields', value }], 'json-patch+json');
    return true;
  }

  function clientFor({ spec, metadata }: Resource) {
    const remote = stage.remotes.get(spec.kubeConfig?.secretRef.name);
    if (remote) return clientOf(remote.api, remote.user, 'flux');
    const account = `system:serviceaccount:${metadata.namespace}:${spec.serviceAccountName}`;
    return spec.serviceAccountName ? clientOf(stage.api, FLUX_USER, MANAGER, { 'impersonate-user': account }) : call;
  }

  async function applyObject(call: Call, object: Resource, force: boolean) {
    const path = objectPath(object);
    const send = (query = '') =>
      call('PATCH', `${path}?fieldManager=${MANAGER}&force=true${query}`, object, 'apply-patch+yaml');
    const live = await call('GET', path);
    const wanted = await send('&dryRun=All').catch(async (error) => {
      if (!force || !error.message.includes('immutable')) throw error;
      await call('DELETE', path);
    });
    const content = ({ metadata, status: _status, ...rest }: Resource) => [metadata.labels, metadata.annotations, rest];
    if (!live || !wanted || (await takeOver(call, path, live)) || !isDeepStrictEqual(content(live), content(wanted)))
      await send();
  }

  async function becomesHealthy({ spec }: Resource, objects: Resource[]) {
    const isChecked = ({ kind, metadata }: Resource) =>
      kind === 'Deployment' && (spec.wait || spec.healthChecks?.some(({ name }: Resource) => name === metadata.name));
    const deadline = Date.now() + secondsOf(spec.timeout) * 1000;
    for (const object of objects.filter(isChecked)) {
      for (; ; await sleep(200)) {
        const { metadata, status } = await call('GET', objectPath(object));
        if (status.observedGeneration === metadata.generation && status.availableReplicas) break;
        if (Date.now() > deadline) return false;
      }
    }
    return true;
  }

  async function unmetDependency(kustomization: Resource, revision: string) {
    for (const { name, namespace = kustomization.metadata.namespace } of kustomization.spec.dependsOn ?? []) {
      const other = await call('GET', pathOf('Kustomization', namespace, name));
      const behind =
        other && sourceOf(other) === sourceOf(kustomization) && other.status?.lastAppliedRevision !== revision;
      const { conditions, observedGeneration } = other?.status ?? {};
      if (behind || conditions?.[0]?.status !== 'True' || observedGeneration !== other.metadata.generation)
        return `dependency '${namespace}/${name}' is not ready`;
    }
    return undefined;
  }

  async function apply(kustomization: Resource) {
    const { spec, metadata, status } = kustomization;
    const source = await call('GET', sourceOf(kustomization));
    const revision = source?.status?.artifact?.revision;
    if (!revision) return readyAs('False', 'ArtifactFailed', 'Source artifact not found');
    const unmet = await unmetDependency(kustomization, revision);
    if (unmet) return readyAs('False', 'DependencyNotReady', unmet);
    await report('Kustomization', kustomization, {
      lastAttemptedRevision: revision,
      ...readyAs('Unknown', 'Progressing', ''),
    });
    const commit = revision.split(':')[1];
    try {
      const read = (path: string) => call('GET', `/api/v1/namespaces/${metadata.namespace}/${path}`);
      const objects = await buildKustomization(kustomization, stage.repositories.get(source.spec.url), commit, read);
      const client = clientFor(kustomization);
      await stage.gates.get(metadata.namespace)?.();
      stage.applies.push({ namespace: metadata.namespace, name: metadata.name, commit });
      for (const object of objects) await applyObject(client, object, spec.force);
      const entries = objects.map((object) => ({ id: objectPath(object), v: 'v1' }));
      for (const { id } of spec.prune ? (status?.inventory?.entries ?? []) : []) {
        const stale = !entries.some((entry) => entry.id === id) && (await client('GET', id));
        if (stale && stale.metadata.labels?.[`${OWNER}/name`] === metadata.name) await client('DELETE', id);
      }
      if (!(await becomesHealthy(kustomization, objects)))
        return { inventory: { entries }, ...readyAs('False', 'HealthCheckFailed', 'health check failed') };
      return {
        inventory: { entries },
        lastAppliedRevision: revision,
        ...readyAs('True', 'ReconciliationSucceeded', revision),
      };
    } catch (error) {
      return readyAs('False', 'ReconciliationFailed', (error as Error).message);
    }
  }

  const trigger = (object: Resource) => [
    object.metadata.generation,
    tokenOf(object),
    Math.floor(Date.now() / 1000 / secondsOf(object.spec.interval)),
  ];
  const stops = [
    runController(stage, 'GitRepository', trigger, fetchSource),
    runController(
      stage,
      'Kustomization',
      // One that waits for a dependency is tried again every second.
      (object) => [
        trigger(object),
        revisions.get(sourceOf(object)),
        object.status?.conditions?.[0]?.reason === 'DependencyNotReady' && Math.floor(Date.now() / 1000),
      ],
      // The token is handled at the end, and by a suspended one too.
      async (object) => {
        const outcome = object.spec.suspend ? {} : await apply(object);
        const isReady = { ...object.status, ...outcome }.conditions?.[0]?.status === 'True';
        const observed = isReady ? { observedGeneration: object.metadata.generation } : {};
        await report('Kustomization', object, { ...outcome, ...observed, lastHandledReconcileAt: tokenOf(object) });
      },
    ),
  ];
  return () => Promise.all(stops.map((stop) => stop()));
}
