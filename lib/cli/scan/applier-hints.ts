import { itemsAt, type Json, textAt, tryReading, valueAt } from '#core/data';
import type { FileTree } from '#core/git';
import type { Overrides } from '#core/manifest/applier';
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
  /** What it adds to the folder's kustomization, if anything. */
  readonly overrides?: Overrides | undefined;
  /** The namespace of the objects that name none. */
  readonly defaultNamespace?: string;
}

type Source = Omit<ApplierHint, 'name' | 'file'>;

const FLUX = 'kustomize.toolkit.fluxcd.io';
const ARGO = 'argoproj.io';

/** Flux and Argo CD have the same settings, but for the name of the namespace's. */
function overridesOf(settings: Json | undefined, namespaceField: string, skipsListed: boolean): Overrides | undefined {
  const [namespace, namePrefix, nameSuffix] = [namespaceField, 'namePrefix', 'nameSuffix'].map((field) =>
    textAt(settings, [field]),
  );
  const components = itemsAt(settings, ['components']).filter((entry) => typeof entry === 'string');
  const skipsMissing = valueAt(settings, ['ignoreMissingComponents']) === true;
  const used = {
    ...(namespace && { namespace }),
    ...(namePrefix && { namePrefix }),
    ...(nameSuffix && { nameSuffix }),
    ...(components.length > 0 && { components, skipsMissing, skipsListed }),
  };
  return Object.keys(used).length > 0 ? used : undefined;
}

function sourcesOf(document: Json): Source[] {
  const spec = valueAt(document, ['spec']);
  const [group] = textAt(document, ['apiVersion'])?.split('/') ?? [];
  const kind = textAt(document, ['kind']);
  if (group === FLUX && kind === 'Kustomization') {
    const overrides = overridesOf(spec, 'targetNamespace', false);
    return [{ kind, path: textAt(spec, ['path']) ?? '', recursive: true, overrides }];
  }
  if (group !== ARGO || kind !== 'Application') return [];
  return [valueAt(spec, ['source']), ...itemsAt(spec, ['sources'])].map((source) => ({
    kind,
    path: textAt(source, ['path']) ?? '',
    recursive: valueAt(source, ['directory', 'recurse']) === true,
    overrides: overridesOf(valueAt(source, ['kustomize']), 'namespace', true),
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
