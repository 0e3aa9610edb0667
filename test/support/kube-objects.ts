import { expect, vi } from 'vitest';
import type { Json } from '#core/data';
import type { TestApiServer } from './api-server.ts';

export function configMap(name: string, data = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data };
}

export function podSpec() {
  return { containers: [{ name: 'app', image: 'nginx:1.27' }] };
}

export function deployment(name: string) {
  const labels = { app: name };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec() } };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

/** Maps inside one another, `depth` of them. */
export function nested(depth: number) {
  let value: Json = 'leaf';
  for (let level = 0; level < depth; level++) value = { a: value };
  return value;
}

/** Waits until a new CRD's type can be listed, and is in discovery, which follows a moment later. */
export function untilServed(server: TestApiServer, group: string, version: string, plural: string) {
  const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
  async function isServed() {
    const { items } = JSON.parse((await server.request('admin', 'GET', '/apis', undefined, { accept })).text);
    const found = items
      .find(({ metadata }) => metadata.name === group)
      ?.versions.find((one) => one.version === version);
    if (!found?.resources?.some(({ resource }) => resource === plural)) return false;
    return (await server.request('admin', 'GET', `/apis/${group}/${version}/${plural}`)).status === 200;
  }
  return vi.waitUntil(isServed, { timeout: 60_000 });
}

/** Defines a schemaless type, waits until it is served, and returns its CRD's path. */
export async function defineType(
  server: TestApiServer,
  kind: string,
  versions = ['v1'],
  { group = 'example.com', scope = 'Namespaced' } = {},
) {
  const path = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
  const plural = `${kind.toLowerCase()}s`;
  const name = `${plural}.${group}`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const spec = {
    group,
    scope,
    names: { kind, plural },
    versions: versions.map((version, index) => ({ name: version, served: true, storage: index === 0, schema })),
  };
  const created = await server.request('admin', 'POST', path, { metadata: { name }, spec });
  expect(created.status, created.text).toBe(201);
  await untilServed(server, group, versions[0], plural);
  return `${path}/${name}`;
}

/** A kubeconfig of one context with these fields. Its default server does not resolve. */
export function kubeconfigWith(cluster: object, user: object) {
  return JSON.stringify({
    clusters: [{ name: 'c', cluster: { server: 'https://cluster.invalid', ...cluster } }],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
  });
}
