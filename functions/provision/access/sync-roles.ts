import pLimit from 'p-limit';
import type { ClientRole, Keycloak, User } from './keycloak.ts';

const PARALLEL_CALLS = 4;

interface WantedMembers {
  readonly role: ClientRole;
  readonly usernames: ReadonlySet<string>;
}

/**
 * Gives each role exactly its wanted members, and returns the names that Keycloak does not know. Nothing is written
 * unless every list is complete. A call about one user that fails does not stop the others, and is thrown at the end.
 */
export async function syncRoles(keycloak: Keycloak, wanted: readonly WantedMembers[]): Promise<Set<string>> {
  const roles = await Promise.all(wanted.map(async (one) => ({ ...one, members: await keycloak.members(one.role) })));
  const known = new Map<string, User>(roles.flatMap(({ members }) => members.map((user) => [user.username, user])));
  const unknown = new Set<string>();

  const revocations = roles.flatMap(({ role, usernames, members }) =>
    members.filter((user) => !usernames.has(user.username)).map((user) => () => keycloak.setMember(role, user, false)),
  );
  const held = roles.map((one) => ({ ...one, holders: new Set(one.members.map((user) => user.username)) }));
  const grants = [...new Set(wanted.flatMap(({ usernames }) => [...usernames]))].map((name) => async () => {
    const missing = held.filter(({ usernames, holders }) => usernames.has(name) && !holders.has(name));
    const user = known.get(name) ?? (await keycloak.findUser(name));
    if (!user) unknown.add(name);
    else for (const { role } of missing) await keycloak.setMember(role, user, true);
  });

  // Revocations come first, in case time runs out.
  const limit = pLimit(PARALLEL_CALLS);
  const results = await Promise.allSettled([...revocations, ...grants].map((step) => limit(step)));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
  return unknown;
}
