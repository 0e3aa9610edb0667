import * as z from 'zod';
import { attempt, backoff, digest, issueOf, Problem, sameJson } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { type FactsOf, type Loaded, resolveRef, type SpecOf } from '#core/records';
import { groupNames, itemKeys, type Slot } from '#core/state';
import type { Application } from '../release/identity.ts';
import { useKeycloakClient } from '../tenancy/grants.ts';
import { otherOwner, stayInGroups } from '../tenancy/ownership.ts';
import { isOutOfReach, redactFor } from '../tenancy/problems.ts';
import { type Binding, listBindings } from './bindings.ts';
import { Keycloak } from './keycloak.ts';
import { keycloakAccess } from './keycloak-provider.ts';
import { syncRoles } from './sync-roles.ts';

type Access = NonNullable<SpecOf<'Application'>['access']>;
type AccessFacts = NonNullable<FactsOf<'Application'>['access']>;

const managedRoleSchema = z.object({
  provider: z.object({ namespace: z.string(), name: z.string() }),
  client: z.string(),
  role: z.string(),
});
type ManagedRole = z.infer<typeof managedRoleSchema>;

/** The roles in which an application may have put users. It is stored before the first write. */
function managedSlot(application: Application): Slot<ManagedRole[]> {
  return { ...itemKeys.managedRoles(application.key), schema: z.array(managedRoleSchema) };
}

function rolesOf(
  application: Application,
  { keycloakProviderRef, client, adminRole, userRole }: Access,
): ManagedRole[] {
  const { namespace = application.namespace, name } = keycloakProviderRef;
  return [adminRole, userRole].map((role) => ({ provider: { namespace, name }, client, role }));
}

/** Empties the roles that the application managed, except `keep`. Throws a `Problem` if that must be retried. */
export async function revokeAccess(
  application: Application,
  context: ReconcileContext,
  keep: readonly ManagedRole[] = [],
): Promise<void> {
  const { state, reader, telemetry } = context;
  const slot = managedSlot(application);
  const managed = (await state.get(slot)) ?? [];
  const kept = managed.filter((one) => keep.some((other) => sameJson(other, one)));
  if (kept.length === managed.length) return;
  for (const { provider: reference, client, role } of managed.filter((one) => !kept.includes(one))) {
    const { issue } = await attempt(async () => {
      const provider = await useKeycloakClient(reader, application, reference, client);
      await Keycloak.session(await keycloakAccess(provider, context), async (keycloak) =>
        syncRoles(keycloak, [{ role: await keycloak.findRole(client, role), usernames: new Set() }]),
      );
    });
    if (issue && !isOutOfReach(issue)) {
      const { reason, message } = redactFor(application, { kind: 'KeycloakProvider', ...reference }, issue);
      throw new Problem(reason, message);
    }
    if (issue)
      telemetry.warn('Left the members of a role as they are', { record: application.key, role, why: issue.message });
  }
  await (kept.length > 0 ? state.put(slot, kept) : state.delete(slot));
}

/** Forgets the roles of a provider that is gone or no longer grants them. `true` if the application is left with none. */
async function giveUpLostRoles(application: Application, { state, reader }: ReconcileContext): Promise<boolean> {
  const slot = managedSlot(application);
  const [role] = (await state.get(slot)) ?? [];
  if (!role) return true;
  const { issue } = await attempt(() => useKeycloakClient(reader, application, role.provider, role.client));
  if (!issue || !isOutOfReach(issue)) return false;
  await state.delete(slot);
  return true;
}

/** Makes the two roles match the bindings, and returns the users that Keycloak does not know. Updates `holds`. */
async function applyBindings(
  application: Application,
  { access, provider, bindings }: { access: Access; provider: Loaded<'KeycloakProvider'>; bindings: Binding[] },
  holds: Set<string>,
  context: ReconcileContext,
): Promise<Set<string>> {
  const { state } = context;
  return Keycloak.session(await keycloakAccess(provider, context), async (keycloak) => {
    const admin = await keycloak.findRole(access.client, access.adminRole);
    const user = await keycloak.findRole(access.client, access.userRole);
    // Two owners would revoke each other's users. Ownership is taken after logging in, so a stranger cannot take it.
    const groups = [admin, user].map(({ id }) =>
      groupNames.provision('role', digest([new URL(provider.spec.url).host, id])),
    );
    for (const group of groups) {
      const owner = await otherOwner(context, group, application);
      if (owner) throw new Problem('AccessConflict', `One of these roles is managed by ${owner}; use roles of its own`);
    }
    // Only now are the new roles known to be usable, so a typo in `access` takes nothing away.
    const roles = rolesOf(application, access);
    await revokeAccess(application, context, roles);
    holds.clear();
    for (const group of groups) holds.add(group);
    await state.update(managedSlot(application), (stored) => (sameJson(stored, roles) ? undefined : roles));

    const owners = bindings.filter(({ role }) => role === 'owner');
    return syncRoles(keycloak, [
      { role: admin, usernames: new Set(owners.map((binding) => binding.user)) },
      { role: user, usernames: new Set(bindings.map((binding) => binding.user)) },
    ]);
  });
}

/** Makes an application's two roles follow its bindings, if something changed or the interval has passed. */
export async function syncAccess(
  application: Application,
  context: ReconcileContext,
): Promise<AccessFacts | undefined> {
  const { reader, links, now } = context;
  const { access } = application.spec;
  const before = application.facts?.access;
  const holds = new Set(before?.holds);
  try {
    if (!access) {
      await revokeAccess(application, context);
      return undefined;
    }
    const provider = await useKeycloakClient(reader, application, access.keycloakProviderRef, access.client);
    const bindings = await listBindings(application, context);
    const input = digest([access, provider.spec, provider.facts, bindings]);
    if (before?.input === input && now() < before.dueAt && !context.requested) {
      await stayInGroups(links, before.holds);
      return before;
    }
    const unknown = await applyBindings(application, { access, provider, bindings }, holds, context);
    const answers = Object.fromEntries(bindings.map(({ stamp, user }) => [stamp, !unknown.has(user)]));
    return { input, dueAt: now() + provider.spec.interval, bindings: answers, holds: [...holds] };
  } catch (error) {
    const provider = access && resolveRef(application, 'KeycloakProvider', access.keycloakProviderRef);
    const issue = redactFor(application, provider ?? application, issueOf(error));
    // An application that lost its grant must not block the roles' next owner, or empty them when it is deleted.
    if (await giveUpLostRoles(application, context)) holds.clear();
    await stayInGroups(links, [...holds]);
    // Access has its own backoff, because the loop's follows `Ready`, which may be about the cluster.
    const failures = (before?.failures ?? 0) + 1;
    return { input: '', dueAt: now() + backoff(failures), failures, issue, bindings: {}, holds: [...holds] };
  }
}
