import { earliest, type Issue } from '#core/data';
import { failed, type Readiness, type Reconciler, ready } from '#core/reconcile';
import { type ConditionState, condition } from '#core/records';
import { syncAccess } from '../access/application-access.ts';
import { HEALTH_REASONS, nextPollAt } from '../drivers/driver.ts';
import { addressOf } from '../release/identity.ts';
import { type InstallProgress, install } from './install.ts';
import { removeApplication } from './remove.ts';

const MAX_DETAIL = 2000;
const WAITING = ['Progressing', 'DependencyNotReady'];
const RETRIED = ['Conflict', 'Degraded', 'SyncFailed', 'HookFailed', 'ListingIncomplete'];

/** Like `failed`, but it also knows the reasons that only applications have. */
function readinessOf({ reason, message }: Issue): Readiness {
  if (WAITING.includes(reason)) return { state: 'progressing', reason, message };
  return RETRIED.includes(reason) ? { state: 'failing', reason, message } : failed({ reason, message });
}

function healthCondition({ health }: InstallProgress): ConditionState {
  if (!health) return { type: 'Healthy', status: 'Unknown', reason: 'NotChecked', message: 'See the Ready condition' };
  const status = health.state === 'healthy' ? 'True' : 'False';
  return { type: 'Healthy', status, reason: HEALTH_REASONS[health.state], message: health.summary };
}

export const applicationReconciler: Reconciler<'Application'> = {
  async reconcile(application, context) {
    const { spec } = application;
    // The two are independent: a user loses a role even while the cluster is down.
    const access = await syncAccess(application, context);
    const run = await install(application, context);

    const { facts, release } = run;
    const issue = run.issue ?? access?.issue;
    const now = context.now();
    const pollAt = run.health && facts.pending && nextPollAt(facts.pending.since, now);
    const granted = 'The roles match the bindings';
    return {
      facts: { install: facts, access },
      readiness: issue ? readinessOf(issue) : ready(`Version ${facts.version} is installed`),
      conditions: [healthCondition(run), ...(access ? [condition('AccessReady', access.issue, granted)] : [])],
      status: {
        object: { namespace: spec.driverNamespace, name: addressOf(application, spec).name },
        version: release?.version,
        release: release && { namespace: release.namespace, name: release.releaseName },
        detail: (run.detail ?? run.health?.detail)?.slice(0, MAX_DETAIL),
      },
      wakeAt: earliest(now + spec.interval, pollAt, access?.dueAt),
    };
  },
  finalize: removeApplication,
};
