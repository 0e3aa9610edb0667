import { satisfies } from 'semver';
import { digest, Problem } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { describeRef, type RecordRef, recordKey, refOfKey, resolveRef, shortName } from '#core/records';
import { groupNames } from '#core/state';
import { type Application, providerOf } from '../release/identity.ts';
import type { CatalogueVersion } from '../release/release.ts';

/** A catalogue entry that has to be installed first. */
interface Dependency {
  readonly catalogue: RecordRef<'HelmApplication'>;
  readonly version: string;
}

export function dependenciesOf(catalogue: RecordRef, entry: CatalogueVersion): Dependency[] {
  return entry.dependencies.map(({ version, ...reference }) => ({
    catalogue: resolveRef(catalogue, 'HelmApplication', reference),
    version,
  }));
}

/** The applications of one namespace that install a catalogue entry on the same cluster as this one. */
export function installersGroup(application: Application, catalogueKey: string = catalogueKeyOf(application)): string {
  const { destination } = application.spec;
  const provider = recordKey(providerOf(application, application.spec));
  return groupNames.provision('installers', digest([application.namespace, provider, destination.name, catalogueKey]));
}

/** The applications that have to be removed before this one. */
export function dependentsGroup(applicationKey: string): string {
  return groupNames.provision('dependents', applicationKey);
}

function catalogueKeyOf(application: Application): string {
  return recordKey(resolveRef(application, 'HelmApplication', application.spec.helmApplicationRef));
}

interface Installer {
  readonly key: string;
  /** Missing while it is being removed. */
  readonly record?: Application;
}

async function installersOf(application: Application, key: string, context: ReconcileContext): Promise<Installer[]> {
  const members = await context.links.members(installersGroup(application, key));
  return Promise.all(
    members.map(async ({ key }) => ({ key, record: await context.reader.load(refOfKey('Application', key)) })),
  );
}

/** The applications through which `needs` lead back to this one's catalogue entry, if they do. */
async function findCycle(
  application: Application,
  needs: readonly string[],
  context: ReconcileContext,
  visited: Set<string> = new Set(),
): Promise<string[] | undefined> {
  for (const need of needs) {
    if (need === catalogueKeyOf(application)) return [application.name];
    if (visited.has(need)) continue;
    visited.add(need);
    for (const { record } of await installersOf(application, need, context)) {
      const rest = record && (await findCycle(application, record.facts?.install.needs ?? [], context, visited));
      if (rest) return [record.name, ...rest];
    }
  }
  return undefined;
}

function whyUnmet(application: Application, need: Dependency, installers: readonly Installer[]): Problem {
  const wanted = `${describeRef(need.catalogue)} ${need.version}`;
  const live = installers.flatMap(({ record }) => record ?? []);
  const pending = live.find(({ facts }) => !facts?.install.version || satisfies(facts.install.version, need.version));
  if (pending)
    return new Problem('DependencyNotReady', `Waiting for ${describeRef(pending)}, which installs ${wanted}`);
  const [other] = live;
  if (other) {
    return new Problem(
      'DependencyVersionMismatch',
      `It needs ${wanted}, but ${describeRef(other)} has ${other.facts?.install.version}; change the version of either`,
    );
  }
  const [deleted] = installers;
  const advice = deleted
    ? `the deleted Application ${shortName(refOfKey('Application', deleted.key))} stays until its dependents are gone, so delete this one too or create that one again`
    : `add an Application for it in ${application.namespace}, with the same provider and destination`;
  return new Problem('DependencyNotFound', `It needs ${wanted}; ${advice}`);
}

/** The keys of the ready applications that satisfy the dependencies. Throws a `Problem` for a cycle or an unmet one. */
export async function resolveDependencies(
  application: Application,
  needs: readonly Dependency[],
  context: ReconcileContext,
): Promise<string[]> {
  const keys = needs.map(({ catalogue }) => recordKey(catalogue));
  const cycle = await findCycle(application, keys, context);
  if (cycle) {
    throw new Problem(
      'DependencyCycle',
      `The dependencies form a cycle: ${[application.name, ...cycle].join(' -> ')}; remove one of them from its HelmApplication`,
    );
  }
  const held = application.facts?.install.holds ?? [];
  const chosen: string[] = [];
  for (const need of needs) {
    const installers = await installersOf(application, recordKey(need.catalogue), context);
    const fitting = installers.filter(({ record }) => {
      const install = record?.facts?.install;
      return install?.ready && satisfies(install.version ?? '', need.version);
    });
    const installer = fitting.find(({ key }) => held.includes(dependentsGroup(key))) ?? fitting[0];
    if (!installer) throw whyUnmet(application, need, installers);
    chosen.push(installer.key);
  }
  return chosen;
}
