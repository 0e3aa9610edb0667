import { digest, type Issue, issueOf, type JsonObject, Problem, sameJson } from '#core/data';
import { type Cluster, NAMESPACES } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import type { ReconcileContext } from '#core/reconcile';
import { type FactsOf, type Loaded, recordKey } from '#core/records';
import { CdObjects, DRIVERS, type WriteHashes } from '../drivers/cd-objects.ts';
import { HEALTH_REASONS, type Health } from '../drivers/driver.ts';
import { registerDriverNamespace } from '../orphans/driver-namespaces.ts';
import { type Application, providerOf } from '../release/identity.ts';
import { pickVersion, planRelease, type Release, releaseGroup } from '../release/release.ts';
import { checkHookAllowed, checkPolicy, useCatalogue, useDriverCluster } from '../tenancy/grants.ts';
import { otherOwner, stayInGroups } from '../tenancy/ownership.ts';
import { DetailedProblem, redactFor } from '../tenancy/problems.ts';
import { dependenciesOf, dependentsGroup, installersGroup, resolveDependencies } from './dependencies.ts';
import { runHook } from './hooks.ts';
import { type InstallState, installStateSlot } from './install-state.ts';

/** How far a run got. The steps fill it in, so that a failure still reports what was known by then. */
export interface InstallProgress {
  facts: FactsOf<'Application'>['install'];
  release?: Release;
  health?: Health;
  issue?: Issue;
  detail?: string;
}

/** Sets `namespaceMetadata` for a tool that cannot. Server-side apply takes back the keys that are no longer named. */
async function labelNamespace(
  cluster: Cluster,
  { namespace: name, namespaceMetadata, name: objectName }: Release,
  receipts: WriteHashes,
): Promise<void> {
  if (!namespaceMetadata && !receipts.Namespace) return;
  const { labels = {}, annotations = {} } = namespaceMetadata ?? {};
  const live = await cluster.get(NAMESPACES, '', name);
  const has = (part: 'labels' | 'annotations', wanted: Record<string, string>): boolean =>
    Object.entries(wanted).every(([key, value]) => readMetadata(live)[part][key] === value);
  const receipt = digest([name, labels, annotations]);
  if (receipts.Namespace === receipt && has('labels', labels) && has('annotations', annotations)) return;
  if (live || namespaceMetadata) {
    const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels, annotations } };
    await cluster.apply(NAMESPACES, '', name, object, { fieldManager: `backflow-${objectName}`, force: true });
  }
  if (namespaceMetadata) receipts.Namespace = receipt;
  else delete receipts.Namespace;
}

/** Brings the CD objects to the release, and says how the CD tool is doing with it. */
async function converge(
  provider: Loaded<'KubeProvider'>,
  release: Release,
  context: ReconcileContext,
): Promise<{ health: Health; installed: InstallState }> {
  const { state } = context;
  const driver = DRIVERS[release.driver];
  const desired = driver.render(release);
  const objects = await CdObjects.open(context, provider, release);
  // Every owner is checked before anything is written.
  const found = await Promise.all(desired.map(({ type }) => objects.readOwned(type)));

  const slot = installStateSlot(release.owner);
  const stored = await state.get(slot);
  const { version, namespace, releaseName } = release;
  const receipts = { ...stored?.receipts };
  const installed = { hooked: stored?.hooked, release: { version, namespace, releaseName }, receipts };
  if (!stored) await state.put(slot, installed);
  await registerDriverNamespace(state, provider, release);

  if (!driver.labelsNamespace) await labelNamespace(objects.cluster, release, receipts);
  const live: JsonObject[] = [];
  for (const [index, object] of desired.entries()) live.push(await objects.ensure(object, found[index], receipts));
  for (const type of driver.types) {
    if (!receipts[type.kind] || desired.some((object) => object.type === type)) continue;
    await objects.remove(type);
    delete receipts[type.kind];
  }
  if (!sameJson(installed, stored)) await state.put(slot, installed);
  return { health: driver.health(live), installed };
}

function checkHealth({ state, summary, detail }: Health, { allowDegraded }: Release): void {
  if (state === 'healthy' || (state === 'degraded' && allowDegraded)) return;
  const reason = HEALTH_REASONS[state];
  throw detail ? new DetailedProblem(reason, summary, detail) : new Problem(reason, summary);
}

async function advance(application: Application, run: InstallProgress, context: ReconcileContext): Promise<void> {
  const { reader, links, settings } = context;
  const { spec } = application;
  // Lets others find this application as a dependency.
  await links.join(installersGroup(application));
  const provider = await useDriverCluster(reader, application);
  const catalogue = await useCatalogue(reader, application);
  const entry = pickVersion(catalogue, spec.version);
  const release = { ...planRelease(application, spec, entry), ownServer: provider.spec.defaultDestination?.server };
  const needs = dependenciesOf(catalogue, entry);
  run.release = release;
  run.facts.version = entry.version;
  run.facts.needs = needs.map((need) => recordKey(need.catalogue));
  await checkPolicy(reader, provider, catalogue, release);
  for (const name of Object.values(spec.hooks)) if (name) checkHookAllowed(settings, name, application.namespace);

  const holds = (await resolveDependencies(application, needs, context)).map(dependentsGroup);
  // Two applications with one Helm release would overwrite it in turn, and either's deletion would take both.
  const group = releaseGroup(provider.key, release);
  const owner = await otherOwner(context, group, application);
  if (owner) {
    throw new Problem(
      'ReleaseConflict',
      `The release ${release.releaseName} in ${release.namespace} belongs to ${owner}; set another spec.releaseName or spec.namespace`,
    );
  }
  holds.push(group);
  await stayInGroups(links, holds);
  // Until the cluster has the new release, the old one still needs its name and its dependencies.
  run.facts.holds = [...new Set([...run.facts.holds, ...holds])];
  const { health, installed } = await converge(provider, release, context);
  run.facts.holds = holds;
  run.health = health;

  checkHealth(health, release);
  await runHook(application, { hook: 'postProvision', subject: release, installed }, context);
}

/** Takes an application as far towards running as it can go now. */
export async function install(application: Application, context: ReconcileContext): Promise<InstallProgress> {
  const before = application.facts?.install;
  const run: InstallProgress = { facts: { needs: [], ready: false, holds: before?.holds ?? [] } };
  try {
    await advance(application, run, context);
    run.facts.ready = true;
  } catch (error) {
    run.issue = redactFor(application, providerOf(application, application.spec), issueOf(error));
    run.detail = error instanceof DetailedProblem ? error.detail : undefined;
    const goal = digest([run.release, run.issue.reason]);
    run.facts.pending = before?.pending?.goal === goal ? before.pending : { goal, since: context.now() };
    await stayInGroups(context.links, run.facts.holds);
  }
  return run;
}
