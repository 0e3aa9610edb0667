import { digest } from '#core/data';
import { type Loaded, shortName } from '#core/records';
import type { RecordServices } from '#core/remotes';
import { type ClusterProgress, journalKey, journalSlot, putOf } from '#core/state';
import type { Cycle } from './cycle.ts';

function logCycle({ telemetry }: RecordServices, source_cluster: string, cycle: Cycle, endedAt: number): void {
  const { id, startedAt, counts, shares: participants } = cycle;
  const incomplete = [...new Set(participants.flatMap(({ report }) => report.incomplete.map(({ name }) => name)))];
  telemetry.info('Inventory cycle ended', {
    source_cluster,
    cycle: id,
    durationMs: endedAt - startedAt,
    counts,
    incomplete,
    findings: participants.reduce((sum, { findings }) => sum + findings, 0),
    deferred: participants.reduce((sum, { deferred }) => sum + deferred, 0),
  });
  telemetry.measure('inventory_incomplete_types', incomplete.length, { source_cluster });
}

/** Journals each target's report behind its findings, and returns the new `served` entries for those targets. */
export async function endCycle(
  services: RecordServices,
  provider: Loaded<'KubeProvider'>,
  cycle: Cycle,
): Promise<ClusterProgress['served']> {
  const endedAt = services.now();
  const reports = cycle.shares.map((one) => ({ ...one, sk: journalKey(one.target.uid, endedAt + 1) }));
  await services.state.putMany(
    reports.map(({ target: { branch, target }, report, sk }) =>
      putOf(journalSlot(branch, sk), { type: 'cycle', target, cluster: provider.uid, report: { ...report, endedAt } }),
    ),
  );
  logCycle(services, shortName(provider), cycle, endedAt);
  return Object.fromEntries(
    reports.map(({ target: { uid, revision, demand, request, barrier }, owed, sk }) => {
      const distinct = new Map(owed.map((scope) => [digest(scope), scope]));
      return [uid, { revision, demand, request, barrier, report: sk, owed: [...distinct.values()] }];
    }),
  );
}
