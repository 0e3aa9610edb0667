import { expect, it } from 'vitest';
import { parseSpec } from '#core/records';
import { checkPolicy } from '../../functions/provision/tenancy/grants.ts';
import { releaseOf } from './releases.ts';

/** Checks a release of the namespace `shop` on a provider of `platform`. */
function check({ policy, spec, entry, catalogue = 'platform', provider = 'platform' }) {
  const reader = { spec: async (ref) => policy && { spec: parseSpec(ref, policy) } };
  const refs = [
    { kind: 'KubeProvider', namespace: provider, name: 'prod' },
    { kind: 'HelmApplication', namespace: catalogue, name: 'cache' },
  ];
  return checkPolicy(reader, ...refs, releaseOf(spec, entry));
}

const withSecret = { spec: { driver: 'Flux' }, entry: { fluxSecretName: 'pull' } };

it.each([
  [{ spec: { project: 'platform' } }, 'spec.projects'],
  [{ spec: { destination: { name: 'edge' } } }, 'spec.destinations'],
  [{ policy: { projects: '{namespace}' } }, 'spec.projects'],
  [{ policy: { namespaces: '{namespace}' }, entry: { namespace: 'kube-system' } }, 'spec.namespaces'],
  [{ policy: { driverNamespaces: '{namespace}' } }, 'spec.driverNamespaces'],
  [{ policy: { catalogueNamespaces: 'platform' }, catalogue: 'shop' }, 'spec.catalogueNamespaces'],
  [{ ...withSecret, catalogue: 'shop' }, 'may set fluxSecretName'],
])('refuses an outsider %j', async (given, message) => {
  await expect(check(given)).rejects.toMatchObject({
    reason: 'NamespaceNotAuthorized',
    message: expect.stringContaining(message),
  });
});

it.each([
  {},
  withSecret,
  { policy: { projects: '{namespace}.*' }, spec: { project: 'shop.web' } },
  { policy: { projects: [] }, spec: { project: 'any', destination: { name: 'edge' } }, provider: 'shop' },
])('allows %j', async (given) => {
  await expect(check(given)).resolves.toBeUndefined();
});
