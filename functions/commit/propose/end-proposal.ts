import { groupBy, listSome, MINUTE, SECOND } from '#core/data';
import { oneLine } from '../mirror/write/author.ts';
import { sourceDestination } from '../publish/destinations.ts';
import { passingIntent } from '../publish/producer.ts';
import { isIn, type LiveEdit, objectsOf, threadsOf } from './edits/pending.ts';
import { Replay } from './edits/replay.ts';
import { type Proposal, pushBehind } from './proposal.ts';
import { announce, confined, type ProposalRun, publish } from './proposal-run.ts';

// A host's API can tell of a merge before its Git servers show it.
const MERGE_SHOWS_WITHIN_MS = 2 * MINUTE;

function pathsOf({ files, listings }: LiveEdit): string[] {
  return [...files, ...listings].map(({ path }) => path);
}

/**
 * A merge of the base keeps every live edit. So once some are no longer pending, this makes their files on the branch
 * what the base has, with the edits that still are. It commits nothing if they are that already.
 */
async function takeFromBase(run: ProposalRun, gone: readonly LiveEdit[], why: string): Promise<number | undefined> {
  if (gone.length === 0) return undefined;
  const { publisher, store, base } = run;
  const { repository, services, destination } = publisher;
  const paths = new Set(gone.flatMap(pathsOf));
  const ids = new Set(gone.map(({ id }) => id));
  const pending = (await store.edits()).filter(
    (edit) => !ids.has(edit.id) && pathsOf(edit).some((one) => paths.has(one)),
  );
  const replay = new Replay(await repository.checkout(base.tip));
  for (const edits of groupBy(pending, ({ commit }) => commit).values()) await replay.applyCommit(edits);
  return publish(run, async () => {
    const { tip } = publisher;
    if (tip === undefined) return { type: 'outdated' };
    const builder = await repository.checkout(tip);
    await replay.writeTo(confined(run, builder), paths);
    const committer = { ...destination.provider.spec.commit.committer, time: services.now() };
    const message = `${oneLine(`Take ${listSome(objectsOf(gone), 1)} from ${base.name}`)}\n\n${why}.\n`;
    const signer = await services.remotes.signer(destination.provider);
    const head = await builder.commit({ author: committer, committer, message, signer });
    const destinations = [sourceDestination(destination.branch.spec.branch, tip)];
    const push = head === undefined ? undefined : { destinations, storeIntent: async () => passingIntent(head) };
    return { type: 'ready', result: undefined, push };
  });
}

/** Under a claim an apply takes edits back, but no apply removes an object that it never made. */
function putBackOf({ policy }: ProposalRun, edits: readonly LiveEdit[]): LiveEdit[] {
  return policy.binding
    ? threadsOf(edits).flatMap((thread) => (thread.some(({ creates }) => creates) ? [] : thread))
    : [];
}

/** Deals with the edits of a proposal that has ended. Gives the time until which that has to wait. It can be repeated. */
export async function endProposal(
  run: ProposalRun,
  proposal: Proposal,
  end: NonNullable<Proposal['end']>,
): Promise<number | undefined> {
  const { publisher, store, base } = run;
  const { repository, services } = publisher;
  const { pullRequest } = proposal.review;
  if (pullRequest && end.outcome === 'withdrawn')
    await announce(run, 'ProposalWithdrawn', `${pullRequest.url} was closed by Backflow. ${proposal.withdrawal}`);
  if (pullRequest && end.outcome !== 'withdrawn') {
    const push = await pushBehind(repository, proposal, pullRequest.head);
    const isMerged = end.outcome === 'merged';
    if ((await repository.tip(base.name)) !== base.tip) return services.now() + SECOND;
    if (isMerged && push?.base === base.tip && services.now() < end.at + MERGE_SHOWS_WITHIN_MS)
      return services.now() + 2 * SECOND;

    const held = (await store.edits()).filter((edit) => push && isIn(push.holds, edit));
    const gone = isMerged ? held : putBackOf(run, held);
    const what = `${pullRequest.url} was ${isMerged ? 'merged' : 'closed without a merge'}`;
    const waitUntil = await takeFromBase(run, gone, what);
    if (waitUntil !== undefined) return waitUntil;
    await store.discard(gone, isMerged ? {} : { rejection: proposal.branch });
    const kept = (await store.edits()).filter((edit) => push && isIn(push.holds, edit));
    await store.change(kept.map((edit) => ({ ...edit, rejectedIn: pullRequest.url })));
    await announce(run, isMerged ? 'ProposalMerged' : 'ProposalClosed', `${what}: ${listSome(proposal.objects, 5)}`);
  }
  await store.note({ planned: undefined });
  // A rejected one keeps its branch, so that people can still take it up by hand.
  if (end.outcome === 'rejected') await store.forget(proposal);
  else await store.save(proposal, { end: { ...end, settled: true } });
  return undefined;
}
