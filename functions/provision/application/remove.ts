import { attempt, digest, listSome, MINUTE, Problem } from '#core/data';
import { notify } from '#core/notify';
import type { ReconcileContext } from '#core/reconcile';
import {
  acceptSpec,
  type ConditionState,
  type Loaded,
  type SpecOf,
  setConditions,
  specHash,
  statusSchema,
} from '#core/records';
import { revokeAccess } from '../access/application-access.ts';
import { CdObjects, DRIVERS } from '../drivers/cd-objects.ts';
import { nextLook } from '../drivers/driver.ts';
import { addressOf, providerOf } from '../release/identity.ts';
import { useDriverCluster } from '../tenancy/grants.ts';
import { isOutOfReach, shownTo } from '../tenancy/problems.ts';
import { dependentsGroup } from './dependencies.ts';
import { runHook } from './hooks.ts';
import { type Footprint, footprintSlot } from './install-state.ts';

type Application = Loaded<'Application'>;
type Spec = SpecOf<'Application'>;

function sameInstallation(application: Application, successor: Spec): boolean {
  const place = (spec: Spec): string =>
    digest([addressOf(application, spec), providerOf(application, spec), spec.destination]);
  return place(application.spec) === place(successor);
}

/** `true` once the objects are gone, or with `background` once their deletion has been asked for. */
async function deleteObjects(
  application: Application,
  background: boolean,
  context: ReconcileContext,
): Promise<boolean> {
  const provider = await useDriverCluster(context.reader, application);
  const objects = await CdObjects.open(context, provider, addressOf(application, application.spec));
  for (const type of DRIVERS[application.spec.driver].types) {
    const result = await objects.remove(type);
    if (result === 'foreign') {
      context.telemetry.warn('Left an object that is not ours', { record: application.key, kind: type.kind });
      // It may still need the source.
      break;
    }
    if (result === 'deleting' && !background) return false;
  }
  return true;
}

/** Runs the hook, then deletes. Gives what it is still waiting for, if anything. */
async function uninstall(
  application: Application,
  footprint: Footprint,
  successor: Spec | undefined,
  context: ReconcileContext,
): Promise<string | undefined> {
  // A deleted record cannot be edited, so creating it again is how a person says to stop waiting.
  const hurried = successor?.deletion === 'Background';
  const hook = await attempt(() =>
    runHook(application, { hook: 'preDeprovision', occasion: null, footprint }, context),
  );
  if (hook.issue && !(hurried && !successor.hooks.preDeprovision)) {
    return `its preDeprovision hook ${application.spec.hooks.preDeprovision} (${hook.issue.reason})`;
  }
  const background = hurried || application.spec.deletion === 'Background';
  const { value: gone, issue } = await attempt(() => deleteObjects(application, background, context));
  if (!issue) return gone ? undefined : `${application.spec.driver} to delete the release`;
  const cause = shownTo(application, providerOf(application, application.spec), issue).message;
  if (!isOutOfReach(issue) && (!background || issue.reason === 'Conflict')) return `the cluster: ${cause}`;
  const message = `The release was not deleted, and may now be an orphan: ${cause}`;
  context.telemetry.warn(message, { record: application.key });
  await notify(context, { record: application, severity: 'error', reason: 'ReleaseLeftBehind', message });
  return undefined;
}

/** A new record of the same name is not reconciled before the old one is gone, so its status says why. */
async function explainWait(application: Application, waitingFor: string, context: ReconcileContext): Promise<void> {
  const { records, telemetry, now } = context;
  telemetry.info('The removal of an application is waiting', { record: application.key, waitingFor });
  const item = await records.get(application);
  if (!item) return;
  const reason = 'EarlierRecordTerminating';
  const message = `An earlier Application of this name is being removed, and waits for ${waitingFor}`;
  const states: ConditionState[] = [
    { type: 'Ready', status: 'False', reason, message },
    { type: 'Reconciling', status: 'True', reason, message },
    { type: 'Stalled', status: 'False', reason, message: '' },
  ];
  const conditions = setConditions(statusSchema.safeParse(item.status).data?.conditions ?? [], states, 0, now());
  await records.writeStatus(application, { observedGeneration: 0, observedSpecHash: specHash(item.spec), conditions });
}

/** Removes a deleted application: after its dependents and its hook, and before its users lose their roles. */
export async function removeApplication(application: Application, context: ReconcileContext): Promise<true | number> {
  const { state, records, links, now } = context;
  const slot = footprintSlot(application);
  const [footprint, item] = await Promise.all([state.get(slot), records.get(application)]);
  const successor = item && acceptSpec(application, item, undefined).spec;

  const dependents = footprint ? await links.members(dependentsGroup(application.key)) : [];
  if (dependents.length > 0) {
    // The deletion was taken back before it began, so the new record takes the release over.
    if (successor && sameInstallation(application, successor)) return true;
    const names = dependents.map(({ key }) => key);
    await explainWait(application, `the removal of ${listSome(names, 5)}`, context);
    return now() + 5 * MINUTE;
  }

  if (footprint) {
    const { removingSince = now() } = footprint;
    if (footprint.removingSince === undefined) await state.put(slot, { ...footprint, removingSince });
    const waitingFor = await uninstall(application, footprint, successor, context);
    if (waitingFor) {
      await explainWait(application, waitingFor, context);
      return nextLook(removingSince, now());
    }
    await state.delete(slot);
  }
  const { issue } = await attempt(() => revokeAccess(application, context));
  if (!issue) return true;
  await explainWait(application, `Keycloak: ${issue.message}`, context);
  // The loop backs off from what is thrown.
  throw new Problem(issue.reason, issue.message);
}
