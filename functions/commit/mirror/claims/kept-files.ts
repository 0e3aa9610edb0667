import { usesApplierClient } from '#core/audit';
import { typeName } from '#core/data';
import type { ApiRequest, LedgerEntry } from '#core/state';
import type { PlanContext } from '../steps/observation.ts';

// Some deletes say nothing of what people want in Git.

const TTL_CONTROLLERS = [
  'system:serviceaccount:kube-system:ttl-after-finished-controller',
  'system:kube-controller-manager',
];

/** Whether a request in a claimed folder has an applier's client, and an identity that the claim does not know. */
export function mayBeClaimedApplier(context: PlanContext, request: ApiRequest): boolean {
  return context.claimed && usesApplierClient(request) && context.actorOf(request) !== 'Applier';
}

/** Whether a delete leaves a file that people wrote: an applier is replacing the object, or a Job's TTL has ended. */
export function sparesPeoplesFile(context: PlanContext, { object }: LedgerEntry, request: ApiRequest): boolean {
  const hasExpired = typeName(object) === 'jobs.batch' && TTL_CONTROLLERS.includes(request.user);
  return hasExpired || context.actorOf(request) === 'Applier';
}
