import { textAt, valueAt } from '#core/data';
import type { ChartSources } from '#core/manifest/helm';
import { baseName, parentOf } from '#core/paths';
import { type AccessTo, ChartLoader } from './chart-loader.ts';
import { ClusterSources } from './cluster-sources.ts';
import { type ChartContext, unavailable } from './contract.ts';
import { argoAccess } from './credentials.ts';
import { FluxCharts } from './flux-chart.ts';

export function chartSources(context: ChartContext): ChartSources {
  const sources = new ClusterSources(context);
  const loader = new ChartLoader(context);
  const flux = new FluxCharts(sources, loader);
  return {
    ofHelmRelease: (release, releaseName, installed) => flux.of(release, releaseName, installed),
    async ofApplication(application, source, installed) {
      const [repoUrl = '', chart, path = '', version] = ['repoURL', 'chart', 'path', 'targetRevision'].map((key) =>
        textAt(source, [key]),
      );
      const accessTo: AccessTo = (url) => argoAccess(sources, application, url);
      if (!chart && !repoUrl.startsWith('oci://')) {
        if (loader.isOwn(repoUrl, version ?? '')) return loader.fromTree(path, accessTo);
        throw unavailable(
          `The chart ${path} is in another Git repository or revision, which is not fetched; change its values in Git`,
        );
      }
      // Argo CD names a registry without a scheme, or else the chart itself with one.
      const whole = repoUrl.replace(/\/$/, '');
      const [url, name] =
        whole.startsWith('oci://') && (!chart || baseName(whole) === chart)
          ? [parentOf(whole), baseName(whole)]
          : [whole.includes('://') ? whole : `oci://${whole}`, chart ?? ''];
      const passCredentials = valueAt(source, ['helm', 'passCredentials']) === true;
      const access = { ...(await accessTo(repoUrl)), passCredentials };
      return loader.fromRepository({ url, name, version, installed, access });
    },
  };
}
