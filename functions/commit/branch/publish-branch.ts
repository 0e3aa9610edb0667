import { attempt, earliest, SECOND } from '#core/data';
import type { Bell } from '#core/queue';
import { announce, recordBell } from '#core/reconcile';
import { checkHoldsBranch, type Destination, RecordReader, refOfKey, resolveDestination } from '#core/records';
import type { RecordServices } from '#core/remotes';
import { type BranchProgress, branchProgressSlot, groupNames, membersOf, nextFailure, topics } from '#core/state';
import { openIntents } from './intents.ts';
import { LaneFailures } from './lane-failures.ts';
import { nextPushAt } from './pacing.ts';
import { type JournalWork, readJournal } from './read-journal.ts';
import { type BranchRound, catchUp, publishLanes } from './round.ts';
import { runJobs } from './run-jobs.ts';
import { statusDelay } from './status-delay.ts';
import { toIssue } from './to-issue.ts';
import { Turn, TurnLost } from './turn.ts';

const MAX_PUSH_RACES = 3;

async function heldDestination(reader: RecordReader, key: string): Promise<Destination | undefined> {
  const branch = await reader.load(refOfKey('GitBranch', key));
  const { value } = await attempt(async () => {
    const destination = branch && (await resolveDestination(reader, branch));
    if (destination) checkHoldsBranch(destination);
    return destination;
  });
  return value;
}

function isEmpty({ lanes, jobs, void: gone }: JournalWork): boolean {
  return lanes.length + jobs.length + gone.length === 0;
}

function hasFailed(progress: BranchProgress | undefined): boolean {
  return progress?.failure !== undefined || progress?.laneFailures !== undefined;
}

/** Gives the time at which there is more to do. `first` is the journal as read before the turn, if no push is open. */
async function publish(round: BranchRound, first: JournalWork | undefined): Promise<number | undefined> {
  const { services, destination, turn } = round;
  const failures = new LaneFailures(services, turn.progress.laneFailures);
  for (let race = 0; race < MAX_PUSH_RACES; race++) {
    const known = race === 0 ? first : undefined;
    const { open } = await catchUp(round, !known);
    // Read anew, so that a policy tightened during a lost race holds for the next attempt.
    const reader = known ? round.reader : new RecordReader(services.records, services.state);
    // Each lost race makes the round smaller, or a long backlog would never get between other people's pushes.
    const work = known ?? (await readJournal(services, reader, destination.branch.key, 8 ** -race));
    const result = await failures.untilNone(work, (rest) => publishLanes(round, rest, open, failures));
    if (result === 'paced') return nextPushAt(services, destination.provider);
    if (result === 'moved') continue;
    const again = await runJobs({ ...round, reader }, work.jobs);
    // Only now, since an attempt that pushed nothing does not show that a refusal is over.
    turn.note({ failure: undefined, laneFailures: failures.stored });
    return earliest(result.wakeAt, failures.retryAt, ...again);
  }
  return services.now() + SECOND;
}

/** Has the statuses that show the branch's progress brought up to date. */
async function report(
  services: RecordServices,
  key: string,
  before: BranchProgress | undefined,
  after: BranchProgress,
  settled: boolean,
): Promise<void> {
  const { bells, state, telemetry, now } = services;
  const failedNow = after.failure && after.failure.at !== before?.failure?.at;
  if (failedNow) telemetry.warn('Publishing failed, and changes wait', { branch: key, ...after.failure });
  if (failedNow || after.laneFailures) telemetry.measure('publish_failures', 1);
  if (after.foreignMark !== before?.foreignMark) await announce(services, topics.externalPush(key));
  if (after.tip !== before?.tip || settled) await announce(services, topics.tip(key));
  if (hasFailed(after) || hasFailed(before) || settled) {
    const targets = await membersOf(state, groupNames.folders(key));
    await Promise.all([key, ...targets.map((target) => target.key)].map((record) => bells.ring(recordBell(record))));
  } else if (after.tip !== before?.tip) await bells.ringAt(recordBell(key), now() + statusDelay(after));
}

/** Gives the time at which to be rung again. */
async function serve(services: RecordServices, { key, since = 0 }: Bell): Promise<number | undefined> {
  const { state, records, remotes, now } = services;
  const reader = new RecordReader(records, state);
  const [before, destination] = await Promise.all([state.get(branchProgressSlot(key)), heldDestination(reader, key)]);
  // Its reconciler rings when that changes.
  if (!destination) return undefined;
  if (before && before.leaseUntil > now()) throw new TurnLost();
  if (before?.failure && before.failure.retryAt > now() && since < before.failure.at) return before.failure.retryAt;
  const [pushAt, intents] = await Promise.all([nextPushAt(services, destination.provider), openIntents(state, key)]);
  // `since` asks for a look at the remote even with nothing to push, and a failure has to be seen to be over.
  const mustFetch = since > 0 || hasFailed(before);
  if (pushAt > now() && !mustFetch) return pushAt;
  const work = intents.length === 0 ? await readJournal(services, reader, key) : undefined;
  if (work && isEmpty(work) && !mustFetch) return work.wakeAt;

  const startedAt = now();
  const turn = await Turn.take(services, key, before);
  let wakeAt: number | undefined;
  try {
    wakeAt = await publish(
      { services, reader, destination, turn, repository: await remotes.repository(destination.provider) },
      work,
    );
  } catch (error) {
    if (error instanceof TurnLost) throw error;
    // Stored and not thrown: a failed message would block the branch's group for a visibility timeout.
    // Dated from its start, as what was mended meanwhile did not reach this attempt.
    const failure = { ...nextFailure(before?.failure, toIssue(services, key, error), now()), at: startedAt };
    turn.note({ failure });
    wakeAt = failure.retryAt;
  }
  await turn.end();
  await report(services, key, before, turn.progress, !work);
  return wakeAt;
}

/** Publishes what is ready in one branch's journal, and arranges to be rung when more is. */
export async function publishBranch(services: RecordServices, bell: Bell): Promise<void> {
  let since: number | undefined;
  const wakeAt = await serve(services, bell).catch((error: unknown) => {
    since = bell.since;
    if (!(error instanceof TurnLost)) services.telemetry.error('Could not serve a branch', { branch: bell.key, error });
    return services.now() + 2 * SECOND;
  });
  if (wakeAt !== undefined) await services.bells.ringAt({ to: 'commit', key: bell.key, since }, wakeAt);
}
