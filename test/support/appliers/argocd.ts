import { argoStatus } from '../provision/cd-tools.ts';
import { destinationOf, mainSource } from './argocd-sync.ts';
import { clientOf, type Resource, runController, type Stage } from './controller.ts';
import { pathOf } from './crds.ts';

export const ARGO_USER = 'system:serviceaccount:argocd:argocd-application-controller';
const OWN_CLUSTER = 'https://kubernetes.default.svc';

const isAutomated = ({ spec }: Resource) => !!spec.syncPolicy?.automated && spec.syncPolicy.automated.enabled !== false;

/**
 * Stands in for Argo CD's application controller. An automated application syncs when its spec changes or it gets the
 * refresh annotation, and heals itself every second. A deny window counts as always open. There are no retries.
 */
export function startArgoCD(stage: Stage) {
  const call = clientOf(stage.api, ARGO_USER, 'argocd-application-controller');
  const patch = ({ metadata }: Resource, change: object) =>
    call('PATCH', pathOf('Application', metadata.namespace, metadata.name), change);

  function tipOf({ spec }: Resource) {
    const { repoURL, targetRevision = 'HEAD' } = mainSource(spec);
    return stage.repositories.get(repoURL)?.tip(targetRevision === 'HEAD' ? 'main' : targetRevision);
  }

  async function isFrozen({ spec }: Resource, operation: Resource) {
    const { syncWindows = [] } = (await call('GET', pathOf('AppProject', 'argocd', spec.project))).spec;
    return syncWindows.some(({ manualSync }: Resource) => operation.initiatedBy?.automated || !manualSync);
  }

  /** Its state is written as a merge patch and read back, so it inherits from one that was not cleared. */
  async function operate(application: Resource) {
    const { namespace, name } = application.metadata;
    const start = { operation: application.operation, phase: 'Running', startedAt: new Date().toISOString() };
    const { operation } = (await patch(application, { status: { operationState: start } })).status.operationState;
    if (await isFrozen(application, operation))
      return patch(application, { status: { operationState: { message: 'Sync operation blocked by sync window' } } });
    const revision = operation.sync.revision || operation.sync.revisions?.[0] || (await tipOf(application));
    const resources = await destinationOf(stage, application, ARGO_USER)
      .sync(revision, operation, async () => {
        await stage.gates.get(namespace)?.();
        stage.applies.push({ namespace, name, commit: revision });
      })
      .catch((error: Error) => error);
    await patch(application, { status: { sync: null } });
    const { sources } = application.spec;
    const syncResult = sources ? { revision: '', revisions: sources.map(() => revision) } : { revision };
    const status =
      resources instanceof Error
        ? { operationState: { phase: 'Failed', message: resources.message } }
        : {
            ...argoStatus(application.spec, 'healthy'),
            resources,
            operationState: { phase: 'Succeeded', message: 'successfully synced', syncResult },
          };
    return patch(application, { operation: null, status });
  }

  async function syncByItself(application: Resource) {
    const { spec, metadata, status } = application;
    const { automated, syncOptions } = spec.syncPolicy;
    const revision = await tipOf(application);
    if (!revision) return;
    const isAttempted =
      revision === status?.operationState?.operation.sync.revision &&
      JSON.stringify(status.sync?.comparedTo?.source ?? spec.source) === JSON.stringify(spec.source);
    if (isAttempted && !automated.selfHeal) return;
    const resources = isAttempted ? await destinationOf(stage, application, ARGO_USER).outOfSync(revision) : undefined;
    if (resources?.length === 0) return;
    const sync = { revision, prune: !!automated.prune, syncOptions, resources };
    await patch(application, {
      metadata: { resourceVersion: metadata.resourceVersion },
      operation: { initiatedBy: { automated: true }, sync },
      status: { operationState: null },
    });
  }

  async function reconcile(application: Resource) {
    const { metadata, spec, operation } = application;
    const settings = await call('GET', '/api/v1/namespaces/argocd/configmaps/argocd-cm');
    if (spec.destination.server === OWN_CLUSTER && settings.data?.['cluster.inClusterEnabled'] === 'false') {
      const message = `error getting cluster by server "${OWN_CLUSTER}": cluster "${OWN_CLUSTER}" is disabled`;
      await patch(application, { status: { conditions: [{ type: 'InvalidSpecError', message }] } });
    } else if (metadata.deletionTimestamp) {
      await destinationOf(stage, application, ARGO_USER).prune([], true);
      await patch(application, { metadata: { finalizers: null } });
    } else if (operation) await operate(application);
    else if (isAutomated(application)) await syncByItself(application);
  }

  const trigger = (application: Resource) => [
    application.spec,
    application.operation,
    application.metadata.deletionTimestamp,
    application.metadata.annotations?.['argocd.argoproj.io/refresh'],
    isAutomated(application) && application.spec.syncPolicy.automated.selfHeal && Math.floor(Date.now() / 1000),
  ];
  return runController(stage, 'Application', trigger, reconcile);
}
