import { type JsonObject, textAt } from '#core/data';
import { type Cluster, KubeError, type ListedType } from '#core/kube';
import type { ChartContext } from './contract.ts';

export const SECRETS: ListedType = { group: '', version: 'v1', resource: 'secrets', kind: 'Secret' };

const FLUX_GROUP = 'source.toolkit.fluxcd.io';
const FLUX_VERSIONS = ['v1', 'v1beta2'];
const FLUX_RESOURCES = {
  GitRepository: 'gitrepositories',
  HelmChart: 'helmcharts',
  HelmRepository: 'helmrepositories',
  OCIRepository: 'ocirepositories',
} as const;
export type FluxKind = keyof typeof FLUX_RESOURCES;

/** The text of a Secret's key. */
export function secretText(secret: JsonObject | undefined, key: string): string | undefined {
  const encoded = textAt(secret, ['data', key]);
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64').toString();
}

/** Reads what leads to a chart. What the target or its credential may not read counts as absent. */
export class ClusterSources {
  readonly #context: ChartContext;

  constructor(context: ChartContext) {
    this.#context = context;
  }

  get(type: ListedType, namespace: string, name: string): Promise<JsonObject | undefined> {
    return this.#read(namespace, (cluster) => cluster.get(type, namespace, name));
  }

  async list(type: ListedType, namespace: string, labelSelector?: string): Promise<JsonObject[]> {
    return (
      (await this.#read(namespace, (cluster) => cluster.listPage(type, { namespace, labelSelector })))?.items ?? []
    );
  }

  async fluxSource(kind: FluxKind, namespace: string, name: string): Promise<JsonObject | undefined> {
    const type = { group: FLUX_GROUP, resource: FLUX_RESOURCES[kind], kind };
    for (const version of FLUX_VERSIONS) {
      const live = await this.get({ ...type, version }, namespace, name);
      if (live) return live;
    }
    return this.#context.documentOf?.({ ...type, version: 'v1', namespace, name });
  }

  helmRepositories(namespace: string): Promise<JsonObject[]> {
    const kind = 'HelmRepository';
    return this.list({ group: FLUX_GROUP, version: 'v1', resource: FLUX_RESOURCES[kind], kind }, namespace);
  }

  async #read<T>(
    namespace: string,
    read: (cluster: Pick<Cluster, 'get' | 'listPage'>) => Promise<T>,
  ): Promise<T | undefined> {
    const { cluster } = this.#context;
    if (!namespace || !cluster?.mayRead(namespace)) return undefined;
    try {
      return await read(await cluster.connect());
    } catch (error) {
      if (error instanceof KubeError && ['Forbidden', 'TypeNotFound', 'NotFound'].includes(error.reason))
        return undefined;
      throw error;
    }
  }
}
