import { chunk, isJsonObject, itemsAt, type Json } from '#core/data';
import type { FileTree, TreeFile } from '#core/git';
import { KUSTOMIZATION_FILES } from '#core/manifest/kustomize';
import { readManifestFile, YamlError } from '#core/manifest/yaml';
import { joinPath } from '#core/paths';
import { type Applier, parseObject } from '../applier/applier.ts';
import { matchesFileGlob } from './file-glob.ts';
import { type ApplicationSource, applicationSchema } from './resources.ts';
import { onlySource } from './source.ts';

/** The fields of a kustomization that produce objects. */
const PRODUCERS = [
  'resources',
  'bases',
  'components',
  'configMapGenerator',
  'secretGenerator',
  'generators',
  'helmCharts',
];
const FILES_PER_READ = 20;

/** A file that cannot be parsed counts, because it makes the sync fail and so prunes nothing. */
async function someDocument(tree: FileTree, files: TreeFile[], counts: (document: Json) => boolean): Promise<boolean> {
  for (const batch of chunk(files, FILES_PER_READ)) {
    for (const content of (await tree.read(batch)).values()) {
      try {
        if (readManifestFile(content, 'yaml').documents.some(({ value }) => counts(value))) return true;
      } catch (error) {
        if (error instanceof YamlError) return true;
        throw error;
      }
    }
  }
  return false;
}

function producesObjects(kustomization: Json): boolean {
  return PRODUCERS.some((key) => itemsAt(kustomization, [key]).length > 0);
}

function isRead({ recurse, include, exclude }: ApplicationSource['directory'], relative: string): boolean {
  const matches = (glob: string): boolean => matchesFileGlob(glob, relative);
  return (recurse || !relative.includes('/')) && (!include || matches(include)) && !(exclude && matches(exclude));
}

/** Argo CD's own guard against syncing to nothing is part of automated sync, which the hold turns off. */
export async function hasContent(applier: Applier, tree: FileTree, path: string): Promise<boolean> {
  const files = (await tree.list(path)).filter(({ type }) => type === 'file');
  const root = files.find((file) => KUSTOMIZATION_FILES.some((name) => file.path === joinPath(path, name)));
  if (root) return someDocument(tree, [root], producesObjects);
  const { directory } = onlySource(applier);
  // Files that Argo CD does not read make no difference while it has nothing that it could prune.
  const tracksNothing = parseObject(applicationSchema, applier.object).status.resources.length === 0;
  const manifests = files.filter(
    (file) =>
      /\.(ya?ml|json)$/.test(file.path) &&
      (tracksNothing || isRead(directory, file.path.slice(path ? path.length + 1 : 0))),
  );
  return someDocument(tree, manifests, (document) => isJsonObject(document) && 'kind' in document);
}
