import { holderOf, type Links, type ReconcileContext } from '#core/reconcile';
import type { Loaded } from '#core/records';

/** Joins the line for something that only one application can have, and names whoever else holds it. */
export async function rivalFor(
  context: ReconcileContext,
  group: string,
  application: Loaded<'Application'>,
): Promise<string | undefined> {
  await context.links.join(group);
  const holder = await holderOf(group, ({ key }) => key, context);
  if (!holder || holder === application.key) return undefined;
  // Which applications another namespace has is that namespace's business.
  return holder.startsWith(`${application.namespace}/`) ? holder : 'an application of another namespace';
}

/** Stays in groups that a run did not get to, or had no need to, join again. */
export async function keepHolds(links: Links, groups: readonly string[]): Promise<void> {
  for (const group of groups) await links.join(group);
}
