import { earliest } from '#core/data';
import type { CommitBuilder, Signer } from '#core/git';
import type { Services } from '#core/runtime';
import { type BranchProgress, type Failure, nextFailure } from '#core/state';
import { sourceDestination } from '../publish/destinations.ts';
import { applyEffects, type Effects } from '../publish/effects.ts';
import { statusDelay } from '../publish/pacing.ts';
import type { Outcome, Prepared } from '../publish/producer.ts';
import { type Publisher, toIssue } from '../publish/publisher.ts';
import { failsBranch } from './lane/lane-context.ts';
import { LanePolicies, type LanePolicy } from './lane/lane-policy.ts';
import { type DecidedLane, decideLane, type LaneResult, writeLane } from './lane-round.ts';
import { type JournalWork, readJournal } from './read/read-journal.ts';
import { reportLane } from './report-lane.ts';

const POLICY_FRESH_MS = 100;
// Each lost race divides the round by this, or a long backlog would never get between other people's pushes.
const SHRINK_AFTER_RACE = 8;

/** One pass over a branch's journal: the lanes' commits, and all that has to be stored once they have landed. */
interface Round {
  readonly work: JournalWork;
  readonly lanes: readonly LaneResult[];
  readonly effects: Effects;
}

export interface MirrorResult extends Pick<BranchProgress, 'laneFailures'> {
  /** The journal's work for other producers. */
  readonly jobs: JournalWork['jobs'];
  readonly wakeAt?: number;
}

/** The lanes that have failed as a whole under one lease. Their changes wait, and the branch's other targets go on. */
class LaneFailures {
  readonly #services: Services;
  readonly #before: BranchProgress['laneFailures'];
  readonly #failures = new Map<string, Failure>();

  constructor(services: Services, before: BranchProgress['laneFailures']) {
    this.#services = services;
    this.#before = before;
  }

  get stored(): BranchProgress['laneFailures'] {
    return this.#failures.size > 0 ? Object.fromEntries(this.#failures) : undefined;
  }

  get retryAt(): number | undefined {
    return earliest(...[...this.#failures.values()].map(({ retryAt }) => retryAt));
  }

  /** `undefined` if the lane fails, now or did earlier. An error that concerns the whole branch is thrown on. */
  async attempt<T>({ target }: LanePolicy, work: () => Promise<T>): Promise<T | undefined> {
    if (this.#failures.has(target.uid)) return undefined;
    try {
      return await work();
    } catch (error) {
      if (failsBranch(error)) throw error;
      const issue = toIssue(this.#services, target.key, error);
      this.#failures.set(target.uid, nextFailure(this.#before?.[target.uid], issue, this.#services.now()));
      return undefined;
    }
  }
}

/** A lane that fails may leave a part of its work behind, so the others then start over without it. */
async function writeLanes(
  publisher: Publisher,
  decided: readonly DecidedLane[],
  signer: Signer | undefined,
  failures: LaneFailures,
): Promise<{ builder: CommitBuilder; lanes: LaneResult[] }> {
  const { repository, tip, externalPushId } = publisher;
  const builder = await repository.checkout(tip);
  const lanes: LaneResult[] = [];
  for (const one of decided) {
    const result = await failures.attempt(one.work.policy, () => writeLane(one, builder, signer, externalPushId));
    if (!result) return writeLanes(publisher, decided.toSpliced(lanes.length, 1), signer, failures);
    lanes.push(result);
  }
  return { builder, lanes };
}

/** Moves the branch off the base of a push that may still land, since this round's effects would contradict it. */
async function supersede(
  { services, destination }: Publisher,
  builder: CommitBuilder,
  signer: Signer | undefined,
): Promise<void> {
  const committer = { ...destination.provider.spec.commit.committer, time: services.now() };
  const message =
    'Supersede an unanswered push\n\nIt holds changes that are no longer current, and cannot land after this commit.\n';
  await builder.commit({ author: committer, committer, message, signer, allowEmpty: true });
}

/** A slow fetch or cluster must not carry a withdrawn grant or a looser prune mode into the push. */
async function policyChanged({ services, destination }: Publisher, { work, lanes }: Round): Promise<boolean> {
  if (services.now() < work.readAt + POLICY_FRESH_MS) return false;
  return new LanePolicies(services, destination.branch.key).anyChanged(lanes.map(({ lane }) => lane.policy));
}

async function prepareRound(publisher: Publisher, work: JournalWork, failures: LaneFailures): Promise<Prepared<Round>> {
  const { services, destination, intents, tip } = publisher;
  const signer = await services.remotes.signer(destination.provider);
  const decisions = work.lanes.map((lane) => failures.attempt(lane.policy, () => decideLane(services, lane)));
  const decided = (await Promise.all(decisions)).filter((one) => one !== undefined);
  const { builder, lanes } = await writeLanes(publisher, decided, signer, failures);
  const effects = {
    store: lanes.flatMap((lane) => lane.effects.store),
    trim: lanes.flatMap((lane) => lane.effects.trim),
    remove: [...lanes.flatMap((lane) => lane.effects.remove), ...work.obsolete],
  };
  const round = { work, lanes, effects };
  const consumesJournal = effects.remove.length > 0 || effects.trim.length > 0;
  if (builder.head === tip && intents.open.length > 0 && consumesJournal) await supersede(publisher, builder, signer);

  const { head } = builder;
  if (!head || head === tip) return { type: 'ready', result: round };
  const firstCommit = lanes.flatMap(({ commits }) => commits)[0]?.commit ?? head;
  // Git timestamps are whole seconds, so a retry can reproduce a commit id, which could not tell two intents apart.
  const repeatsIntent = intents.open.some((intent) => intent.firstCommit === firstCommit);
  if (repeatsIntent || (await policyChanged(publisher, round))) return { type: 'outdated' };
  const push = {
    destinations: [sourceDestination(destination.branch.spec.branch, tip)],
    storeIntent: () => intents.store({ base: tip, firstCommit, head }, effects),
  };
  return { type: 'ready', result: round, push };
}

/** Publishes the lanes of a branch's journal in one push. `alreadyRead` spares the first attempt a read of it. */
export async function publishMirror(
  publisher: Publisher,
  alreadyRead: JournalWork | undefined,
): Promise<Outcome<MirrorResult>> {
  const { services, destination, lease, intents } = publisher;
  const { key } = destination.branch;
  const failures = new LaneFailures(services, lease.progress.laneFailures);
  const outcome = await publisher.publish({
    isMirror: true,
    openIntents: () => intents.open,
    async prepare(lostRaces) {
      if (alreadyRead && lostRaces === 0) return prepareRound(publisher, alreadyRead, failures);
      // Read anew after a lost race, so that a policy tightened meanwhile holds for the next attempt.
      const work = await readJournal(services, key, { share: SHRINK_AFTER_RACE ** -lostRaces });
      return prepareRound(publisher, work, failures);
    },
  });
  if (outcome.type !== 'done') return outcome;

  const { work, lanes, effects } = outcome.result;
  if (!outcome.pushed) await applyEffects(services.state, lease, key, effects);
  const entries = work.obsolete.length;
  if (entries > 0) services.telemetry.warn('Dropped journal entries of deleted targets or providers', { entries });
  await Promise.all(lanes.map((lane) => reportLane(lane, statusDelay(lease.progress))));
  const wakeAt = earliest(work.wakeAt, failures.retryAt, ...lanes.map((lane) => lane.wakeAt));
  return { ...outcome, result: { jobs: work.jobs, laneFailures: failures.stored, wakeAt } };
}
