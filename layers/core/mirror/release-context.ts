import { type ChartContext, chartSources } from '#core/charts';
import { type ApiType, apiVersionOf } from '#core/kube';
import type { ReleaseContext, ReleaseSources } from '#core/manifest/helm';
import type { Renderer } from '#core/manifest/render';
import type { TargetView } from './target-view.ts';

export interface RenderMeans extends Pick<ChartContext, 'network'> {
  readonly view: TargetView;
  readonly renderer: Renderer;
  readonly repository: Omit<ChartContext['repository'], 'isOwn'>;
  readonly cluster: NonNullable<ChartContext['cluster']>;
  readonly types: readonly ApiType[];
  kubeVersion(): Promise<string>;
}

/** All that rendering a target's releases takes. The cluster is asked for its version at most once. */
export function releaseContext(sources: ReleaseSources, means: RenderMeans): ReleaseContext {
  const { view, renderer, network, repository, cluster, types } = means;
  const apiVersions = types.flatMap(({ group, versions, kind }) =>
    versions.map((version) => apiVersionOf({ group, version })).flatMap((one) => [one, `${one}/${kind}`]),
  );
  let version: Promise<string> | undefined;
  return {
    ...sources,
    renderer,
    charts: chartSources({
      network,
      cluster,
      repository: { ...repository, isOwn: sources.isOwnRepository },
      documentOf: async (id) => (await sources.folder.read(id))?.document,
    }),
    async capabilities() {
      version ??= means.kubeVersion();
      return { kubeVersion: await version, apiVersions: [...new Set(apiVersions)] };
    },
    substitutionIn: (document) => view.substitutionIn(document),
  };
}
