import { attempt, type JsonObject, Problem } from '#core/data';
import type { StoredObject } from '#core/manifest/folder';
import type { DocumentId } from '#core/paths';
import { chartSourcesOf, valuesFilesIn } from './argo-sources.ts';
import type { ReleaseRef, ReleaseSources } from './contract.ts';
import { configMapInput, defaultsFiles, valuesConfigMaps } from './flux-release.ts';
import { isHelmRelease, releaseId, sourceTypesOf } from './release-of.ts';

/** A release's document. Git's counts if the folder has it, and else the cluster's. */
export interface ReleaseDocument {
  readonly id: DocumentId;
  readonly stored: StoredObject | undefined;
  readonly live: JsonObject | undefined;
}

/** What a release reads its values from, besides its own document. */
interface Inputs {
  readonly configMaps: DocumentId[];
  readonly files: string[];
}

/** A remote base or a filtered file may hold any document, and an ignored one is no part of the folder. */
const OUT_OF_REACH = ['KustomizeUnsupported', 'PathFiltered', 'PathIgnored'];

/** A document that could be written. */
async function readOwn({ folder }: ReleaseSources, id: DocumentId): Promise<StoredObject | undefined> {
  try {
    return await folder.read(id);
  } catch (error) {
    if (error instanceof Problem && OUT_OF_REACH.includes(error.reason)) return undefined;
    throw error;
  }
}

/** Nothing for a release that is nowhere to be seen, or for an `Application` that Argo CD found no chart in. */
export async function findRelease(sources: ReleaseSources, ref: ReleaseRef): Promise<ReleaseDocument | undefined> {
  const namespace = ref.namespace ?? sources.argoNamespace;
  const id = releaseId({ ...ref, namespace: namespace ?? 'argocd' });
  const live = await sources.cluster.get(id);
  if (live && sourceTypesOf(live).length > 0 && !isHelmRelease(live)) return undefined;
  const stored = await readOwn(sources, id);
  if (live || stored) return { id, stored, live };
  // Asked for without a namespace, the folder looks in all of them. Only a scan tells which one it was.
  if (namespace !== undefined || !(await attempt(() => sources.folder.read({ ...id, namespace: '' }))).value)
    return undefined;
  const documents = await sources.folder.documents();
  const named = documents.find(({ group, kind, name }) => group === id.group && kind === id.kind && name === id.name);
  return named?.namespace ? findRelease(sources, { ...ref, namespace: named.namespace }) : undefined;
}

/** Nothing for an `Application` without a chart. */
async function inputsOf(sources: ReleaseSources, { id, stored, live }: ReleaseDocument): Promise<Inputs | undefined> {
  const document = stored?.document ?? live ?? {};
  if (id.kind === 'HelmRelease') {
    const files = await defaultsFiles(sources, document, id.namespace);
    return { configMaps: valuesConfigMaps(document, id.namespace), files };
  }
  const charts = await chartSourcesOf(sources, document, live);
  const files: string[] = [];
  for (const chart of charts) files.push(...(await valuesFilesIn(sources.folder, chart)));
  return charts.length > 0 ? { configMaps: [], files } : undefined;
}

/** What the folder has of a release. */
export interface HeldParts {
  readonly document: StoredObject | undefined;
  readonly configMaps: { readonly id: DocumentId; readonly stored: StoredObject }[];
  readonly files: { readonly path: string; readonly content: Buffer }[];
}

export async function heldParts(sources: ReleaseSources, ref: ReleaseRef): Promise<HeldParts> {
  const found = await findRelease(sources, ref);
  const inputs = found && (await inputsOf(sources, found));
  const parts: HeldParts = { document: inputs && found.stored, configMaps: [], files: [] };
  for (const id of inputs?.configMaps ?? []) {
    const stored = await readOwn(sources, id);
    if (stored) parts.configMaps.push({ id, stored });
  }
  for (const path of new Set(inputs?.files)) {
    const file = sources.folder.contains(path) ? await sources.folder.readFile(path) : undefined;
    if (file) parts.files.push({ path, content: file.content });
  }
  return parts;
}

/** The files that declare a release and its values, as far as the folder gives them. None if it does not hold it. */
export async function releaseFiles(sources: ReleaseSources, ref: ReleaseRef): Promise<string[]> {
  const { document, configMaps, files } = await heldParts(sources, ref);
  const all = [...(document ? [document] : []), ...configMaps.map(({ stored }) => stored), ...files];
  return [...new Set(all.map(({ path }) => path))];
}

/** Whether the folder has a release's document, or a file or ConfigMap of its values. */
export async function holdsRelease(sources: ReleaseSources, ref: ReleaseRef): Promise<boolean> {
  if (ref.kind === 'HelmRelease' && (await readOwn(sources, releaseId(ref)))) return true;
  return (await releaseFiles(sources, ref)).length > 0;
}

/** What the folder's other releases read, as in `ValuesLayer.input`. A change there would reach them too. */
export async function inputsOfOthers(sources: ReleaseSources, own: DocumentId): Promise<Set<string>> {
  const others = (await sources.folder.documents())
    .filter(({ group, kind }) => group === own.group && kind === own.kind)
    .map(({ namespace, name }) => ({ ...own, namespace: namespace || own.namespace, name }))
    .filter(({ namespace, name }) => namespace !== own.namespace || name !== own.name);
  await sources.folder.prefetch(others);
  const inputs = new Set<string>();
  for (const id of others) {
    const { configMaps = [], files = [] } =
      (await inputsOf(sources, { id, stored: await readOwn(sources, id), live: undefined })) ?? {};
    for (const input of [...configMaps.map(configMapInput), ...files]) inputs.add(input);
  }
  return inputs;
}
