import { chartSources } from '#core/charts';
import { attempt, type Issue, type JsonObject, type ObjectRef } from '#core/data';
import type { FileTree } from '#core/git';
import type { Folder } from '#core/manifest/folder';
import { type ReleaseContext, ReleaseOutput, type ReleaseRef, releaseFiles, releaseName } from '#core/manifest/helm';
import { localRenderer } from '#core/manifest/render';
import { isReleaseType } from '#core/mirror';
import { inNamespace, type PlacedObject } from '../adopt/fit-target.ts';
import type { TypeLookup } from '../adopt/offline-types.ts';
import type { Verdict } from './try-objects.ts';

/** A release that a folder holds. Its objects are known only if its chart and values are all in the checkout. */
export interface ScannedRelease {
  readonly release: string;
  /** The folder's files to which a hot-fix can go. */
  readonly files: readonly string[];
  readonly unrendered?: Issue;
}

export type RenderedObject = PlacedObject & Verdict & { readonly release: string };

const SECRET: Verdict = {
  outcome: 'refused',
  reason: 'SecretValue',
  message: "a rendered Secret's data is never written to values",
};

/** A Git source is taken to be the checkout, since forks and mirrors have other URLs. Nothing is fetched. */
function offlineContext(tree: FileTree, folder: Folder): ReleaseContext {
  const source = async ({ resource }: ObjectRef): Promise<JsonObject | undefined> =>
    resource === 'gitrepositories' ? { spec: { url: 'checkout' } } : undefined;
  const always = (): boolean => true;
  return {
    folder,
    cluster: { get: source },
    isOwnRepository: always,
    charts: chartSources({ repository: { tree, isOwn: always, mayRead: always }, documentOf: source }),
    renderer: localRenderer(),
    capabilities: async () => ({}),
    substitutionIn: () => undefined,
  };
}

/** The releases among a folder's objects, and what they render. */
export async function scanReleases(
  tree: FileTree,
  folder: Folder,
  documents: readonly PlacedObject[],
  typeOf: TypeLookup,
): Promise<{ releases: ScannedRelease[]; objects: RenderedObject[]; unrendered: PlacedObject[] }> {
  const context = offlineContext(tree, folder);
  const found = { releases: [] as ScannedRelease[], objects: [] as RenderedObject[], unrendered: [] as PlacedObject[] };
  for (const document of documents.filter(isReleaseType)) {
    const { namespace, name, path } = document;
    const ref: ReleaseRef = { kind: document.kind === 'HelmRelease' ? 'HelmRelease' : 'Application', namespace, name };
    const { value: files = [] } = await attempt(() => releaseFiles(context, ref));
    if (files.length === 0) continue;
    const release = releaseName(ref);
    const { value: output, issue } = await attempt(() => ReleaseOutput.render(context, ref));
    found.releases.push({ release, files, ...(issue && { unrendered: issue }) });
    if (issue) found.unrendered.push(document);
    for (const identity of output?.objects ?? []) {
      const object = inNamespace({ ...identity, ...typeOf(identity), path }, namespace);
      const isSecret = object.group === '' && object.kind === 'Secret';
      found.objects.push({ ...object, release, ...(isSecret ? SECRET : { outcome: 'writable' }) });
    }
  }
  return found;
}
