import * as z from 'zod';
import type { Loaded } from '#core/records';
import type { Services } from '#core/runtime';
import { DRIVER_NAMESPACES, driverNamespaceId, itemKeys, type Slot, type StateTable } from '#core/state';
import type { Address } from '../release/identity.ts';

/** A driver's namespace on one cluster, in which an application was once installed. It outlasts their records. */
const driverNamespaceSchema = z.object({
  provider: z.string(),
  driver: z.enum(['ArgoCD', 'Flux']),
  driverNamespace: z.string(),
  /** By uid, when each object was first found to be an orphan. */
  orphanedAt: z.record(z.string(), z.number()),
  /** Since when it has had no provider, or no object of ours. */
  idleSince: z.number().optional(),
});
export type DriverNamespace = z.infer<typeof driverNamespaceSchema>;

export function driverNamespaceSlot(key: string): Slot<DriverNamespace> {
  return { ...itemKeys.driverNamespace(key), schema: driverNamespaceSchema };
}

export async function registerDriverNamespace(
  state: StateTable,
  provider: Loaded<'KubeProvider'>,
  { driver, driverNamespace }: Address,
): Promise<void> {
  const place = { provider: provider.key, driver, driverNamespace };
  await state.update(driverNamespaceSlot(driverNamespaceId(place)), (location) =>
    location ? undefined : { ...place, orphanedAt: {} },
  );
}

export async function ringDriverNamespaces({ state, bells }: Services): Promise<void> {
  for await (const { sk } of state.query(driverNamespaceSchema, { pk: DRIVER_NAMESPACES }))
    await bells.ring({ to: 'provision', key: sk });
}
