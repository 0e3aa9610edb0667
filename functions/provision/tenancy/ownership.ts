import { holderOf, type Links, type ReconcileContext } from '#core/reconcile';
import type { Application } from '../release/identity.ts';

// A Helm release or a Keycloak role has one owner, elected from the group of the applications that want it.

/** Joins the group. If another application is the owner, returns its name for a message. */
export async function otherOwner(
  context: ReconcileContext,
  group: string,
  application: Application,
): Promise<string | undefined> {
  await context.links.join(group);
  const holder = await holderOf(group, ({ key }) => key, context);
  if (!holder || holder === application.key) return undefined;
  // Which applications another namespace has is that namespace's business.
  return holder.startsWith(`${application.namespace}/`) ? holder : 'an application of another namespace';
}

/** Stays in groups that a run did not get to, or had no need to, join again. */
export async function stayInGroups(links: Links, groups: readonly string[]): Promise<void> {
  for (const group of groups) await links.join(group);
}
