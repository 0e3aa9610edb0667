import { rcompare, satisfies } from 'semver';
import { digest, type JsonObject, listSome, mergeValues, Problem } from '#core/data';
import { describeRef, type Loaded, type RecordRef, type SpecOf } from '#core/records';
import { groupNames } from '#core/state';
import { type Address, type ApplicationSpec, addressOf } from './identity.ts';
import type { Parameter } from './values.ts';

export type CatalogueVersion = SpecOf<'HelmApplication'>['versions'][number];

/** What a driver is asked to install: a catalogue version with an application's customization. */
export interface Release extends Address {
  readonly version: string;
  readonly source: CatalogueVersion['source'];
  readonly fluxSecretName?: string;
  readonly project: string;
  /** A remote cluster's name. */
  readonly destination?: string;
  /** What Argo CD calls the provider's own cluster, if not its usual address. */
  readonly ownServer?: string;
  readonly namespace: string;
  readonly createNamespace: boolean;
  readonly namespaceMetadata?: ApplicationSpec['namespaceMetadata'];
  readonly serverSideApply?: boolean;
  readonly releaseName: string;
  readonly parameters: readonly Parameter[];
  readonly values: JsonObject;
  readonly ignoreDifferences: ApplicationSpec['ignoreDifferences'];
  readonly allowDegraded: boolean;
}

/** What tells Helm releases apart, among those installed through one provider. */
export type ReleaseIdentity = Partial<Pick<Release, 'destination' | 'namespace' | 'releaseName'>>;

/** The applications that claim a Helm release. */
export function releaseGroup(providerKey: string, { destination, namespace, releaseName }: ReleaseIdentity): string {
  return groupNames.provision('release', digest([providerKey, destination, namespace, releaseName]));
}

/** The highest version that meets the constraint. A prerelease counts only if the constraint names one. */
export function pickVersion(
  catalogue: RecordRef & Pick<Loaded<'HelmApplication'>, 'spec'>,
  constraint: string,
): CatalogueVersion {
  const versions = catalogue.spec.versions.toSorted((a, b) => rcompare(a.version, b.version));
  const picked = versions.find(({ version }) => satisfies(version, constraint));
  if (picked) return picked;
  const listed = versions.map(({ version }) => version);
  throw new Problem(
    'VersionNotFound',
    `${describeRef(catalogue)} has ${listSome(listed, 10)}, and none meets ${constraint}; add a version, or change spec.version`,
  );
}

export function planRelease(record: RecordRef, spec: ApplicationSpec, entry: CatalogueVersion): Release {
  const address = addressOf(record, spec);
  const layers = [spec, ...spec.overrides.filter(({ version }) => satisfies(entry.version, version))];
  const parameters = [entry, ...layers].flatMap((layer) => layer.parameters);
  const lastOf = new Map(parameters.map((parameter) => [parameter.name, parameter]));
  const metadata = (part: 'labels' | 'annotations'): Record<string, string> =>
    Object.fromEntries(layers.flatMap((layer) => Object.entries(layer.namespaceMetadata[part])));
  const [labels, annotations] = [metadata('labels'), metadata('annotations')];
  const hasMetadata = Object.keys({ ...labels, ...annotations }).length > 0;
  return {
    ...address,
    version: entry.version,
    source: entry.source,
    fluxSecretName: entry.fluxSecretName,
    project: spec.project ?? 'default',
    destination: spec.destination.name,
    namespace: spec.namespace ?? entry.namespace ?? 'default',
    createNamespace: entry.createNamespace || hasMetadata,
    namespaceMetadata: hasMetadata ? { labels, annotations } : undefined,
    serverSideApply: entry.serverSideApply,
    releaseName: [entry, ...layers].findLast((layer) => layer.releaseName)?.releaseName ?? address.name,
    parameters: parameters.filter((parameter) => lastOf.get(parameter.name) === parameter),
    values: layers.map((layer) => layer.values).reduce(mergeValues),
    ignoreDifferences: layers.flatMap((layer) => layer.ignoreDifferences),
    allowDegraded: spec.allowDegraded,
  };
}
