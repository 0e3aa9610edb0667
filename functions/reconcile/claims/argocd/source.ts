import { isJsonObject, itemsAt, type Json } from '#core/data';
import type { FileTree, TreeFile } from '#core/git';
import { overridesIn, type Transform } from '#core/manifest/applier';
import { KUSTOMIZATION_FILES, SCALABLE_KINDS } from '#core/manifest/kustomize';
import { isRemote } from '#core/manifest/render';
import { readManifestFile, YamlError } from '#core/manifest/yaml';
import { joinPath, normalizeFolder } from '#core/paths';
import { type Applier, parseObject, unsupported } from '../applier/applier.ts';
import type { Source } from '../applier/driver.ts';
import { additions } from '../applier/overrides.ts';
import {
  imageTransform,
  keyTransforms,
  POD_TEMPLATES,
  patchTransforms,
  refuseSettings,
} from '../applier/transforms.ts';
import { matchesFileGlob } from './file-glob.ts';
import { type ApplicationSource, applicationSchema } from './resources.ts';

const TEMPLATES = [...POD_TEMPLATES, '/spec/jobTemplate'];
const SELECTORS = ['/spec/selector', '/spec/selector/matchLabels', '/spec/jobTemplate/spec/selector/matchLabels'];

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

/** `sources` outranks `source`. */
function onlySource(applier: Applier): ApplicationSource {
  const { source, sources, sourceHydrator } = parseObject(applicationSchema, applier.object).spec;
  const [only, second] = sources.length > 0 ? sources : [source];
  if (only && !second && !sourceHydrator) return only;
  throw unsupported(
    applier,
    'does not have exactly one plain source; give the mirrored folder an Application of its own',
  );
}

/** The name in `[old=]name[:tag][@digest]`. */
function imageNameOf(override: string): string {
  return override.replace(/^[^=]*=/, '').replace(/(:[^:/@]*)?(@.*)?$/, '');
}

function kustomizeTransforms(applier: Applier, kustomize: ApplicationSource['kustomize']): Transform[] {
  const { commonLabels, commonAnnotations, labelWithoutSelector, labelIncludeTemplates } = kustomize;
  const labelled = ['', ...(!labelWithoutSelector || labelIncludeTemplates ? TEMPLATES : [])];
  const labelMaps = [...labelled.map((at) => `${at}/metadata/labels`), ...(labelWithoutSelector ? [] : SELECTORS)];
  const annotationMaps = ['', ...TEMPLATES].map((at) => `${at}/metadata/annotations`);
  return [
    ...keyTransforms(labelMaps, Object.keys(commonLabels)),
    ...keyTransforms(annotationMaps, Object.keys(commonAnnotations)),
    ...kustomize.images.map((override) => imageTransform(imageNameOf(override))),
    ...kustomize.replicas.flatMap(({ name }) =>
      [...SCALABLE_KINDS].map((kind) => ({ match: { kind, name }, fields: ['/spec/replicas'] })),
    ),
    ...patchTransforms(applier, kustomize.patches),
  ];
}

export function readArgoSource(applier: Applier): Source {
  const { repoURL, targetRevision, path, chart, helm, plugin, kustomize } = onlySource(applier);
  const { namespace, namePrefix, nameSuffix, components } = kustomize;
  refuseSettings(applier, 'spec.source', { chart, helm, plugin });
  if (components.some((entry) => !isRemote(entry) && /[*?[]/.test(entry))) {
    throw unsupported(applier, 'has a wildcard in spec.source.kustomize.components; list each component');
  }
  const skips = { skipsMissing: kustomize.ignoreMissingComponents, skipsListed: true };
  if (/^[0-9a-f]{40}$|^refs\/(?!heads\/)/.test(targetRevision)) {
    throw unsupported(applier, "follows no branch; set its targetRevision to the target's branch");
  }
  return {
    encryptionFix: 'Argo CD does not decrypt SOPS files, so mirror Secrets with a target outside its folder',
    url: repoURL,
    branch: ['', 'HEAD'].includes(targetRevision) ? undefined : targetRevision.replace(/^refs\/heads\//, ''),
    path: normalizeFolder(path),
    ...additions({ namespace, namePrefix, nameSuffix, components, ...skips }, kustomizeTransforms(applier, kustomize)),
  };
}

/** A file that cannot be parsed counts, because it makes the sync fail and so prunes nothing. */
async function someDocument(tree: FileTree, files: TreeFile[], counts: (document: Json) => boolean): Promise<boolean> {
  for await (const [, content] of tree.readEach(files)) {
    try {
      if (readManifestFile(content, 'yaml').documents.some(({ value }) => counts(value))) return true;
    } catch (error) {
      if (error instanceof YamlError) return true;
      throw error;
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
  if (root) {
    const added = await overridesIn(tree, path, readArgoSource(applier).overrides ?? {}, () => true);
    return producesObjects(added ?? {}) || someDocument(tree, [root], producesObjects);
  }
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
