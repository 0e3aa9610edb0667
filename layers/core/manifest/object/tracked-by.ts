import { itemsAt, type JsonObject, textAt } from '#core/data';

/** The Flux `Kustomization` or Argo CD `Application` that applies an object. */
export interface Tracker {
  applier: 'Flux' | 'ArgoCD';
  name: string;
  namespace?: string;
}

export const INSTANCE_LABEL = 'app.kubernetes.io/instance';
const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
const ARGO_MANAGERS = new Set(['argocd-controller', 'argocd-application-controller']);

/** An application outside Argo CD's own namespace is called `<namespace>_<name>`. */
function application(instance: string): Tracker {
  const split = instance.indexOf('_');
  if (split === -1) return { applier: 'ArgoCD', name: instance };
  return { applier: 'ArgoCD', name: instance.slice(split + 1), namespace: instance.slice(0, split) };
}

/** Whether the instance label is Argo CD's mark. Helm charts set it too, so Argo CD must also be a field manager. */
export function isTrackedByLabel(object: JsonObject): boolean {
  return (
    !!textAt(object, ['metadata', 'labels', INSTANCE_LABEL]) &&
    textAt(object, ['metadata', 'annotations', TRACKING_ID]) === undefined &&
    itemsAt(object, ['metadata', 'managedFields']).some((entry) => ARGO_MANAGERS.has(textAt(entry, ['manager']) ?? ''))
  );
}

/** Takes a live object, a metadata-only one, or just its `metadata`. */
export function trackedBy(objectOrMetadata: JsonObject): Tracker | undefined {
  const object = Object.hasOwn(objectOrMetadata, 'metadata') ? objectOrMetadata : { metadata: objectOrMetadata };
  const label = (key: string): string | undefined => textAt(object, ['metadata', 'labels', key]);

  const name = label('kustomize.toolkit.fluxcd.io/name');
  const namespace = label('kustomize.toolkit.fluxcd.io/namespace');
  if (name) return { applier: 'Flux', name, ...(namespace && { namespace }) };

  // `<application>:<group>/<kind>:<namespace>/<name>`. Controllers copy annotations to the objects that they make,
  // so Argo CD honours the mark only on the object that it names.
  const [, instance, marked] =
    /^([^:]+):[^:/]*\/[^:]+:[^/]*\/(.+)$/.exec(textAt(object, ['metadata', 'annotations', TRACKING_ID]) ?? '') ?? [];
  if (instance && marked === (textAt(object, ['metadata', 'name']) ?? marked)) return application(instance);

  const labelled = label('argocd.argoproj.io/instance') ?? (isTrackedByLabel(object) && label(INSTANCE_LABEL));
  return labelled ? application(labelled) : undefined;
}
