import type { JsonObject } from '#core/data';
import type { Cluster } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import type { Applier } from '../../../functions/reconcile/claims/applier/applier.ts';
import { argoDriver } from '../../../functions/reconcile/claims/argocd/driver.ts';
import { fluxDriver } from '../../../functions/reconcile/claims/flux/driver.ts';

const URL = 'https://git.invalid/repo.git';

/** A `Kustomization` in a cluster that holds only its source, and refuses writes. */
export function kustomization(
  { spec = {}, metadata = {}, status = {} } = {},
  source: { spec?: object; status?: object } = {},
): Applier {
  const object = {
    kind: 'Kustomization',
    metadata: { namespace: 'shop', name: 'app', uid: 'uid', ...metadata },
    spec: { sourceRef: { kind: 'GitRepository', name: 'repo' }, ...spec },
    status,
  };
  const repository = { metadata: { namespace: 'shop', name: 'repo' }, ...source, spec: { url: URL, ...source.spec } };
  const cluster = { get: async () => repository } as unknown as Cluster;
  return { cluster, driver: fluxDriver, object, metadata: readMetadata(object) };
}

export function application(source: object = {}, { spec = {}, ...rest }: JsonObject = {}): Applier {
  const object = {
    kind: 'Application',
    metadata: { namespace: 'argocd', name: 'app', uid: 'uid' },
    spec: { source: { repoURL: URL, path: 'live', ...source }, ...(spec as object) },
    ...rest,
  };
  return { cluster: {} as Cluster, driver: argoDriver, object, metadata: readMetadata(object) };
}
