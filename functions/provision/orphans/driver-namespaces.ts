import * as z from 'zod';
import type { Loaded } from '#core/records';
import type { Services } from '#core/runtime';
import { DRIVER_NAMESPACES, driverNamespaceId, itemKeys, type Slot, type StateTable } from '#core/state';
import type { Address } from '../release/identity.ts';

/** A driver's namespace on one cluster, in which an application was once installed. It outlasts their records. */
const siteSchema = z.object({
  provider: z.string(),
  driver: z.enum(['ArgoCD', 'Flux']),
  driverNamespace: z.string(),
  /** By uid, when each object was first found to be an orphan. */
  orphanedAt: z.record(z.string(), z.number()),
  /** Since when it has had no provider, or no object of ours. */
  idleSince: z.number().optional(),
});
export type Site = z.infer<typeof siteSchema>;

export function siteSlot(key: string): Slot<Site> {
  return { ...itemKeys.driverNamespace(key), schema: siteSchema };
}

export async function registerSite(
  state: StateTable,
  provider: Loaded<'KubeProvider'>,
  { driver, driverNamespace }: Address,
): Promise<void> {
  const place = { provider: provider.key, driver, driverNamespace };
  await state.update(siteSlot(driverNamespaceId(place)), (site) => (site ? undefined : { ...place, orphanedAt: {} }));
}

export async function ringSites({ state, bells }: Services): Promise<void> {
  for await (const { sk } of state.query(siteSchema, { pk: DRIVER_NAMESPACES }))
    await bells.ring({ to: 'provision', key: sk });
}
