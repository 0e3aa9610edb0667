import { type Issue, listSome, timestamp } from '#core/data';
import type { AdmittedAutomation, RunState } from '#core/images';
import { failed, progressing, type Readiness, ready, type Warnings } from '#core/reconcile';
import { unlessEmpty } from '#core/records';
import { pullRequestWarnings } from '#core/state';
import type { PolicyReading } from './read-policies.ts';

const MAX_NAMED = 20;

/** While a run is repeated with the same inputs, the last result stands, so that the status does not flap. */
export function readinessOf({ run }: RunState, basis: string, branchFailure: Issue | undefined): Readiness {
  const issue = branchFailure ?? (run?.basis === basis ? run.failure : undefined);
  if (issue) return failed(issue);
  return run?.basis === basis ? ready('The repository is up to date') : progressing('The markers are being updated');
}

/** The kind's own status fields. They outlast a failure and a suspension. */
export function automationStatus(
  { run, observed, lastPush, proposal }: RunState,
  checkedAt: number | undefined,
  reading: PolicyReading | undefined,
): Record<string, unknown> {
  const pull = proposal?.state.pullRequest;
  return {
    pullRequest: pull && { number: pull.number, url: pull.url, state: pull.state },
    observedPolicies: observed?.images,
    observedSourceRevision: observed?.revision,
    lastPushCommit: lastPush?.commit,
    lastPushTime: lastPush && timestamp(lastPush.at),
    lastAutomationRunTime: run && timestamp(Math.max(run.at, checkedAt ?? 0)),
    skippedPolicies: unlessEmpty(reading?.policies.skipped),
    unresolvedMarkers: unlessEmpty(observed?.unresolvedMarkers),
    skippedFiles: unlessEmpty(observed?.skippedFiles),
  };
}

export function automationWarnings(
  { observed, proposal }: RunState,
  template: string,
  reading: PolicyReading | undefined,
): Warnings {
  const { invalid = [], policies } = reading ?? {};
  const waiting = policies?.skipped.filter((name) => !invalid.includes(name)) ?? [];
  return [
    waiting.length > 0 && `These policies have no image yet, and are skipped: ${listSome(waiting, MAX_NAMED)}`,
    invalid.length > 0 &&
      `The image of these policies is no valid reference, so they are skipped: ${listSome(invalid, MAX_NAMED)}`,
    !!observed?.unresolvedMarkers.length && 'Some markers set nothing; see status.unresolvedMarkers',
    !!observed?.skippedFiles.length && 'Some files with markers cannot be updated; see status.skippedFiles',
    /\{\{[^}]{0,500}\.(?:Updated|ImageResult)\b/.test(template) &&
      'spec.git.commit.messageTemplate uses .Updated, which is deprecated; use .Changed',
    ...(proposal?.state.pullRequest?.state === 'open' ? pullRequestWarnings(proposal.state) : []),
  ];
}

/** Only the mirror's commits are proposed, so an update on a branch with a base stays there. */
export function baseWarning({ source, sourceBranch }: AdmittedAutomation): string | undefined {
  const { base } = source.branch.spec;
  if (base === undefined || base === sourceBranch) return undefined;
  return `Updates are made on ${sourceBranch}, and do not reach its base ${base}; set spec.git.push.branch and pullRequest`;
}
