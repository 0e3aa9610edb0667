import { attempt, digest, SECOND } from '#core/data';
import { failed, type ReconcileContext, type Reconciler, ready } from '#core/reconcile';
import type { Loaded } from '#core/records';
import { Keycloak, type KeycloakAccess } from './keycloak.ts';

/** Well within the minute that a token of the master realm lasts, and leaves a run time for the cluster. */
const SESSION_MS = 25 * SECOND;

export async function keycloakAccess(
  { namespace, spec }: Loaded<'KeycloakProvider'>,
  { secrets, remotes, deadline, now }: ReconcileContext,
): Promise<KeycloakAccess> {
  const secret = await secrets.read(namespace, spec.secretRef.name);
  const id = secrets.idOf(namespace, spec.secretRef.name);
  return {
    url: spec.url,
    realm: spec.realm,
    loginRealm: spec.loginRealm,
    clientId: secrets.keyOf(secret, id, 'clientId'),
    clientSecret: secrets.keyOf(secret, id, 'clientSecret'),
    ca: secret.ca,
    network: remotes.network,
    deadline: Math.min(deadline, now() + SESSION_MS),
  };
}

export const keycloakProviderReconciler: Reconciler<'KeycloakProvider'> = {
  async reconcile(provider, context) {
    const { value: access, issue: unreadable } = await attempt(() => keycloakAccess(provider, context));
    const issue = access
      ? (await attempt(() => Keycloak.session(access, (keycloak) => keycloak.check()))).issue
      : unreadable;
    return {
      facts: { credential: access && digest([provider.uid, access.clientId, access.clientSecret, access.ca]) },
      readiness: issue ? failed(issue) : ready('The realm can be read'),
    };
  },
};
