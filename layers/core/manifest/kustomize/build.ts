import { isJsonObject, type JsonObject, sameJson, textAt, valueAt } from '#core/data';
import { type Identity, identityOf, isClusterScoped, withNamespace } from './identity.ts';
import { setImages } from './images.ts';
import { fileAndLine, type Layer, type Patch, type Route } from './layer.ts';
import { NotModelled } from './pattern.ts';
import { patchNames, selects } from './selector.ts';
import { applyPatch } from './strategic-merge.ts';
import { addMetadata, setNamespaceReferences, setReplicas, update } from './transforms.ts';
import { notModelledAt, unmodelledReason } from './unmodelled.ts';

export interface AppliedPatch {
  readonly layer: Layer;
  readonly patch: Patch;
  readonly before: JsonObject;
  /** Missing after a delete patch. */
  readonly after: JsonObject | undefined;
}

/** What `kustomize build` makes of one document, with the steps on the way. */
export interface Built {
  document: JsonObject;
  /** The identities that it has had, the current one last. */
  history: Identity[];
  applied: AppliedPatch[];
  /** The object as each layer's patches leave it, and as it is before its `images` apply. */
  stages: Map<Layer, { patched: JsonObject; beforeImages: JsonObject }>;
  /** Set when the build leaves the object out. */
  dropped?: 'deleted' | 'local';
  /** Where and why `document` may not be what kustomize gives, and the fix. */
  unmodelled?: string | undefined;
}

const NEVER_RENAMED = ['Namespace', 'CustomResourceDefinition', 'APIService'];

function identityAfterLayer(identity: Identity, { settings }: Layer): Identity {
  let { namespace, name } = identity;
  if (settings.namespace && !isClusterScoped(identity)) namespace = settings.namespace;
  if (settings.namespace && identity.group === '' && identity.kind === 'Namespace') name = settings.namespace;
  if (!NEVER_RENAMED.includes(identity.kind)) name = `${settings.namePrefix ?? ''}${name}${settings.nameSuffix ?? ''}`;
  return { ...identity, namespace, name };
}

/** The identity that a document has in the build. */
export function identityAfter(identity: Identity, route: Route): Identity {
  return route.steps.reduce(identityAfterLayer, identity);
}

/** Runs one field's step. What is not modelled is noted and skipped, so that the object keeps its identity. */
function runStep(built: Built, layer: Layer, field: string, step: () => void): void {
  try {
    step();
  } catch (error) {
    if (!(error instanceof NotModelled)) throw error;
    built.unmodelled ??= notModelledAt(layer, field, error.message);
  }
}

function patchObject(built: Built, identity: Identity, layer: Layer, patch: Patch): void {
  const named = patch.target ? undefined : identityOf(patch.body);
  const applies = patch.target
    ? selects(patch.target, built.document, built.history)
    : named && patchNames(named, built.history);
  if (!applies) return;
  if (!isJsonObject(patch.body)) throw new NotModelled('JSON patches');
  if (patch.renames) throw new NotModelled('patches that change a name or kind');
  const after = applyPatch(identity, built.document, patch.body);
  built.applied.push({ layer, patch, before: built.document, after });
  if (after) built.document = after;
  else built.dropped = 'deleted';
}

function rename(built: Built, identity: Identity, layer: Layer): void {
  const { namespace, namePrefix, nameSuffix } = layer.settings;
  if (!namespace && !namePrefix && !nameSuffix) return;
  const next = identityAfterLayer(identity, layer);
  built.history.push(next);
  built.document = update(withNamespace(built.document, next.namespace), 'metadata.name', true, () => next.name);
  if (namespace) built.document = setNamespaceReferences(built.document, identity, namespace);
  if ((namePrefix || nameSuffix) && !NEVER_RENAMED.includes(identity.kind)) {
    built.unmodelled ??= notModelledAt(layer, namePrefix ? 'namePrefix' : 'nameSuffix');
  }
}

function applyLayer(built: Built, identity: Identity, layer: Layer): void {
  const patchWith = (json6902: boolean): void => {
    for (const patch of layer.patches) {
      if (built.dropped || (patch.field === 'patchesJson6902') !== json6902) continue;
      runStep(built, layer, patch.field, () => patchObject(built, identity, layer, patch));
    }
  };
  patchWith(false);
  const patched = built.document;
  rename(built, identity, layer);
  if (built.dropped) return;
  built.document = addMetadata(built.document, identity, layer.settings);
  patchWith(true);
  built.document = setReplicas(built.document, built.history, layer.settings);
  built.stages.set(layer, { patched, beforeImages: built.document });
  runStep(built, layer, 'images', () => {
    built.document = setImages(built.document, layer.settings.images);
  });
  runStep(built, layer, 'replacements', () => {
    built.unmodelled ??= unmodelledReason(layer, built.document, built.history);
  });
}

function finish(built: Built, outermost: Layer): void {
  const { metadata } = built.document;
  if (isJsonObject(metadata) && sameJson(metadata.annotations ?? {}, {})) {
    const { annotations: _empty, ...rest } = metadata;
    built.document = { ...built.document, metadata: rest };
  }
  const local = textAt(valueAt(metadata, ['annotations']), ['config.kubernetes.io/local-config']);
  if (built.dropped || local === undefined || local === 'false') return;
  built.dropped = 'local';
  const fix = 'remove its config.kubernetes.io/local-config annotation';
  built.unmodelled ??= `${fileAndLine(outermost, 'resources')}: kustomize leaves the object out of the build; ${fix}`;
}

/** Takes one document through the kustomizations on its route. References between objects are left as they are. */
export function buildObject(document: JsonObject, identity: Identity, route: Route): Built {
  const built: Built = { document, history: [identity], applied: [], stages: new Map() };
  for (const layer of route.steps) {
    const before = built.document;
    applyLayer(built, built.history.at(-1) ?? identity, layer);
    if (layer.settings.kind !== 'Component') continue;
    if (route.layers.includes(layer) || built.dropped || !sameJson(before, built.document)) {
      built.unmodelled ??= notModelledAt(layer, 'kind', 'components');
    }
  }
  const outermost = route.layers.at(-1);
  if (outermost) finish(built, outermost);
  return built;
}
