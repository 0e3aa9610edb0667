import { type Reconcilers, ready } from '#core/reconcile';
import { accessBindingReconciler } from './access/access-binding.ts';
import { keycloakProviderReconciler } from './access/keycloak-provider.ts';
import { applicationReconciler } from './application/application.ts';

export const RECONCILERS: Reconcilers = {
  HelmApplication: {
    reconcile: async ({ spec }) => ({ facts: {}, readiness: ready(`Versions listed: ${spec.versions.length}`) }),
  },
  ApplicationPolicy: {
    reconcile: async ({ name }) => ({ facts: {}, readiness: ready(`It bounds outsiders on the KubeProvider ${name}`) }),
  },
  KeycloakProvider: keycloakProviderReconciler,
  AccessBinding: accessBindingReconciler,
  Application: applicationReconciler,
};
