import { attempt, digest, groupBy, type JsonObject, listSome, objectKey } from '#core/data';
import { type FileTree, overlayTree } from '#core/git';
import { overridesIn } from '#core/manifest/applier';
import { type FolderProblem, openFolder } from '#core/manifest/folder';
import { localRenderer } from '#core/manifest/render';
import { isWithin } from '#core/paths';
import { namespaceName } from '#core/records';
import type { ClaimBinding } from '#core/state';
import {
  fitPlacement,
  fitRules,
  type PlacedObject,
  ruleRecords,
  scopeKey,
  viewOfRecords,
} from '../adopt/fit-target.ts';
import { isClusterType, type TypeLookup } from '../adopt/offline-types.ts';
import { slug } from '../arguments.ts';
import { type RecordDocument, recordDocument } from '../record-file.ts';
import type { Checkout } from './checkout.ts';
import { type FoundFolder, findFolders, makesTarget } from './find-folders.ts';
import { tryObjects, type Verdict } from './try-objects.ts';

/** What the suggested records are called and refer to. */
export interface ScanOptions {
  readonly namespace: string;
  readonly gitBranch: string;
  readonly kubeProvider: string;
}

export type ScannedObject = PlacedObject & Verdict;

export interface ScannedFolder extends Omit<FoundFolder, 'without'> {
  /** Whether it would make a target. The others have no objects, problems or records. */
  readonly target: boolean;
  readonly objects: readonly ScannedObject[];
  readonly problems: readonly FolderProblem[];
  readonly notes: readonly string[];
  readonly records: readonly JsonObject[];
}

/** A folder that would make a target, with what it builds. */
interface ListedFolder extends FoundFolder {
  readonly objects: readonly PlacedObject[];
  readonly problems: readonly FolderProblem[];
  /** The namespace that was guessed for objects that name none. */
  readonly guessedNamespace?: string;
}

function isNamespace(text: string | undefined): boolean {
  return namespaceName.safeParse(text).success;
}

/** A scratch copy of the checkout, less what a plain folder leaves to others. */
export async function scratchTree(tree: FileTree, { without }: FoundFolder): Promise<FileTree> {
  const scratch = overlayTree(tree);
  for (const inner of without) for (const { path } of await tree.list(inner)) await scratch.remove(path);
  return scratch;
}

async function listFolder(tree: FileTree, found: FoundFolder, typeOf: TypeLookup): Promise<ListedFolder> {
  const { path } = found;
  const [hint] = found.appliers;
  const { value, issue } = await attempt(async () => {
    const mayRead = (): boolean => true;
    const overrides = await overridesIn(tree, path, hint?.overrides ?? {}, mayRead);
    const folder = await openFolder(await scratchTree(tree, found), {
      path,
      mayRead,
      renderer: localRenderer(),
      overrides,
    });
    return { documents: await folder.documents(), problems: folder.problems() };
  });
  if (!value) return { ...found, objects: [], problems: [{ path, message: issue?.message ?? '' }] };
  const documents = value.documents.filter(isClusterType).map((one) => ({ ...one, ...typeOf(one) }));
  const namespaces = documents.flatMap(({ namespaced, namespace }) => (namespaced ? namespace : []));
  const [only = 'default', ...more] = new Set(namespaces.filter(isNamespace));
  const applied = [hint?.overrides?.namespace, hint?.defaultNamespace].find(isNamespace);
  const fallback = applied ?? (more.length === 0 ? only : 'default');
  const objects = documents.map(({ namespaced, ...one }) => ({
    ...one,
    namespace: namespaced ? one.namespace || fallback : '',
  }));
  const isGuessed = !applied && namespaces.includes('');
  return { ...found, objects, problems: value.problems, ...(isGuessed && { guessedNamespace: fallback }) };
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

function hasValidId({ namespace, resource, group }: PlacedObject): boolean {
  return (namespace === '' || isNamespace(namespace)) && /^[a-z0-9.-]+$/.test(resource + group);
}

async function tryFolder(
  tree: FileTree,
  folder: ListedFolder,
  target: RecordDocument,
  shared: ReadonlySet<string>,
): Promise<Pick<ScannedFolder, 'objects' | 'records'>> {
  const valid = folder.objects.filter(hasValidId);
  const rulesFor = (objects: readonly PlacedObject[]): RecordDocument[] =>
    ruleRecords(target.ref.namespace, target.ref.name, fitRules(objects, shared));
  const view = viewOfRecords(target, rulesFor(valid), bindingOf(folder));
  const verdicts = await tryObjects(view, await view.openFolder(await scratchTree(tree, folder)), valid);
  const verdictOf = new Map(valid.map((object, index) => [object, verdicts[index]]));
  const invalid = {
    outcome: 'skipped',
    reason: 'InvalidName',
    message: 'no cluster takes its namespace or type',
  } as const;
  const objects = folder.objects.map((object) => ({ ...object, ...(verdictOf.get(object) ?? invalid) }));
  const rules = rulesFor(objects.filter(({ outcome }) => outcome !== 'skipped'));
  return { objects, records: rules.length > 0 ? [target, ...rules].map(recordDocument) : [] };
}

/** Finds a checkout's folders, and tries an edit of each of their objects in memory. */
export async function scanCheckout(
  checkout: Checkout,
  options: ScanOptions,
  progress: (doing: string) => void,
): Promise<ScannedFolder[]> {
  const { tree } = checkout;
  const { folders, typeOf } = await findFolders(checkout);
  const listed = new Map<string, ListedFolder>();
  for (const found of folders.filter(makesTarget)) {
    progress(`Building ${found.path}`);
    listed.set(found.path, await listFolder(tree, found, typeOf));
  }
  const all = [...listed.values()];
  const names = recordNames([...listed.keys()]);
  const scanned: ScannedFolder[] = [];
  for (const { without: _without, ...found } of folders) {
    const folder = listed.get(found.path);
    const empty = { ...found, path: found.path || '.', objects: [], problems: [], notes: [], records: [] };
    if (!folder) {
      scanned.push({ ...empty, target: false });
      continue;
    }
    progress(`Trying edits in ${empty.path}`);
    const target = targetRecord(folder, names.get(folder.path) ?? '', options);
    const { value, issue } = await attempt(() => tryFolder(tree, folder, target, sharedScopes(folder, all)));
    const tried = issue
      ? { objects: folder.objects.map((one) => ({ ...one, outcome: 'refused' as const, ...issue })) }
      : value;
    scanned.push({ ...empty, target: true, problems: folder.problems, notes: notesOn(folder, all), ...tried });
  }
  return scanned;
}
