import { type Issue, matchesGlob, Problem } from '#core/data';
import {
  admit,
  checkValidated,
  describeRef,
  follow,
  type Loaded,
  mayCrossNamespaces,
  notAuthorized,
  parseSpec,
  type RecordReader,
  type RecordRef,
  type Reference,
  type SpecOf,
  useKubeProvider,
} from '#core/records';
import type { Settings } from '#core/runtime';
import type { Application } from '../release/identity.ts';
import type { Release } from '../release/release.ts';

// What an application may reach. A refusal is a thrown `Problem`.

function matches(patterns: readonly string[], name: string, namespace: string): boolean {
  return patterns.some((pattern) => matchesGlob(pattern.replaceAll('{namespace}', namespace), name));
}

/** An edit that cannot be read may have been meant to withdraw a grant, so other namespaces wait until it is fixed. */
function checkGrantsReadable(shared: RecordRef & { readonly problem?: Issue }, namespace: string): void {
  if (!shared.problem || namespace === shared.namespace) return;
  throw new Problem(`${shared.kind}NotReady`, `${describeRef(shared)} has an invalid spec, which its owner must mend`);
}

export async function useCatalogue(reader: RecordReader, application: Application): Promise<Loaded<'HelmApplication'>> {
  const catalogue = await follow(reader, application, 'HelmApplication', application.spec.helmApplicationRef);
  await admit(reader, catalogue, application.namespace);
  checkGrantsReadable(catalogue, application.namespace);
  return catalogue;
}

/** The provider of the cluster that runs the application's driver. */
export async function useDriverCluster(
  reader: RecordReader,
  application: Application,
): Promise<Loaded<'KubeProvider'>> {
  const provider = await useKubeProvider(reader, application, application.spec.kubeProviderRef);
  if (!mayCrossNamespaces(provider, application, 'appliers')) {
    throw notAuthorized(
      `${describeRef(provider)} does not let other namespaces install applications; its owner can set spec.allowCrossNamespace.appliers`,
    );
  }
  checkValidated(provider, application);
  return provider;
}

/** Checks a release against the `ApplicationPolicy` of its provider. */
export async function checkPolicy(
  reader: RecordReader,
  provider: RecordRef,
  catalogue: RecordRef,
  release: Release,
): Promise<void> {
  const { namespace } = release.owner;
  if (namespace === provider.namespace) return;
  // Flux would send that Secret to whichever repository the catalogue names.
  if (release.driver === 'Flux' && release.fluxSecretName && catalogue.namespace !== provider.namespace) {
    throw notAuthorized(
      `Only a HelmApplication in ${provider.namespace} may set fluxSecretName for ${describeRef(provider)}`,
    );
  }
  const ref = { kind: 'ApplicationPolicy', namespace: provider.namespace, name: provider.name } as const;
  const stored = await reader.spec(ref);
  checkGrantsReadable({ ...ref, problem: stored?.problem }, namespace);
  const policy = stored?.spec ?? parseSpec(ref, {});
  const wanted: [keyof SpecOf<'ApplicationPolicy'>, string | undefined][] = [
    ['catalogueNamespaces', catalogue.namespace],
    ['driverNamespaces', release.driverNamespace],
    ['namespaces', release.namespace],
    ['projects', release.driver === 'ArgoCD' ? release.project : undefined],
    ['destinations', release.destination],
  ];
  for (const [field, name] of wanted) {
    if (name === undefined || matches(policy[field], name, namespace)) continue;
    throw notAuthorized(
      `The namespace ${namespace} may not use ${JSON.stringify(name)}; the provider's owner can add it to spec.${field} of ${describeRef(ref)}`,
    );
  }
}

export function checkHookAllowed({ applicationHooks }: Settings, name: string, namespace: string): void {
  if (Object.hasOwn(applicationHooks, name) && matches(applicationHooks[name] ?? [], namespace, namespace)) return;
  throw new Problem(
    'HookNotAllowed',
    `The namespace ${namespace} may not call the function ${name}; add it to the stack's applicationHooks`,
  );
}

/** The provider through which a record may manage the roles of a client. */
export async function useKeycloakClient(
  reader: RecordReader,
  from: RecordRef,
  reference: Reference,
  client: string,
): Promise<Loaded<'KeycloakProvider'>> {
  const provider = await follow(reader, from, 'KeycloakProvider', reference);
  await admit(reader, provider, from.namespace);
  checkGrantsReadable(provider, from.namespace);
  if (from.namespace === provider.namespace || matches(provider.spec.allowedClients, client, from.namespace)) {
    return provider;
  }
  throw notAuthorized(
    `The namespace ${from.namespace} may not manage the client ${JSON.stringify(client)}; the owner of ${describeRef(provider)} can add it to spec.allowedClients`,
  );
}
