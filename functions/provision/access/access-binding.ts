import { failed, progressing, type Reconciler, ready } from '#core/reconcile';
import { describeRef, follow, resolveRef } from '#core/records';
import { bindingHash, bindingsGroup } from './bindings.ts';

/** The application writes to Keycloak, for all its bindings at once. A binding rings it and reports its answer. */
export const accessBindingReconciler: Reconciler<'AccessBinding'> = {
  async reconcile(binding, { links, reader }) {
    const { applicationRef, user, role } = binding.spec;
    const stamp = bindingHash(binding.name, binding.spec, binding.requests);
    await links.join(bindingsGroup(resolveRef(binding, 'Application', applicationRef)), { note: stamp });
    const application = await follow(reader, binding, 'Application', applicationRef);
    const name = describeRef(application);
    if (!application.spec.access) {
      const message = `${name} has no spec.access; add it`;
      return { facts: {}, readiness: failed({ reason: 'AccessNotConfigured', message }) };
    }
    const { issue, bindings = {} } = application.facts?.access ?? {};
    if (issue) {
      // The application retries, and rings this record when its answer changes.
      const message = `${name}: ${issue.message}`;
      return { facts: {}, readiness: { state: 'progressing', reason: issue.reason, message } };
    }
    const known = bindings[stamp];
    if (known === undefined) return { facts: {}, readiness: progressing(`Waiting for ${name}`), requestPending: true };
    const message = `Keycloak has no user ${JSON.stringify(user)}; correct spec.user, or wait until the user exists`;
    return {
      facts: {},
      readiness: known ? ready(`The user has the roles of ${role}`) : failed({ reason: 'UserNotFound', message }),
    };
  },
};
