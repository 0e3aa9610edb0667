import { digest, type Issue, issueOf, type JsonObject, Problem, sameJson } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { type FactsOf, type Loaded, recordKey } from '#core/records';
import { CdObjects, DRIVERS } from '../drivers/cd-objects.ts';
import { HEALTH_REASONS, type Health } from '../drivers/driver.ts';
import { labelNamespace } from '../drivers/label-namespace.ts';
import { registerSite } from '../orphans/driver-namespaces.ts';
import { providerOf } from '../release/identity.ts';
import { pickVersion, planRelease, type Release, releaseGroup } from '../release/release.ts';
import { checkHookAllowed, checkPolicy, useCatalogue, useDriverCluster } from '../tenancy/grants.ts';
import { keepHolds, rivalFor } from '../tenancy/holds.ts';
import { DetailedProblem, shownTo } from '../tenancy/problems.ts';
import { dependentsGroup, meetNeeds, needsOf, offerAsDependency } from './dependencies.ts';
import { runHook } from './hooks.ts';
import { type Footprint, footprintSlot } from './install-state.ts';

type Application = Loaded<'Application'>;

/** How far a run got. The steps fill it in, so that a failure still reports what was known by then. */
export interface Installation {
  facts: FactsOf<'Application'>['install'];
  release?: Release;
  health?: Health;
  issue?: Issue;
  detail?: string;
}

/** Two applications with one Helm release would overwrite it in turn, and either's deletion would take both. */
async function holdRelease(
  application: Application,
  provider: Loaded<'KubeProvider'>,
  release: Release,
  context: ReconcileContext,
): Promise<string> {
  const group = releaseGroup(provider.key, release);
  const rival = await rivalFor(context, group, application);
  if (!rival) return group;
  throw new Problem(
    'ReleaseConflict',
    `The release ${release.releaseName} in ${release.namespace} belongs to ${rival}; set another spec.releaseName or spec.namespace`,
  );
}

/** Brings the CD objects to the release, and says how the CD tool is doing with it. */
async function converge(
  provider: Loaded<'KubeProvider'>,
  release: Release,
  context: ReconcileContext,
): Promise<{ health: Health; footprint: Footprint }> {
  const { state } = context;
  const driver = DRIVERS[release.driver];
  const desired = driver.render(release);
  const objects = await CdObjects.open(context, provider, release);
  // Every owner is checked before anything is written.
  const found = await Promise.all(desired.map(({ type }) => objects.readOwned(type)));

  const slot = footprintSlot(release.owner);
  const stored = await state.get(slot);
  const { version, namespace, releaseName } = release;
  const receipts = { ...stored?.receipts };
  const footprint = { hooked: stored?.hooked, release: { version, namespace, releaseName }, receipts };
  if (!stored) await state.put(slot, footprint);
  await registerSite(state, provider, release);

  if (!driver.labelsNamespace) await labelNamespace(objects.cluster, release, receipts);
  const live: JsonObject[] = [];
  for (const [index, object] of desired.entries()) live.push(await objects.ensure(object, found[index], receipts));
  for (const type of driver.types) {
    if (!receipts[type.kind] || desired.some((object) => object.type === type)) continue;
    await objects.remove(type);
    delete receipts[type.kind];
  }
  if (!sameJson(footprint, stored)) await state.put(slot, footprint);
  return { health: driver.health(live), footprint };
}

function checkHealth({ state, summary, detail }: Health, { allowDegraded }: Release): void {
  if (state === 'healthy' || (state === 'degraded' && allowDegraded)) return;
  const reason = HEALTH_REASONS[state];
  throw detail ? new DetailedProblem(reason, summary, detail) : new Problem(reason, summary);
}

async function advance(application: Application, run: Installation, context: ReconcileContext): Promise<void> {
  const { reader, links, settings } = context;
  const { spec } = application;
  await offerAsDependency(application, context);
  const provider = await useDriverCluster(reader, application);
  const catalogue = await useCatalogue(reader, application);
  const entry = pickVersion(catalogue, spec.version);
  const release = planRelease(application, spec, entry);
  const needs = needsOf(catalogue, entry);
  run.release = release;
  run.facts.version = entry.version;
  run.facts.needs = needs.map((need) => recordKey(need.catalogue));
  await checkPolicy(reader, provider, catalogue, release);
  for (const name of Object.values(spec.hooks)) if (name) checkHookAllowed(settings, name, application.namespace);

  const holds = (await meetNeeds(application, needs, context)).map(dependentsGroup);
  holds.push(await holdRelease(application, provider, release, context));
  await keepHolds(links, holds);
  // Until the cluster has the new release, the old one still needs what it held.
  run.facts.holds = [...new Set([...run.facts.holds, ...holds])];
  const { health, footprint } = await converge(provider, release, context);
  run.facts.holds = holds;
  run.health = health;

  checkHealth(health, release);
  await runHook(application, { hook: 'postProvision', occasion: release, footprint }, context);
}

/** Takes an application as far towards running as it can go now. */
export async function install(application: Application, context: ReconcileContext): Promise<Installation> {
  const before = application.facts?.install;
  const run: Installation = { facts: { needs: [], ready: false, holds: before?.holds ?? [] } };
  try {
    await advance(application, run, context);
    run.facts.ready = true;
  } catch (error) {
    run.issue = shownTo(application, providerOf(application, application.spec), issueOf(error));
    run.detail = error instanceof DetailedProblem ? error.detail : undefined;
    const goal = digest([run.release, run.issue.reason]);
    run.facts.pending = before?.pending?.goal === goal ? before.pending : { goal, since: context.now() };
    await keepHolds(context.links, run.facts.holds);
  }
  return run;
}
