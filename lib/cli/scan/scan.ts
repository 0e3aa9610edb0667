import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { attempt, digest, groupBy, type JsonObject, listSome, objectKey } from '#core/data';
import type { FileTree } from '#core/git';
import type { FolderProblem } from '#core/manifest/folder';
import { isWithin } from '#core/paths';
import type { ClaimBinding } from '#core/state';
import {
  fitPlacement,
  fitRules,
  type PlacedObject,
  ruleRecords,
  scopeKey,
  viewOfRecords,
} from '../adopt/fit-target.ts';
import type { TypeLookup } from '../adopt/offline-types.ts';
import { releaseRules } from '../adopt/release-rules.ts';
import { slug } from '../arguments.ts';
import { type RecordDocument, recordDocument } from '../record-file.ts';
import type { Checkout } from './checkout.ts';
import { type FoundFolder, findFolders, makesTarget } from './find-folders.ts';
import { isNamespace, type ListedFolder, listFolder, scratchTree } from './list-folder.ts';
import { type ScannedRelease, scanReleases } from './scan-releases.ts';
import { tryObjects, type Verdict } from './try-objects.ts';

/** Each has a kustomize process and its output in memory. */
const PARALLEL_FOLDERS = 4;

/** What the suggested records are called and refer to. */
export interface ScanOptions {
  readonly namespace: string;
  readonly gitBranch: string;
  readonly kubeProvider: string;
}

/** One with a `release` is rendered from that, and has its document's path. */
export type ScannedObject = PlacedObject & Verdict & { readonly release?: string };

export interface ScannedFolder extends Omit<FoundFolder, 'without'> {
  /** Whether it would make a target. The others have no objects, problems or records. */
  readonly target: boolean;
  readonly objects: readonly ScannedObject[];
  readonly releases: readonly ScannedRelease[];
  readonly problems: readonly FolderProblem[];
  readonly notes: readonly string[];
  readonly records: readonly JsonObject[];
}

/**
 * The types that another folder has in the same namespace. A folder with one of the same objects does not count: it is
 * another cluster's variant of this one.
 */
function sharedScopes(folder: ListedFolder, all: readonly ListedFolder[]): Set<string> {
  const own = new Set(folder.objects.filter(({ namespace }) => namespace).map(objectKey));
  const neighbours = all.filter(({ objects }) => !objects.some((object) => own.has(objectKey(object))));
  return new Set(neighbours.flatMap(({ objects }) => objects.map(scopeKey)));
}

/** A name for each folder's records. Paths that would give the same one get a suffix. */
function recordNames(paths: readonly string[]): Map<string, string> {
  const byName = groupBy(paths, (path) => slug(path) || 'root');
  return new Map(
    [...byName].flatMap(([name, same]) =>
      same.map((path): [string, string] => [path, same.length > 1 ? `${name}-${digest(path).slice(0, 6)}` : name]),
    ),
  );
}

function notesOn(folder: ListedFolder, all: readonly ListedFolder[]): string[] {
  const { path, without, guessedNamespace } = folder;
  const nested = all.filter((other) => other !== folder && (isWithin(path, other.path) || isWithin(other.path, path)));
  const list = (paths: readonly string[]): string =>
    listSome(
      paths.map((one) => one || '.'),
      3,
    );
  const [hint] = folder.appliers;
  const added = (['namespace', 'namePrefix', 'nameSuffix', 'components'] as const).filter(
    (key) => hint?.overrides?.[key],
  );
  return [
    hint &&
      added.length > 0 &&
      `${hint.kind} ${hint.name} adds to the build (${added.join(', ')}); a target builds it so only with a claim on that applier`,
    guessedNamespace &&
      `Objects that name no namespace are taken to be in ${guessedNamespace}; correct sourceNamespace if they are not`,
    nested.length > 0 &&
      `Targets on one branch cannot be nested, so choose between this folder and ${list(nested.map((one) => one.path))}`,
    without.length > 0 && `A target here would also take in ${list(without)}; list such folders in a .backflowignore`,
  ].filter((note) => typeof note === 'string');
}

function targetRecord({ path, objects }: ListedFolder, name: string, options: ScanOptions): RecordDocument {
  const placement = fitPlacement(path, objects);
  const refs = { gitBranchRef: { name: options.gitBranch }, kubeProviderRef: { name: options.kubeProvider } };
  const spec = { ...refs, path: path || '.', ...(placement && { placement }), suspend: true };
  return { ref: { kind: 'GitTarget', namespace: options.namespace, name }, spec, metadata: {} };
}

/** What a claim on the folder's first applier would add to the build. */
function bindingOf({ appliers: [hint] }: FoundFolder): ClaimBinding | undefined {
  if (!hint?.overrides) return undefined;
  const applier = { kind: hint.kind === 'Application' ? 'ArgoCD' : 'Flux', namespace: '', name: hint.name } as const;
  return { claim: hint.name, applier, transforms: [], overrides: hint.overrides };
}

function hasValidId({ namespace, name, resource, group }: PlacedObject): boolean {
  return name.trim() !== '' && (namespace === '' || isNamespace(namespace)) && /^[a-z0-9.-]+$/.test(resource + group);
}

async function tryFolder(
  tree: FileTree,
  folder: ListedFolder,
  target: RecordDocument,
  shared: ReadonlySet<string>,
  typeOf: TypeLookup,
): Promise<Pick<ScannedFolder, 'objects' | 'releases' | 'records'>> {
  const valid = folder.objects.filter(hasValidId);
  const view = viewOfRecords(
    target,
    ruleRecords(target.ref.namespace, target.ref.name, fitRules(valid, shared)),
    bindingOf(folder),
  );
  const opened = await view.openFolder(await scratchTree(tree, folder));
  const { releases, objects: rendered, unrendered } = await scanReleases(tree, opened, valid, typeOf);
  const byLabel = (await attempt(() => releaseRules(opened, unrendered))).value ?? [];
  const verdicts = await tryObjects(view, opened, valid);
  const verdictOf = new Map(valid.map((object, index) => [object, verdicts[index]]));
  const invalid = {
    outcome: 'skipped',
    reason: 'InvalidName',
    message: 'no cluster takes its name, namespace or type',
  } as const;
  const releaseOf = new Map(rendered.map((object) => [objectKey(object), object.release]));
  const objects = folder.objects.map((object): ScannedObject => {
    const release = releaseOf.get(objectKey(object));
    const message = `${release} renders it too, so this file is never updated; remove it`;
    return {
      ...object,
      ...(release ? { outcome: 'skipped', reason: 'ChartCopy', message } : (verdictOf.get(object) ?? invalid)),
    };
  });
  // Whatever else has a rendered object's type is no part of the folder, so those are named one by one.
  const named = rendered.filter((object) => object.outcome === 'writable' && hasValidId(object));
  const own = fitRules(
    objects.filter(({ outcome }) => outcome !== 'skipped'),
    shared,
  );
  const more = fitRules(named, new Set(named.map(scopeKey)));
  const rules = ruleRecords(target.ref.namespace, target.ref.name, {
    WatchRule: [...own.WatchRule, ...more.WatchRule, ...byLabel],
    ClusterWatchRule: [...own.ClusterWatchRule, ...more.ClusterWatchRule],
  });
  const records = rules.length > 0 ? [target, ...rules].map(recordDocument) : [];
  return { objects: [...objects, ...rendered], releases, records };
}

/** Finds a checkout's folders, and tries an edit of each of their objects in memory. */
export async function scanCheckout(
  checkout: Checkout,
  options: ScanOptions,
  progress: (doing: string) => void,
): Promise<ScannedFolder[]> {
  const { tree } = checkout;
  const { folders, typeOf } = await findFolders(checkout);
  const limit = pLimit(Math.min(availableParallelism(), PARALLEL_FOLDERS));
  const all = await limit.map(folders.filter(makesTarget), (found) => {
    progress(`Building ${found.path || '.'}`);
    return listFolder(tree, found, typeOf);
  });
  const listed = new Map(all.map((folder) => [folder.path, folder]));
  const names = recordNames([...listed.keys()]);
  return limit.map(folders, async ({ without: _without, ...found }): Promise<ScannedFolder> => {
    const folder = listed.get(found.path);
    const empty = {
      ...found,
      path: found.path || '.',
      objects: [],
      releases: [],
      problems: [],
      notes: [],
      records: [],
    };
    if (!folder) return { ...empty, target: false };
    progress(`Trying edits in ${empty.path}`);
    const target = targetRecord(folder, names.get(folder.path) ?? '', options);
    const { value, issue } = await attempt(() => tryFolder(tree, folder, target, sharedScopes(folder, all), typeOf));
    const tried = issue
      ? { objects: folder.objects.map((one) => ({ ...one, outcome: 'refused' as const, ...issue })) }
      : value;
    return { ...empty, target: true, problems: folder.problems, notes: notesOn(folder, all), ...tried };
  });
}
