import { join } from 'node:path';
import { expect } from 'vitest';
import type { TestApiServer } from './api-server.ts';
import { untilServed } from './kube-objects.ts';

const GROUP = 'image.toolkit.fluxcd.io';

/** A small schema that serves one version and keeps any field. */
export function imagePolicyCrd(version = 'v1') {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `imagepolicies.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind: 'ImagePolicy', plural: 'imagepolicies' },
      versions: [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

/** Installs Flux's own schema if `BACKFLOW_TEST_CRDS` names a folder that has it, unless `crd` is given. */
export async function installImagePolicies(api: TestApiServer, crd?: ReturnType<typeof imagePolicyCrd>) {
  const folder = process.env.BACKFLOW_TEST_CRDS;
  const file = folder && !crd ? join(folder, 'flux-imagepolicy.yaml') : '-';
  await api.kubectl('admin', ['apply', '-f', file], { stdin: JSON.stringify(crd ?? imagePolicyCrd()) });
  await untilServed(api, GROUP, crd?.spec.versions[0].name ?? 'v1', 'imagepolicies');
}

/** Plays Flux's reflector: creates the policy if it is missing, and sets its status. Gives the last reply. */
export async function setPolicy(
  api: TestApiServer,
  { namespace, name, labels, version = 'v1' }: { namespace: string; name: string; labels?: object; version?: string },
  status: object,
) {
  const path = `/apis/${GROUP}/${version}/namespaces/${namespace}/imagepolicies`;
  const spec = { imageRepositoryRef: { name }, policy: { semver: { range: '*' } } };
  const policy = { apiVersion: `${GROUP}/${version}`, kind: 'ImagePolicy', metadata: { name, labels }, spec };
  const created = await api.request('admin', 'POST', path, policy);
  expect([201, 409], created.text).toContain(created.status);
  const reply = await api.request('admin', 'PATCH', `${path}/${name}/status`, { status });
  expect(reply.status, reply.text).toBe(200);
  return reply;
}
