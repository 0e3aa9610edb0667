import { itemsAt, type Json, textAt, tryReading, valueAt } from '#core/data';
import type { FileTree } from '#core/git';
import type { FolderDocument } from '#core/manifest/folder';
import { normalizeFolder } from '#core/paths';
import { readDocuments } from '../adopt/read-documents.ts';

/** A Flux `Kustomization` or an Argo CD `Application` of the checkout, and the folder that it applies. */
export interface ApplierHint {
  readonly kind: 'Kustomization' | 'Application';
  readonly name: string;
  /** The file that declares it. */
  readonly file: string;
  readonly path: string;
  /** Whether it applies subfolders too. */
  readonly recursive: boolean;
  /** The namespace that it gives to every object. */
  readonly targetNamespace?: string;
  /** The namespace of the objects that name none. */
  readonly defaultNamespace?: string;
}

type Source = Omit<ApplierHint, 'name' | 'file'>;

const FLUX = 'kustomize.toolkit.fluxcd.io';
const ARGO = 'argoproj.io';

function sourcesOf(document: Json): Source[] {
  const spec = valueAt(document, ['spec']);
  const [group] = textAt(document, ['apiVersion'])?.split('/') ?? [];
  const kind = textAt(document, ['kind']);
  if (group === FLUX && kind === 'Kustomization') {
    const targetNamespace = textAt(spec, ['targetNamespace']);
    return [{ kind, path: textAt(spec, ['path']) ?? '', recursive: true, targetNamespace }];
  }
  if (group !== ARGO || kind !== 'Application') return [];
  return [valueAt(spec, ['source']), ...itemsAt(spec, ['sources'])].map((source) => ({
    kind,
    path: textAt(source, ['path']) ?? '',
    recursive: valueAt(source, ['directory', 'recurse']) === true,
    targetNamespace: textAt(source, ['kustomize', 'namespace']),
    defaultNamespace: textAt(spec, ['destination', 'namespace']),
  }));
}

/**
 * The appliers whose path is a folder of this checkout. Their URLs are not compared, as forks and mirrors have others.
 * So one that names the root is left out: every repository has that.
 */
export async function findAppliers(tree: FileTree, documents: readonly FolderDocument[]): Promise<ApplierHint[]> {
  const files = new Set(documents.filter(({ group }) => group === FLUX || group === ARGO).map(({ path }) => path));
  const hints: ApplierHint[] = [];
  for (const file of files) {
    for (const document of await readDocuments(tree, file)) {
      const name = textAt(document, ['metadata', 'name']) ?? '';
      for (const source of sourcesOf(document)) {
        const path = tryReading(() => normalizeFolder(source.path));
        if (path && (await tree.directoryId(path))) hints.push({ ...source, name, file, path });
      }
    }
  }
  return hints;
}
