import { parse } from 'yaml';
import { chartSources } from '#core/charts';
import { digest, type JsonObject } from '#core/data';
import { openFolder } from '#core/manifest/folder';
import {
  holdsRelease,
  type ReleaseContext,
  type ReleaseRef,
  type RenderedEdit,
  writeToRelease,
} from '#core/manifest/helm';
import { type Identity, identityOf } from '#core/manifest/kustomize';
import { cleanObject, type Substitution } from '#core/manifest/object';
import { type HelmRequest, localRenderer, type Renderer, type Rendering } from '#core/manifest/render';
import { MemoryTree } from '../../../support/memory-tree.ts';
import { shopChart } from './shop-chart.ts';

export const URL = 'https://git.example/shop.git';
export const FLUX: ReleaseRef = { kind: 'HelmRelease', namespace: 'shop', name: 'web' };
export const ARGO: ReleaseRef = { kind: 'Application', name: 'web' };

const SOURCE = {
  apiVersion: 'source.toolkit.fluxcd.io/v1',
  kind: 'GitRepository',
  metadata: { name: 'git', namespace: 'shop' },
  spec: { url: URL, ref: { branch: 'main' } },
};

export const helmRelease = (spec = '', chartSpec = '', name = 'web') => `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: ${name}
  namespace: shop
spec:
  chart:
    spec:
      chart: ./charts/shop
      sourceRef: {kind: GitRepository, name: git}
${chartSpec}${spec}`;

export const application = (helm = '', name = 'web') => `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ${name}
  namespace: argocd
spec:
  destination: {namespace: shop}
  source:
    repoURL: ${URL}
    path: charts/shop
${helm && `    helm:\n${helm}`}`;

/** A workload with only the fields that an edit is about. */
export const workload = (name: string, spec: object, kind = 'Deployment') => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name, namespace: 'shop' },
  spec,
});
export const container = (fields: object, name = 'web') =>
  workload(name, { template: { spec: { containers: [{ name: 'main', ...fields }] } } });
export const configMap = (data: object, name = 'web') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'shop' },
  data,
});
export const secret = (text: string) => ({
  ...configMap({ 'values.yaml': Buffer.from(text).toString('base64') }, 'private'),
  kind: 'Secret',
});
export const image = (tag: string, name = 'web') => container({ image: `registry.example/shop/web:${tag}` }, name);

const cleaned = (live: object) => cleanObject(live as JsonObject).document;

export function editOf(before: object, after: object) {
  const identity = identityOf(after as JsonObject) as Identity;
  return { id: { ...identity, resource: `${identity.kind.toLowerCase()}s` }, before, after } as RenderedEdit;
}

const renderings = new Map<string, Rendering>();

/** The real Helm, run once for the same chart and values unless the chart has a random part. */
function rememberingRenderer(): Renderer {
  const real = localRenderer();
  async function helm({ chart, values, ...options }: HelmRequest) {
    const files = [...chart.files].map(String);
    if (files.some((text) => text.includes('randAlpha'))) return real.helm({ ...options, chart, values });
    const results: Rendering[] = [];
    for (const one of values) {
      const key = digest([files, options, one]);
      const rendering = renderings.get(key) ?? (await real.helm({ ...options, chart, values: [one] }))[0];
      renderings.set(key, rendering);
      results.push(rendering);
    }
    return results;
  }
  return { ...real, helm };
}

interface Options {
  path?: string;
  ref?: ReleaseRef;
  /** The cluster's objects, as values or as YAML. */
  live?: (object | string)[];
  templates?: Record<string, string>;
  substitution?: Substitution;
  renderer?: Renderer;
}

/** A repository with the chart and some files, whose target is `apps`. */
export function repository(files: Record<string, string>, options: Options = {}) {
  const { path = 'apps', ref = FLUX, live = [], templates, substitution, renderer = rememberingRenderer() } = options;
  const tree = new MemoryTree({ ...shopChart(templates), ...files });
  const objects = [SOURCE, ...live.map((one) => (typeof one === 'string' ? parse(one) : one))];
  const get = async (resource: string, namespace: string, name: string) =>
    objects.find(
      ({ kind, metadata }) =>
        resource.startsWith(kind.toLowerCase().slice(0, -1)) &&
        metadata.namespace === namespace &&
        metadata.name === name,
    );
  const isOwn = ({ url }: { url: string }) => url === URL;
  const context = async (): Promise<ReleaseContext> => ({
    folder: await openFolder(tree, { path, mayRead: () => true }),
    cluster: { get: ({ resource, namespace, name }) => get(resource, namespace, name) },
    isOwnRepository: isOwn,
    charts: chartSources({
      network: { allowLoopback: false, allowPlainHttp: false },
      repository: { isOwn, tree, mayRead: () => true },
      cluster: {
        mayRead: () => true,
        connect: async () => ({
          get: (type, namespace, name) => get(type.resource, namespace, name),
          listPage: async () => ({ items: [] }) as never,
        }),
      },
    }),
    renderer,
    capabilities: async () => ({}),
    substitutionIn: () => substitution,
  });
  return {
    tree,
    context,
    holds: async () => holdsRelease(await context(), ref),
    /** The `spec` of a file's document. */
    spec: (file = 'apps/web.yaml') => parse(tree.text(file) ?? '').spec,
    /** Writes the change between two live states. */
    edit: async (before: object, after: object) =>
      writeToRelease(await context(), ref, editOf(cleaned(before), cleaned(after))),
  };
}
