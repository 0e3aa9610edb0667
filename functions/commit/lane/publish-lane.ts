import { digest, earliest, HOUR, issueOf, listSome, objectKey } from '#core/data';
import type { CommitBuilder, Signer } from '#core/git';
import { shortName } from '#core/records';
import {
  type CycleReport,
  commitResultSlot,
  leftUnread,
  nextFailure,
  putOf,
  type TargetProgress,
  targetProgressSlot,
} from '#core/state';
import type { Effects } from '../branch/effects.ts';
import type { LaneWork } from '../branch/read-journal.ts';
import { groupSteps } from '../plan/commit-window.ts';
import type { Step } from '../plan/step.ts';
import { type Reviewed, reviewCycle } from '../review/review-cycle.ts';
import type { LaneRound } from './lane-round.ts';
import { failsBranch, LaneWriter, type Made } from './lane-writer.ts';

const MAX_SET_ASIDE_LISTED = 50;

/** A lane whose changes have been decided and not yet written. */
export interface PlannedLane {
  readonly work: LaneWork;
  readonly round: LaneRound;
  readonly steps: readonly (readonly Step[])[];
  /** Journal keys of the waiting entries that were brought back. */
  readonly taken: readonly string[];
}

export interface LaneResult {
  readonly round: LaneRound;
  /** Keys of the `CommitRequest` records that were answered. */
  readonly requests: readonly string[];
  readonly effects: Effects;
  readonly made: readonly Made[];
  readonly mirror: TargetProgress;
  readonly reviewed?: Reviewed;
  readonly wakeAt?: number;
}

function reviewIsDue({ mirror, ledger }: LaneRound): boolean {
  const moved = ledger
    .changes()
    .some(
      ({ before, after }) =>
        before?.missedSince !== after.missedSince || after.live?.tracked || after.document?.fingerprint === '',
    );
  return mirror.reviewDue === true || moved;
}

function setAsideOf({ mirror, ledger }: LaneRound): TargetProgress['setAside'] {
  const reasons = new Map(Object.entries(mirror.setAside));
  for (const { after } of ledger.changes()) {
    if (after.refused === undefined) reasons.delete(objectKey(after.object));
    else reasons.set(objectKey(after.object), after.refused);
  }
  return Object.fromEntries([...reasons].slice(0, MAX_SET_ASIDE_LISTED));
}

function withheldOf({ withheld }: TargetProgress, writer: LaneWriter): TargetProgress['withheld'] {
  const known = Object.entries(withheld ?? {}).filter(([object]) => !writer.withheld.has(object));
  const added = [...writer.withheld].flatMap(([object, fields]) =>
    fields.length > 0 ? [[object, listSome(fields, 5)] as const] : [],
  );
  return known.length + added.length > 0
    ? Object.fromEntries([...known, ...added].slice(-MAX_SET_ASIDE_LISTED))
    : undefined;
}

function afterCycle(
  mirror: TargetProgress,
  cycle: CycleReport,
  reviewed: Reviewed | undefined,
  now: number,
): TargetProgress {
  const { id, startedAt, endedAt, objects, incomplete } = cycle;
  const logRetention = reviewed?.review.retained && now > (mirror.retentionLoggedAt ?? 0) + HOUR;
  return {
    ...mirror,
    cycle,
    lastCompleteCycle: incomplete.length === 0 ? { id, startedAt, endedAt, objects } : mirror.lastCompleteCycle,
    review: reviewed?.review ?? mirror.review,
    reviewDue: reviewed?.again ?? true,
    retentionLoggedAt: logRetention ? now : mirror.retentionLoggedAt,
  };
}

/** The revision whose snapshot is in Git: the newest cycle's, unless it listed nothing or its reads are still owed. */
function snapshotOf(mirror: TargetProgress, waiting: boolean): string | undefined {
  const { cycle, snapshot } = mirror;
  const listed = cycle && (cycle.complete.length > 0 || cycle.incomplete.length === 0);
  return listed && !(waiting && leftUnread(mirror)) ? cycle.revision : snapshot;
}

/** Makes a lane's commits, and gives what has to be stored once they have landed. */
export async function writeLane(
  { work, round, steps, taken }: PlannedLane,
  draft: CommitBuilder,
  signer: Signer | undefined,
  foreignMark: string | undefined,
): Promise<LaneResult> {
  const { policy, room, ledger, cluster, services } = round;
  const writer = new LaneWriter(round, draft, signer);
  const message = work.requests.flatMap((request) => request.message || []).join('\n\n');
  await writer.write(groupSteps(steps, policy.destination.provider.spec.push.commitWindow), message);
  const commit = writer.made.findLast(({ auditIds, evidence }) => auditIds.length > 0 && evidence !== 'late')?.commit;

  // A cycle's report stays in the journal until all that it found has been read.
  const cycle = room.outOfTime ? undefined : work.cycles.at(-1)?.report;
  const due = reviewIsDue(round);
  const reviewed = await (cycle && reviewCycle(round, writer, cycle, foreignMark, due))?.catch((error: unknown) => {
    // The remote's failure is the whole round's. A folder that cannot be read must stop no other target.
    if (failsBranch(error)) throw error;
    services.telemetry.warn('The folder could not be reviewed', {
      target: shortName(policy.target),
      ...issueOf(error),
    });
    return undefined;
  });
  const parked = room.park(round);
  const waiting = parked.puts.length > 0 || (work.next !== undefined && !taken.includes(work.next));
  const answers = work.requests.map(({ uid }) => putOf(commitResultSlot(uid), { commit, waiting }));

  const now = services.now();
  const newest = writer.made.at(-1);
  const readFailure = cluster.issue
    ? nextFailure(round.mirror.readFailure, cluster.issue, now)
    : cluster.called
      ? undefined
      : round.mirror.readFailure;
  const lastCommit = newest ? { commit: newest.commit, at: now } : round.mirror.lastCommit;
  let mirror: TargetProgress = {
    ...round.mirror,
    reviewDue: due,
    setAside: setAsideOf(round),
    withheld: withheldOf(round.mirror, writer),
    claim: round.desk.news,
    templateFailure: newest ? writer.templateFailure : round.mirror.templateFailure,
    lastCommit,
    readFailure,
    unreadAt: room.unread ? now : round.mirror.unreadAt,
  };
  if (cycle) mirror = afterCycle({ ...mirror, readFailure: cluster.issue && readFailure }, cycle, reviewed, now);
  mirror = { ...mirror, snapshot: snapshotOf(mirror, waiting) };

  const progress = digest(mirror) === digest(round.mirror) ? [] : [putOf(targetProgressSlot(policy.ledger), mirror)];
  return {
    round,
    requests: work.requests.map(({ record }) => record),
    mirror,
    reviewed,
    made: writer.made,
    wakeAt: earliest(parked.wakeAt, room.outOfTime ? now : undefined),
    effects: {
      store: [...answers, ...parked.puts, ...ledger.puts(now), ...(await writer.summaryPuts())],
      trim: [...work.remainders, ...progress],
      remove: [...new Set([...work.consumed, ...taken, ...(cycle ? work.cycles.map(({ sk }) => sk) : [])])],
    },
  };
}
