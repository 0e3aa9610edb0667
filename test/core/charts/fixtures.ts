import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { chartSources } from '#core/charts';
import { KubeError } from '#core/kube';
import { MemoryTree } from '../../support/memory-tree.ts';

export const OWN_URL = 'https://example.com/shop.git';

export function chartYaml(name: string, version = '1.0.0', more = {}) {
  return stringify({ apiVersion: 'v2', name, version, ...more });
}

/** An archive of entries by name. One that is no text is given as its header. */
export async function archiveOf(entries: Record<string, unknown>) {
  const tar = pack();
  for (const [name, entry] of Object.entries(entries)) {
    if (typeof entry === 'string' || Buffer.isBuffer(entry)) tar.entry({ name }, entry);
    else tar.entry({ name, ...entry });
  }
  tar.finalize();
  return gzipSync(await buffer(tar), { level: 1 });
}

export function packaged(name: string, version = '1.0.0', values = {}) {
  return archiveOf({ [`${name}/Chart.yaml`]: chartYaml(name, version), [`${name}/values.yaml`]: stringify(values) });
}

export function secretOf(name: string, data: Record<string, string>, labels = {}) {
  const encoded = Object.entries(data).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return { kind: 'Secret', metadata: { namespace: 'shop', name, labels }, data: Object.fromEntries(encoded) };
}

export function fluxSource(kind: string, spec: object, status = {}) {
  return { kind, metadata: { namespace: 'shop', name: 'source' }, spec, status };
}

export function helmRelease(kind: string, chartSpec: object) {
  const spec = { chart: { spec: { chart: 'web', sourceRef: { kind, name: 'source' }, ...chartSpec } } };
  return { metadata: { namespace: 'shop', name: 'web' }, spec };
}

/** Sources over a tree and a cluster in memory. The target may read the namespace `shop`, and no folder `private`. */
export function sourcesWith({ files = {}, tree = new MemoryTree(files), objects = [], forbidden = [], ...more } = {}) {
  function visible({ kind }, namespace: string) {
    if (forbidden.includes(kind)) throw new KubeError('Forbidden', `may not read ${kind}`);
    return objects.filter((object) => object.kind === kind && object.metadata.namespace === namespace);
  }
  const cluster = {
    get: async (type, namespace, name) => visible(type, namespace).find(({ metadata }) => metadata.name === name),
    // Each selector that is used starts with a label that the objects must have.
    listPage: async (type, { namespace, labelSelector }) => ({
      items: visible(type, namespace).filter(
        ({ metadata }) => !labelSelector || metadata.labels?.[labelSelector.split(/[= ]/)[0]],
      ),
    }),
  };
  return chartSources({
    network: { allowLoopback: true, allowPlainHttp: true },
    repository: {
      tree,
      isOwn: ({ url, revision }) => url === OWN_URL && ['', 'main'].includes(revision),
      mayRead: (path) => !path.startsWith('private'),
    },
    cluster: { connect: async () => cluster, mayRead: (namespace) => namespace === 'shop' },
    ...more,
  });
}

/** The chart of an Argo CD source. */
export function argoChart(source: object, options = {}, installed?: string) {
  const application = { metadata: { namespace: 'shop', name: 'web' }, spec: { project: 'default' } };
  return sourcesWith(options).ofApplication(application, { repoURL: OWN_URL, ...source }, installed);
}

export function refusal(words: RegExp, reason = 'ChartUnavailable') {
  return { reason, message: expect.stringMatching(words) };
}
