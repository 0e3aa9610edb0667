import type { RecordServices } from '#core/remotes';
import { type JournaledChange, journalChanges, laneOf } from '#core/state';
import type { Participant } from './cycle.ts';

export type Finding = Omit<JournaledChange, 'receivedAt'>;

/** A finding is due only after the grace period, so that an audit event with the change's author can arrive first. */
export async function journalFindings(
  { services, clusterUid, grace }: { services: RecordServices; clusterUid: string; grace: number },
  participant: Participant,
  findings: readonly Finding[],
): Promise<void> {
  const receivedAt = services.now();
  const waits = ({ snapshot }: Finding): boolean => grace > 0 && !snapshot && !participant.report.urgent;
  const items = findings.map((finding) => ({ ...finding, receivedAt }));
  const ready = items.filter((item) => !waits(item));
  const deferred = items.filter(waits);
  const lane = laneOf(participant.target, clusterUid);
  await services.state.putMany([
    ...journalChanges(lane, ready, receivedAt),
    ...journalChanges(lane, deferred, receivedAt + grace),
  ]);
  participant.findings += items.length;
  participant.deferred += deferred.length;
}
