import * as z from 'zod';
import { attempt, type Issue, Problem, sameJson } from '#core/data';
import { holderOf, type ReconcileContext } from '#core/reconcile';
import { type Loaded, shortName } from '#core/records';
import { groupNames, hashToken, itemKeys, logGroupRoute, routeSlot, type Slot } from '#core/state';

type Provider = Loaded<'KubeProvider'>;

/** The route of the provider's audit webhook, if it has one. */
export function webhookRoute({ spec, namespace, name }: Provider): string | undefined {
  return spec.audit?.secretRef && (spec.audit.route ?? `${namespace}.${name}`);
}

/** A route belongs to the namespace that it is named after, else to the one that claimed it first. */
async function reserveRoute({ namespace }: Provider, route: string, context: ReconcileContext): Promise<void> {
  let holder = route.includes('.') ? route.split('.', 1)[0] : undefined;
  if (holder === undefined) {
    await context.links.join(groupNames.routeClaimants(route), { note: namespace });
    holder = await holderOf(groupNames.routeClaimants(route), ({ note }) => note, context);
  }
  if (holder === namespace) return;
  throw new Problem(
    'AuditRouteConflict',
    `The audit route ${route} belongs to another namespace; remove spec.audit.route, or use one that starts with "${namespace}."`,
  );
}

/** Makes the ingress take exactly these routes for the provider, each with the hashes of its valid tokens. */
export async function storeRoutes(
  provider: Provider,
  routes: ReadonlyMap<string, string[]>,
  { state }: ReconcileContext,
): Promise<void> {
  const opened: Slot<string[]> = { ...itemKeys.openedRoutes(provider.uid), schema: z.array(z.string()) };
  const before = (await state.get(opened)) ?? [];
  await state.deleteMany(before.filter((route) => !routes.has(route)).map((route) => routeSlot(route, provider.uid)));
  // The list is stored first. A route that a crash left unlisted would never be closed, and would leak later events.
  if (!sameJson(before, [...routes.keys()])) await state.put(opened, [...routes.keys()]);
  const names = {
    provider: provider.key,
    name: shortName(provider),
    cluster: provider.uid,
    userExtra: provider.spec.audit?.userExtra,
  };
  await Promise.all(
    [...routes].map(([route, tokenHashes]) => state.put(routeSlot(route, provider.uid), { ...names, tokenHashes })),
  );
}

/** Opens the provider's routes. Returns why its webhook route could not be opened, if it could not. */
export async function openRoutes(provider: Provider, context: ReconcileContext): Promise<Issue | undefined> {
  // Open even while the stack subscribes no log group, so that the first deliveries after a deployment find it.
  const routes = new Map<string, string[]>([[logGroupRoute(shortName(provider)), []]]);
  const route = webhookRoute(provider);
  const secretRef = provider.spec.audit?.secretRef;
  const { issue } = await attempt(async () => {
    if (!route || !secretRef) return;
    await reserveRoute(provider, route, context);
    const tokens = await context.secrets.readTokens(provider.namespace, secretRef.name);
    const hashes = tokens.map((token) => hashToken(route, token));
    routes.set(route, hashes);
  });
  await storeRoutes(provider, routes, context);
  return issue;
}
