import { listSome, timestamp } from '#core/data';
import type { Warnings } from '#core/reconcile';
import { type ConditionState, condition, unlessEmpty } from '#core/records';
import type { ProposalReport } from '#core/state';

// What a target's status says of its proposals. Their failures leave it ready, since history goes on.

export function proposalConditions(report: ProposalReport | undefined): ConditionState[] {
  return report ? [condition('Proposing', report.failure, 'Live edits are proposed to the base')] : [];
}

export function proposalStatus(report: ProposalReport | undefined): Record<string, unknown> {
  return {
    proposals: unlessEmpty((report?.open ?? []).map(({ since, ...rest }) => ({ ...rest, since: timestamp(since) }))),
    rejected: report?.rejectedCount ? { count: report.rejectedCount, objects: report.rejected } : undefined,
  };
}

export function proposalWarnings(report: ProposalReport | undefined): Warnings {
  if (!report) return [];
  const { rejected, rejectedCount, warnings, failure } = report;
  const objects = listSome(
    rejected.map(({ object }) => object),
    3,
  );
  return [
    ...warnings,
    failure && `Proposals wait, and history goes on: ${failure.message}`,
    rejectedCount > 0 &&
      `Rejected drift: the cluster keeps changes to ${objects} whose pull request was closed; undo them there, or edit again to propose them anew`,
  ];
}
