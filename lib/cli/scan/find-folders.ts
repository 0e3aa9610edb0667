import { posix } from 'node:path';
import { groupBy, isJsonObject, textAt } from '#core/data';
import { type FileTree, overlayTree } from '#core/git';
import { type FolderDocument, openFolder } from '#core/manifest/folder';
import { KUSTOMIZATION_FILES } from '#core/manifest/kustomize';
import { referencesOf } from '#core/manifest/render';
import { baseName, isWithin, parentOf } from '#core/paths';
import { defaultLayoutRoot } from '../adopt/fit-target.ts';
import { isClusterType, offlineTypes, type TypeLookup } from '../adopt/offline-types.ts';
import { readDocuments } from '../adopt/read-documents.ts';
import { type ApplierHint, findAppliers } from './applier-hints.ts';
import { type Checkout, directoriesAbove } from './checkout.ts';

const TARGET_TYPES = ['overlay', 'kustomization', 'plain'] as const;

/** An `overlay` builds on folders outside itself, and a `kustomization` only on its own files. */
export type FolderType = (typeof TARGET_TYPES)[number] | 'base' | 'component' | 'chart';

export interface FoundFolder {
  readonly path: string;
  readonly type: FolderType;
  readonly appliers: readonly ApplierHint[];
  /** The folders that include it. */
  readonly usedBy: readonly string[];
  /** For a plain folder, the folders inside it that are listed on their own, and so are left out of it. */
  readonly without: readonly string[];
}

interface Kustomization {
  readonly path: string;
  readonly isComponent: boolean;
  /** The files and folders that it names. */
  readonly uses: readonly string[];
}

export function makesTarget({ type }: Pick<FoundFolder, 'type'>): boolean {
  return TARGET_TYPES.some((one) => one === type);
}

async function readKustomization(tree: FileTree, file: string): Promise<Kustomization> {
  const path = parentOf(file);
  const [document] = await readDocuments(tree, file);
  const references = isJsonObject(document) ? referencesOf(document) : [];
  const uses = references.map(({ entry }) => posix.join(path || '.', entry).replace(/^\.\/?$|\/$/, ''));
  return { path, isComponent: textAt(document, ['kind']) === 'Component', uses: uses.filter((one) => one !== path) };
}

/** Every manifest of the checkout as its file has it, and the files that seem to be manifests and cannot be read. */
async function readAsPlain(tree: FileTree, hidden: readonly string[]): Promise<[FolderDocument[], string[]]> {
  const plain = overlayTree(tree);
  for (const path of hidden) await plain.remove(path);
  const folder = await openFolder(plain, { path: '', mayRead: () => true });
  return [(await folder.documents()).filter(isClusterType), folder.problems().map(({ path }) => path)];
}

function typeOfKustomization({ path, isComponent, uses }: Kustomization, isIncluded: boolean): FolderType {
  if (isComponent) return 'component';
  if (isIncluded) return 'base';
  return uses.some((used) => !isWithin(path, used)) ? 'overlay' : 'kustomization';
}

/**
 * A plain folder takes in its plain subfolders. The root does not, nor does a folder that holds other kinds: a stray
 * manifest there would make one target of everything.
 */
function topPlainFolders(directories: ReadonlySet<string>, others: readonly string[]): string[] {
  const mixed = new Set(['', ...others.flatMap(directoriesAbove)]);
  const takesIn = (directory: string): boolean => directories.has(directory) && !mixed.has(directory);
  return [...directories].filter((directory) => !directoriesAbove(directory).some(takesIn));
}

/** The folders in a checkout's scope that hold manifests, sorted, and the types of their objects. */
export async function findFolders({ tree, scope }: Checkout): Promise<{ folders: FoundFolder[]; typeOf: TypeLookup }> {
  const files = (await tree.list('')).filter(({ type }) => type === 'file').map(({ path }) => path);
  const named = (...names: string[]): string[] => files.filter((path) => names.includes(baseName(path)));
  const [documents, unreadable] = await readAsPlain(tree, named(...KUSTOMIZATION_FILES, '.backflowignore'));
  const typeOf = await offlineTypes(tree, documents);
  const appliers = groupBy(await findAppliers(tree, documents), ({ path }) => path);
  const kustomizations = new Map<string, Kustomization>();
  for (const file of named(...KUSTOMIZATION_FILES))
    kustomizations.set(parentOf(file), await readKustomization(tree, file));
  const charts = new Set(
    named('Chart.yaml').flatMap((file) => (kustomizations.has(parentOf(file)) ? [] : parentOf(file))),
  );
  const users = groupBy(
    [...kustomizations.values()].flatMap(({ path, uses }) => [...new Set(uses)].map((used) => ({ path, used }))),
    ({ used }) => used,
  );
  const applied = [...appliers.keys()].filter((path) => !kustomizations.has(path) && !charts.has(path));
  const recursive = new Set(applied.filter((path) => appliers.get(path)?.some((hint) => hint.recursive)));
  const isChosen = (path: string): boolean => appliers.has(path) || path === scope;
  // Flux and Argo CD apply all that is below a folder without a kustomization.
  const takenBy = (path: string): string[] =>
    directoriesAbove(path)
      .filter((above) => recursive.has(above) || kustomizations.has(above))
      .slice(0, 1)
      .filter((nearest) => recursive.has(nearest));
  const usedBy = (path: string): string[] => users.get(path)?.map((user) => user.path) ?? takenBy(path);

  // In a ring, nothing would be left to build and to name the fault.
  const isInRing = (path: string): boolean => {
    const above = new Set(usedBy(path));
    for (const user of above) for (const next of usedBy(user)) above.add(next);
    return above.has(path);
  };

  const types = new Map<string, FolderType>([...charts].map((path) => [path, 'chart']));
  for (const [path, kustomization] of kustomizations)
    types.set(path, typeOfKustomization(kustomization, !isChosen(path) && usedBy(path).length > 0 && !isInRing(path)));
  for (const path of applied) types.set(path, 'plain');

  const withUsedFiles = new Set(files.filter((path) => users.has(path)).map(parentOf));
  const homes = [
    ...documents.map((one) => defaultLayoutRoot({ ...one, ...typeOf(one) }, one.path) ?? parentOf(one.path)),
    ...unreadable.map(parentOf),
  ];
  const loose = [...new Set(homes)].filter(
    (path) => !types.has(path) && !withUsedFiles.has(path) && (isChosen(path) || takenBy(path).length === 0),
  );
  const inScope = new Set(loose.filter((path) => isWithin(scope, path)));
  for (const path of topPlainFolders(inScope, [...types.keys()])) types.set(path, 'plain');

  const paths = [...types.keys()].filter((path) => !directoriesAbove(path).some((above) => charts.has(above))).sort();
  const folders = paths.flatMap((path): FoundFolder[] => {
    const type = types.get(path);
    if (!type || !isWithin(scope, path)) return [];
    const inside =
      type === 'plain' && !recursive.has(path) ? paths.filter((one) => one !== path && isWithin(path, one)) : [];
    const without = inside.filter((one) => !directoriesAbove(one).some((above) => inside.includes(above)));
    return [{ path, type, appliers: appliers.get(path) ?? [], usedBy: usedBy(path), without }];
  });
  return { folders, typeOf };
}
