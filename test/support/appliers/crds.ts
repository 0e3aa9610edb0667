import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import type { TestApiServer } from '../api-server.ts';
import { untilServed } from '../kube-objects.ts';

const open = (properties = {}, required?: string[]) => ({
  type: 'object',
  properties,
  required,
  'x-kubernetes-preserve-unknown-fields': true,
});
const byDefault = (value: string) => ({ type: 'string', default: value });
const flag = { type: 'boolean' };
const automated = { type: 'object', properties: { enabled: flag, prune: flag, selfHeal: flag, allowEmpty: flag } };

/** `file` is the published schema's name in the folder that `BACKFLOW_TEST_CRDS` names. */
const TYPES = {
  Kustomization: {
    api: 'kustomize.toolkit.fluxcd.io/v1',
    plural: 'kustomizations',
    file: 'flux-kustomization.yaml',
    spec: open({ suspend: flag, prune: flag, interval: { type: 'string' }, sourceRef: open() }, [
      'prune',
      'interval',
      'sourceRef',
    ]),
  },
  GitRepository: {
    api: 'source.toolkit.fluxcd.io/v1',
    plural: 'gitrepositories',
    file: 'flux-gitrepository.yaml',
    spec: open({ suspend: flag, url: { type: 'string' } }, ['url']),
  },
  Application: {
    api: 'argoproj.io/v1alpha1',
    plural: 'applications',
    file: 'argocd-application.yaml',
    spec: open({ syncPolicy: open({ automated }), destination: open() }, ['destination']),
  },
  AppProject: { api: 'argoproj.io/v1alpha1', plural: 'appprojects', file: undefined, spec: open() },
  // These two keep a default each, since a server's defaults must not look like drift.
  HelmRelease: {
    api: 'helm.toolkit.fluxcd.io/v2',
    plural: 'helmreleases',
    file: 'flux-helmrelease.yaml',
    spec: open({ chart: open({ spec: open({ reconcileStrategy: byDefault('ChartVersion') }) }) }),
  },
  HelmRepository: {
    api: 'source.toolkit.fluxcd.io/v1',
    plural: 'helmrepositories',
    file: 'flux-helmrepository.yaml',
    spec: open({ provider: byDefault('generic') }),
  },
  ApplicationSet: { api: 'argoproj.io/v1alpha1', plural: 'applicationsets', file: undefined, spec: open() },
};
export type ApplierKind = keyof typeof TYPES;

export const apiVersionOf = (kind: ApplierKind) => TYPES[kind].api;

/** A type's collection in all namespaces or in one, or one of its objects. */
export function pathOf(kind: ApplierKind, namespace?: string, name?: string) {
  const { api, plural } = TYPES[kind];
  return ['/apis', api, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join('/');
}

function definitionOf(kind: ApplierKind) {
  const { api, plural, file, spec } = TYPES[kind];
  const published = process.env.BACKFLOW_TEST_CRDS;
  if (published && file) return parse(readFileSync(join(published, file), 'utf8'));
  const [group, name] = api.split('/');
  // An Application has no status subresource.
  const subresources = kind === 'Application' ? {} : { status: {} };
  const versions = [{ name, served: true, storage: true, subresources, schema: { openAPIV3Schema: open({ spec }) } }];
  return {
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

/** `folder` has the real controllers' definitions. Without it, `BACKFLOW_TEST_CRDS` or small ones are used. */
export async function installApplierTypes(api: TestApiServer, folder?: string) {
  const kinds = Object.keys(TYPES) as ApplierKind[];
  const definitions = folder
    ? readdirSync(folder).map((file) => parse(readFileSync(join(folder, file), 'utf8')))
    : kinds.map(definitionOf);
  for (const definition of definitions) {
    const path = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    const reply = await api.request('admin', 'POST', path, definition);
    expect(reply.status, reply.text).toBe(201);
  }
  for (const { spec } of definitions)
    await untilServed(api, spec.group, spec.versions.find(({ storage }) => storage).name, spec.names.plural);
}
