import { sameJson } from '#core/data';
import type { CommitBuilder, Signer } from '#core/git';
import type { RecordServices } from '#core/remotes';
import { commitResultSlot, putOf, type TargetProgress, targetProgressSlot } from '#core/state';
import type { Effects } from '../publish/effects.ts';
import { type LaneContext, openLane } from './lane/lane-context.ts';
import { journalWaits } from './lane/waits.ts';
import { nextProgress } from './next-progress.ts';
import { type Planned, planLane } from './plan/plan-lane.ts';
import type { LaneWork } from './read/lane-work.ts';
import { type Resolved, resolveChanges } from './resolve/resolve-changes.ts';
import { isReviewDue, type Reviewed, reviewCycle } from './review/review-cycle.ts';
import { groupSteps } from './steps/commit-window.ts';
import { LaneOutput, type MadeCommit } from './write/lane-output.ts';
import { nothingWritten, writeSteps } from './write/write-steps.ts';

// One lane's part of a round. Values flow one way: read, resolve, plan, write, review.

/** A lane whose changes have been decided. It does not depend on the branch's tip. */
export interface DecidedLane {
  readonly lane: LaneContext;
  readonly work: LaneWork;
  readonly resolved: Resolved;
  readonly planned: Planned;
}

export interface LaneResult {
  readonly lane: LaneContext;
  readonly commits: readonly MadeCommit[];
  /** What has to be stored once the commits have landed. */
  readonly effects: Effects;
  readonly progress: TargetProgress;
  readonly reviewed?: Reviewed;
  /** Keys of the `CommitRequest` records that were answered. */
  readonly requests: readonly string[];
  readonly wakeAt?: number;
}

export async function decideLane(services: RecordServices, work: LaneWork): Promise<DecidedLane> {
  const lane = await openLane(services, work.policy, work.urgent);
  const resolved = await resolveChanges(lane, work);
  return { lane, work, resolved, planned: await planLane(lane, resolved.ledger, resolved.changes) };
}

/** Makes a lane's commits on `builder`. */
export async function writeLane(
  { lane, work, resolved, planned }: DecidedLane,
  builder: CommitBuilder,
  signer: Signer | undefined,
  externalPushId: string | undefined,
): Promise<LaneResult> {
  const { policy, services } = lane;
  const output = new LaneOutput(lane, builder, signer);
  const groups = groupSteps(planned.steps, policy.destination.provider.spec.push.commitWindow);
  const message = work.requests.flatMap((request) => request.message || []).join('\n\n');
  const edited = await writeSteps(lane, output, nothingWritten(resolved.ledger), groups, message);

  const undecided = resolved.waits.concat(planned.waits);
  const outOfTime = undecided.some(({ read }) => read === 'postponed');
  // A cycle's report stays in the journal until all that it found has been read.
  const cycles = outOfTime ? [] : work.cycles;
  const cycle = cycles.at(-1)?.report;
  const { written, reviewed } = cycle
    ? await reviewCycle(lane, output, edited, cycle, externalPushId)
    : { written: edited };

  const waits = undecided.concat(written.waits);
  const { puts, ledger, wakeAt } = journalWaits(policy.lane, written.ledger, waits);
  const waiting = puts.length > 0 || (work.nextKey !== undefined && !resolved.recalledKeys.includes(work.nextKey));
  const now = services.now();
  const reviewDue = isReviewDue(lane, edited.ledger);
  const progress = nextProgress(lane, { ...written, ledger, waits, cycle, reviewed, reviewDue, waiting }, now);
  const progressPuts = sameJson(progress, lane.progress) ? [] : [putOf(targetProgressSlot(policy.ledger), progress)];
  const commit = edited.commits.findLast(
    ({ auditIds, evidence }) => auditIds.length > 0 && evidence !== 'late',
  )?.commit;
  const answers = work.requests.map(({ uid }) => putOf(commitResultSlot(uid), { commit, waiting }));
  return {
    lane,
    commits: written.commits,
    effects: {
      store: [...answers, ...puts, ...ledger.puts(now), ...(await output.summaryPuts())],
      trim: [...work.remainders, ...progressPuts],
      remove: [...new Set([...work.takenKeys, ...resolved.recalledKeys, ...cycles.map(({ sk }) => sk)])],
    },
    progress,
    reviewed,
    requests: work.requests.map(({ record }) => record),
    wakeAt,
  };
}
