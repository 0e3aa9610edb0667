import { attempt } from '#core/data';
import { type FileTree, overlayTree } from '#core/git';
import { overridesIn } from '#core/manifest/applier';
import { type FolderProblem, openFolder } from '#core/manifest/folder';
import { localRenderer } from '#core/manifest/render';
import { namespaceName } from '#core/records';
import { inNamespace, type PlacedObject } from '../adopt/fit-target.ts';
import { isClusterType, type TypeLookup } from '../adopt/offline-types.ts';
import type { FoundFolder } from './find-folders.ts';

/** A folder that would make a target, with what it builds. */
export interface ListedFolder extends FoundFolder {
  readonly objects: readonly PlacedObject[];
  readonly problems: readonly FolderProblem[];
  /** The namespace that was guessed for objects that name none. */
  readonly guessedNamespace?: string;
}

export function isNamespace(text: string | undefined): boolean {
  return namespaceName.safeParse(text).success;
}

/** A scratch copy of the checkout, less what a plain folder leaves to others. */
export async function scratchTree(tree: FileTree, { without }: FoundFolder): Promise<FileTree> {
  const scratch = overlayTree(tree);
  for (const inner of without) for (const { path } of await tree.list(inner)) await scratch.remove(path);
  return scratch;
}

export async function listFolder(tree: FileTree, found: FoundFolder, typeOf: TypeLookup): Promise<ListedFolder> {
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
  const objects = documents.map((one) => inNamespace(one, fallback));
  const isGuessed = !applied && namespaces.includes('');
  return { ...found, objects, problems: value.problems, ...(isGuessed && { guessedNamespace: fallback }) };
}
