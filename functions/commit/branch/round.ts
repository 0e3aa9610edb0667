import { randomUUID } from 'node:crypto';
import { digest, earliest, Problem, SECOND } from '#core/data';
import type { CommitBuilder, Repository, Signer } from '#core/git';
import { type Destination, RecordReader } from '#core/records';
import type { RecordServices } from '#core/remotes';
import { groupNames, membersOf } from '#core/state';
import { resolveLane } from '../lane/lane-policy.ts';
import { openLaneRound } from '../lane/lane-round.ts';
import { planLane } from '../lane/plan-lane.ts';
import { type LaneResult, type PlannedLane, writeLane } from '../lane/publish-lane.ts';
import { reportLane } from '../lane/report-lane.ts';
import { applyEffects, type Effects, mergeEffects } from './effects.ts';
import { dropIntent, type Intent, settleIntents, storeIntent } from './intents.ts';
import type { LaneFailures } from './lane-failures.ts';
import { reservePush } from './pacing.ts';
import type { JournalWork, LaneWork } from './read-journal.ts';
import { afterPush, statusDelay } from './status-delay.ts';
import type { Turn } from './turn.ts';

// Reads of clusters stop after this, so that one slow cluster holds up a branch's other targets only so long.
const READ_BUDGET_MS = 25 * SECOND;
const POLICY_FRESH_MS = 100;

/** A committer's hold on one branch. */
export interface BranchRound {
  readonly services: RecordServices;
  readonly reader: RecordReader;
  readonly destination: Destination;
  readonly repository: Repository;
  readonly turn: Turn;
  /** It has taken the repository's next push, which also covers trying again after a lost race. */
  reserved?: boolean;
}

/** The refusal of a push that was not a lost race. */
export function branchProtected(branch: string, words: string): Problem {
  return new Problem(
    'BranchProtected',
    `The host refused the push to ${branch}: "${words}". Changes wait. Let Backflow's user or app bypass the ` +
      'protection, or give Backflow a branch of its own',
  );
}

/** Fetches the branch, settles earlier pushes if there are any, and notes whether someone else has moved it. */
export async function catchUp(
  { services, destination, repository, turn }: BranchRound,
  settle: boolean,
): Promise<{ landed: Intent[]; open: Intent[] }> {
  const tip = await repository.fetch(destination.branch.spec.branch);
  const intents = settle
    ? await settleIntents(services, turn, destination.branch.key, repository, tip)
    : { landed: [], open: [] };
  const ours = intents.landed.reduce(
    (known, intent) => (intent.base === known ? intent.tip : known),
    turn.progress.tip,
  );
  turn.note({ tip, foreignMark: tip === ours ? turn.progress.foreignMark : randomUUID() });
  return intents;
}

async function plan({ services }: BranchRound, work: LaneWork): Promise<PlannedLane> {
  const round = await openLaneRound(services, work.policy, work.urgent, services.now() + READ_BUDGET_MS);
  return { work, round, ...(await planLane(round, work.changes, work.read)) };
}

/** A slow fetch or cluster must not carry a withdrawn grant or a looser prune mode into the push. */
async function policyChanged({ services, destination }: BranchRound, { lanes, readAt }: JournalWork): Promise<boolean> {
  if (services.now() < readAt + POLICY_FRESH_MS) return false;
  const reader = new RecordReader(services.records, services.state);
  const members = membersOf(services.state, groupNames.folders(destination.branch.key));
  const [current] = await Promise.all([
    Promise.all(lanes.map(({ policy }) => resolveLane(services, reader, () => members, policy.lane))),
    members,
  ]);
  const essence = (policy: (typeof current)[number]): unknown =>
    typeof policy === 'string'
      ? policy
      : [policy.ledger, policy.rules, policy.target.spec, policy.destination.provider.spec];
  return digest(current.map(essence)) !== digest(lanes.map(({ policy }) => essence(policy)));
}

/** Moves the branch off the base of a push that may still land, since this round's effects would contradict it. */
async function fence(
  { services, destination }: BranchRound,
  draft: CommitBuilder,
  signer: Signer | undefined,
): Promise<void> {
  const committer = { ...destination.provider.spec.commit.committer, time: services.now() };
  const message =
    'Supersede an unanswered push\n\nIt holds changes that are no longer current, and cannot land after this commit.\n';
  await draft.commit({ author: committer, committer, message, signer, allowEmpty: true });
}

/** Stores the intent, pushes, and gives the intent if the push landed. */
async function push(
  { services, destination, repository, turn }: BranchRound,
  { head, opening }: { head: string; opening: string },
  effects: Effects,
): Promise<Intent | undefined> {
  const { key, spec } = destination.branch;
  const base = turn.progress.tip;
  await turn.check();
  const intent = await storeIntent(services, key, { base, tip: head, opening }, effects);
  await turn.check();
  const result = await repository.push({ updates: [{ ref: `refs/heads/${spec.branch}`, from: base, to: head }] });
  if (result.outcome === 'moved') return undefined;
  if (result.outcome === 'refused') {
    await dropIntent(services.state, key, intent);
    throw branchProtected(spec.branch, result.message);
  }
  turn.note({ tip: head, lastPush: afterPush(turn.progress, head, services.now()) });
  return intent;
}

/**
 * Plans and commits the lanes' work on the fetched tip, pushes once, and stores the effects. `moved` says that someone
 * pushed or changed a policy first, and nothing was stored; `paced`, that another branch took the repository's push.
 */
export async function publishLanes(
  round: BranchRound,
  work: JournalWork,
  open: readonly Intent[],
  failures: LaneFailures,
): Promise<'moved' | 'paced' | { wakeAt?: number }> {
  const { services, destination, repository, turn } = round;
  const planned = await Promise.all(work.lanes.map((lane) => failures.guard(lane.policy, () => plan(round, lane))));
  const [draft, signer] = await Promise.all([
    repository.checkout(turn.progress.tip),
    services.remotes.signer(destination.provider),
  ]);
  const results: LaneResult[] = [];
  for (const lane of planned)
    results.push(
      await failures.guard(lane.work.policy, () => writeLane(lane, draft, signer, turn.progress.foreignMark)),
    );
  const effects = mergeEffects([
    ...results.map((result) => result.effects),
    { store: [], trim: [], remove: work.void },
  ]);

  const unchanged = draft.head === turn.progress.tip;
  if (unchanged && open.length > 0 && effects.remove.length + effects.trim.length > 0)
    await fence(round, draft, signer);

  let settled: Intent[] = [];
  if (draft.head && draft.head !== turn.progress.tip) {
    const opening = results.flatMap(({ made }) => made)[0]?.commit ?? draft.head;
    // Made again within a second, a commit is the same one, and would not tell two pushes apart.
    if (open.some((intent) => intent.opening === opening) || (await policyChanged(round, work))) return 'moved';
    round.reserved ||= await reservePush(services, destination.provider);
    if (!round.reserved) return 'paced';
    const intent = await push(round, { head: draft.head, opening }, effects);
    if (!intent) return 'moved';
    // The branch has left their base, so the open ones can no longer land.
    settled = [...open, intent];
  }
  await applyEffects(services.state, turn, destination.branch.key, effects);
  for (const intent of settled) await dropIntent(services.state, destination.branch.key, intent);
  if (work.void.length > 0)
    services.telemetry.warn('Dropped journal entries of deleted targets or providers', { entries: work.void.length });
  await Promise.all(results.map((result) => reportLane(result, statusDelay(turn.progress))));
  return { wakeAt: results.reduce((time, { wakeAt }) => earliest(time, wakeAt), work.wakeAt) };
}
