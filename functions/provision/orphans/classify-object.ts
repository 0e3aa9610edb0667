import type { ObjectMetadata } from '#core/kube/metadata';
import { acceptSpec, recordStateSlot } from '#core/records';
import type { RecordServices } from '#core/remotes';
import { type Address, addressOf, claimedOwner, RECORD_ANNOTATION, wrongLabels } from '../release/identity.ts';
import type { DriverNamespace } from './driver-namespaces.ts';

type Classification =
  | { readonly is: 'in use' }
  | { readonly is: 'unclear'; readonly why: string }
  | { readonly is: 'orphan'; readonly address: Address };

/** Decides from an object's labels and the records as they are now. Its name alone decides nothing. */
export async function classifyObject(
  { records, state, settings }: RecordServices,
  { driver, driverNamespace }: DriverNamespace,
  metadata: ObjectMetadata,
): Promise<Classification> {
  const owner = claimedOwner(metadata);
  if (!owner) return { is: 'unclear', why: `its annotation ${RECORD_ANNOTATION} names no Application` };
  const wrong = wrongLabels(metadata, settings.installationId, owner);
  if (wrong.length > 0) return { is: 'unclear', why: `it lacks our ownership labels ${wrong.join(', ')}` };

  const [item, stored] = await Promise.all([records.get(owner), state.get(recordStateSlot(owner))]);
  if (stored && (stored.removed || !item)) return { is: 'unclear', why: 'the removal of its record is under way' };
  const orphan = { is: 'orphan', address: { owner, driver, driverNamespace, name: metadata.name } } as const;
  if (!item) return orphan;
  const { spec, problem } = acceptSpec(owner, item, stored?.accepted);
  if (!spec) return { is: 'unclear', why: 'its record exists but is invalid' };
  // The provider is not compared, since two of them can be the same cluster.
  const wanted = addressOf(owner, spec);
  if (wanted.name === metadata.name && wanted.driver === driver && wanted.driverNamespace === driverNamespace) {
    return { is: 'in use' };
  }
  return problem ? { is: 'unclear', why: 'its record exists but is invalid' } : orphan;
}
