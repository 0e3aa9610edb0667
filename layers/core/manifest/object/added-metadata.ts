import { type FieldPath, itemsAt, type Json, type JsonObject, keysOf, valueAt } from '#core/data';
import { words } from './values.ts';

const FIELDS = new Set(
  words(`uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds selfLink
    managedFields ownerReferences`),
);

const LABELS = new Set(
  words(`kustomize.toolkit.fluxcd.io/name kustomize.toolkit.fluxcd.io/namespace helm.toolkit.fluxcd.io/name
    helm.toolkit.fluxcd.io/namespace argocd.argoproj.io/instance applyset.kubernetes.io/part-of
    kubernetes.io/legacy-token-last-used kubernetes.io/legacy-token-invalid-since`),
);

const ANNOTATIONS = new Set(
  words(`kubectl.kubernetes.io/last-applied-configuration kapp.k14s.io/original kapp.k14s.io/original-diff-md5
    objectset.rio.cattle.io/applied banzaicloud.com/last-applied
    deployment.kubernetes.io/revision deployment.kubernetes.io/revision-history
    deployment.kubernetes.io/desired-replicas deployment.kubernetes.io/max-replicas
    deprecated.daemonset.template.generation batch.kubernetes.io/job-tracking
    autoscaling.alpha.kubernetes.io/conditions autoscaling.alpha.kubernetes.io/current-metrics
    pv.kubernetes.io/bind-completed pv.kubernetes.io/bound-by-controller pv.kubernetes.io/migrated-to
    volume.kubernetes.io/selected-node volume.kubernetes.io/storage-provisioner volume.kubernetes.io/storage-resizer
    volume.beta.kubernetes.io/storage-provisioner kubernetes.io/service-account.uid kubernetes.io/limit-ranger
    endpoints.kubernetes.io/last-change-trigger-time control-plane.alpha.kubernetes.io/leader
    argocd.argoproj.io/tracking-id argocd.argoproj.io/installation-id argocd.argoproj.io/refresh
    argocd.argoproj.io/hydrate notified.notifications.argoproj.io rollout.argoproj.io/revision
    kustomize.toolkit.fluxcd.io/checksum reconcile.fluxcd.io/requestedAt reconcile.fluxcd.io/forceAt
    reconcile.fluxcd.io/resetAt
    cloud.google.com/neg-status ingress.kubernetes.io/backends field.cattle.io/publicEndpoints
    metallb.io/ip-allocated-from-pool metallb.universe.tf/ip-allocated-from-pool
    cni.projectcalico.org/containerID cni.projectcalico.org/podIP cni.projectcalico.org/podIPs
    k8s.v1.cni.cncf.io/network-status sidecar.istio.io/status`),
);

/** Finalizers that their controllers put back by themselves. Any other may be a person's choice, and stays. */
const FINALIZERS = new Set(
  words(`foregroundDeletion orphan kubernetes.io/pv-protection kubernetes.io/pvc-protection kubernetes.io/pv-controller
    kubernetes.io/vac-protection service.kubernetes.io/load-balancer-cleanup batch.kubernetes.io/job-tracking
    customresourcecleanup.apiextensions.k8s.io networking.k8s.io/service-cidr-finalizer
    resource.kubernetes.io/delete-protection external-provisioner.volume.kubernetes.io/finalizer
    finalizers.fluxcd.io service.k8s.aws/resources ingress.k8s.aws/resources elbv2.k8s.aws/resources`),
);
const FINALIZER_PREFIXES = words(`external-attacher/ snapshot.storage.kubernetes.io/ group.ingress.k8s.aws/
  gke.networking.io/ networking.gke.io/`);

function isAddedFinalizer(name: Json): boolean {
  return (
    typeof name === 'string' && (FINALIZERS.has(name) || FINALIZER_PREFIXES.some((start) => name.startsWith(start)))
  );
}

/** The paths of those keys of the map at `path` that pass the test. */
export function keysWhere(object: JsonObject, path: FieldPath, test: (key: string) => boolean): FieldPath[] {
  return keysOf(valueAt(object, path))
    .filter(test)
    .map((key) => [...path, key]);
}

/** The paths of those items of the list at `path` that pass the test. */
export function itemsWhere(object: JsonObject, path: FieldPath, test: (item: Json) => boolean): FieldPath[] {
  return itemsAt(object, path).flatMap((item, index) => (test(item) ? [[...path, index]] : []));
}

/** What the server, controllers and appliers add to an object of any kind. */
export function addedMetadata(object: JsonObject): FieldPath[] {
  const added: FieldPath[] = [
    ['status'],
    ...keysWhere(object, ['metadata'], (key) => FIELDS.has(key)),
    ...keysWhere(object, ['metadata', 'labels'], (key) => LABELS.has(key)),
    ...keysWhere(object, ['metadata', 'annotations'], (key) => ANNOTATIONS.has(key)),
    ...itemsWhere(object, ['metadata', 'finalizers'], isAddedFinalizer),
  ];
  return valueAt(object, ['metadata', 'name']) ? [...added, ['metadata', 'generateName']] : added;
}
