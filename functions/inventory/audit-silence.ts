import { SECOND } from '#core/data';
import { hasLogGroup, RecordReader, refOfKey, shortName } from '#core/records';
import type { RecordServices } from '#core/remotes';
import { groupNames, lastDeliverySlot, membersOf } from '#core/state';

/** Measures the longest time for which a provider with an audit route has had no delivery, and logs which it is. */
export async function measureAuditSilence({ state, records, settings, telemetry, now }: RecordServices): Promise<void> {
  const clusters = await membersOf(state, groupNames.allClusters);
  const deliveries = await state.getMany(clusters.map(({ note }) => lastDeliverySlot(note)));
  const heardAt = new Map(deliveries.map(({ pk, value }) => [pk, value]));
  const longestFirst = clusters
    .map(({ key, note, since }) => ({ key, since: heardAt.get(lastDeliverySlot(note).pk) ?? since }))
    .sort((a, b) => a.since - b.since);
  const reader = new RecordReader(records, state);
  for (const { key, since } of longestFirst) {
    const provider = await reader.load(refOfKey('KubeProvider', key));
    if (!provider || !(provider.spec.audit?.secretRef || hasLogGroup(provider, settings))) continue;
    const seconds = Math.round((now() - since) / SECOND);
    telemetry.info('Longest audit silence', { source_cluster: shortName(provider), seconds });
    return telemetry.measure('audit_silence', seconds);
  }
  telemetry.measure('audit_silence', 0);
}
