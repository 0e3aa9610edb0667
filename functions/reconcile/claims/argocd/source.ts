import type { Transform } from '#core/manifest/applier';
import { SCALABLE_KINDS } from '#core/manifest/kustomize';
import { normalizeFolder } from '#core/paths';
import { type Applier, parseObject, unsupported } from '../applier/applier.ts';
import type { Source } from '../applier/driver.ts';
import {
  imageTransform,
  keyTransforms,
  POD_TEMPLATES,
  patchTransforms,
  refuseSettings,
} from '../applier/transforms.ts';
import { type ApplicationSource, applicationSchema } from './resources.ts';

const TEMPLATES = [...POD_TEMPLATES, '/spec/jobTemplate'];
const SELECTORS = ['/spec/selector', '/spec/selector/matchLabels', '/spec/jobTemplate/spec/selector/matchLabels'];

/** `sources` outranks `source`. */
export function onlySource(applier: Applier): ApplicationSource {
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
  refuseSettings(applier, 'spec.source.kustomize', { namespace, namePrefix, nameSuffix, components });
  if (/^[0-9a-f]{40}$|^refs\/(?!heads\/)/.test(targetRevision)) {
    throw unsupported(applier, "follows no branch; set its targetRevision to the target's branch");
  }
  return {
    url: repoURL,
    branch: ['', 'HEAD'].includes(targetRevision) ? undefined : targetRevision.replace(/^refs\/heads\//, ''),
    path: normalizeFolder(path),
    transforms: kustomizeTransforms(applier, kustomize),
  };
}
