import { sameJson } from '#core/data';
import { type Assignment, assign, isRejected } from './assign.ts';
import { fold } from './edits/fold.ts';
import { followMoves } from './edits/follow-moves.ts';
import { isIn, type LiveEdit, objectsOf, threadsOf } from './edits/pending.ts';
import { sortOut, type Thread } from './edits/sort-out.ts';
import type { Proposal } from './proposal.ts';
import { type ProposalRun, treesOf } from './proposal-run.ts';

const MAX_LISTED = 20;

export type Wanted = Assignment<Proposal>;

export interface Plan {
  readonly threads: readonly Thread[];
  readonly assignments: readonly Wanted[];
}

async function foldLongThreads({ store }: ProposalRun): Promise<void> {
  const folds = threadsOf(await store.edits()).map(fold);
  await store.change(folds.flatMap(({ changed }) => changed));
  await store.discard(folds.flatMap(({ gone }) => gone));
}

/** An undone edit is kept while a branch holds it, since that may be merged before the undoing gets there. */
function discardSpent({ store }: ProposalRun, threads: readonly Thread[]): Promise<void> {
  const pushes = store.proposals.flatMap(({ pushes: own, end }) => (end?.settled ? [] : own));
  const isHeld = (edit: LiveEdit): boolean => pushes.some(({ holds }) => isIn(holds, edit));
  return store.discard(threads.flatMap(({ spent }) => (spent.some(isHeld) ? [] : spent)));
}

async function noteRejected({ store }: ProposalRun, threads: readonly Thread[]): Promise<void> {
  const all = threads.filter(isRejected).flatMap(({ needed }) => {
    const url = needed.findLast(({ rejectedIn }) => rejectedIn)?.rejectedIn ?? '';
    return objectsOf(needed).map((object) => ({ object, url }));
  });
  const rejected = { first: all.slice(0, MAX_LISTED), count: all.length };
  if (!sameJson(rejected, store.progress.rejected)) await store.note({ rejected });
}

/** Decides which edits each proposal is to hold, and drops those that need none. */
export async function planProposals(run: ProposalRun): Promise<Plan> {
  const { policy, store } = run;
  const trees = await treesOf(run);
  await store.change(await followMoves(trees, policy.target.spec.path, await store.edits()));
  await foldLongThreads(run);
  const threads: Thread[] = [];
  for (const edits of threadsOf(await store.edits())) threads.push(await sortOut(trees.base, edits));
  await discardSpent(run, threads);
  await noteRejected(run, threads);
  const open = store.proposals.filter(({ end, withdrawal }) => !end && !withdrawal);
  return { threads, assignments: assign(threads, open) };
}
