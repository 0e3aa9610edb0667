import { digest, Problem } from '#core/data';
import { type CommitBuilder, confineTree, type PushResult } from '#core/git';
import type { AdmittedAutomation, Findings, ImagePushRecord, Policies } from '#core/images';
import { isWithin } from '#core/paths';
import { pathGrant } from '#core/records';
import { type BranchRound, branchProtected, catchUp } from '../branch/round.ts';
import { markAutomated } from './mark-automated.ts';
import { takePush } from './pace.ts';
import { checkNothingLost, chooseParent, isPushed, readDestinations, refUpdates, type Standing } from './plan-push.ts';
import type { RunLog } from './run-log.ts';
import { type FolderUpdate, updateFolder } from './update-folder.ts';
import { updateMessage } from './update-message.ts';

const MAX_PUSH_RACES = 3;
const MAX_STORED_MESSAGE = 4000;
// How Gerrit and Gitea refuse a commit that is already under review.
const ALREADY_PROPOSED = /no new changes|commit is the same/i;

export interface ImageRun extends AdmittedAutomation {
  readonly round: BranchRound;
  readonly log: RunLog;
  readonly policies: Policies;
}

/** `tip` is the source branch's, after the push if there was one. */
export type Published = { readonly tip: string; readonly findings: Findings } | { readonly againAt: number };

async function commit(
  { automation, source, round, log }: ImageRun,
  draft: CommitBuilder,
  update: FolderUpdate,
  change: string,
): Promise<Pick<ImagePushRecord, 'commit' | 'at' | 'message'>> {
  const { committer } = source.provider.spec.commit;
  const { name = committer.name, email = committer.email } = automation.spec.git.commit.author;
  // With its first time, a repeated push carries the same commit, which a host cannot take twice.
  const time = log.state.unsettled.find((push) => push.change === change)?.at ?? round.services.now();
  const message = updateMessage(automation, update.files);
  const signer = await round.services.remotes.signer(source.provider);
  const made = await draft.commit({
    author: { name, email, time },
    committer: { ...committer, time },
    message,
    signer,
  });
  if (!made) throw new Error('An image update changed values and no file');
  return { commit: made, at: time, message: message.slice(0, MAX_STORED_MESSAGE) };
}

async function send(
  { automation, round, log }: ImageRun,
  standings: readonly Standing[],
  push: ImagePushRecord,
): Promise<PushResult> {
  const options = Object.entries(automation.spec.git.push.options).map(([name, value]) =>
    value.trim() ? `${name}=${value.trim()}` : name,
  );
  const earlier = [log.state.lastPush ?? [], log.state.unsettled].flat().map((one) => one.commit);
  const isReview = standings.some(({ role }) => role === 'review');
  await log.sending(push);
  // A host without reviews stores such a ref like any other, and then it holds one of our earlier commits.
  for (const held of isReview ? [undefined, ...earlier] : [undefined]) {
    await round.turn.check();
    const result = await round.repository.push({ updates: refUpdates(standings, push.commit, held), options });
    const repeated = earlier.includes(push.commit) && result.outcome === 'refused';
    if (repeated && ALREADY_PROPOSED.test(result.message)) return { outcome: 'pushed' };
    if (result.outcome !== 'moved') return result;
  }
  return { outcome: 'moved' };
}

async function publishOnce(run: ImageRun, reserved: boolean): Promise<Published | 'moved'> {
  const { automation, source, round, log } = run;
  const { repository, turn } = round;
  // A mirror push that has landed late is settled first, or its ledger entries would later replace the marked ones.
  await catchUp(round, true);
  const { tip } = turn.progress;
  if (!tip) {
    const { branch } = source.branch.spec;
    throw new Problem('BranchNotFound', `The repository has no branch ${branch}; push it, or correct the GitBranch`);
  }
  await log.settle(tip);
  const standings = await readDestinations(repository, run.destinations, tip);
  const parent = chooseParent(standings, tip);
  const draft = await repository.checkout(parent);
  const { path } = automation.spec.update;
  const granted = pathGrant(source.provider, automation.namespace);
  const tree = confineTree(draft, (file) => isWithin(path, file) && granted(file));
  const update = await updateFolder(tree, path, run.policies);
  const { findings } = update;
  const refs = standings.map(({ ref }) => ref);
  const change = digest([parent, await draft.directoryId(''), refs]);
  if (!draft.changed || isPushed(standings, change, log.state.lastPush)) return { tip, findings };

  await checkNothingLost(repository, standings, parent, log.state.lastPush);
  const branch = standings.find(({ role }) => role !== 'review')?.branch;
  const push = { ...(await commit(run, draft, update, change)), parent, change, refs, branch };
  const againAt = reserved ? undefined : await takePush(round, log);
  if (againAt !== undefined) return { againAt };
  const paths = update.files.map((file) => file.path);
  await markAutomated(round, { before: await repository.checkout(parent), after: draft, paths });
  const result = await send(run, standings, push);
  if (result.outcome === 'moved') return 'moved';
  if (result.outcome === 'refused') {
    await log.refused(push);
    throw branchProtected(refs.join(' and '), result.message);
  }
  await log.landed(push);
  if (!standings.some(({ role }) => role === 'source')) return { tip, findings };
  await catchUp(round, false);
  return { tip: push.commit, findings };
}

/** Sets the markers on the newest commit, and pushes if that changes anything. Throws a `Problem`. */
export async function publishUpdate(run: ImageRun): Promise<Published> {
  for (let race = 0; race < MAX_PUSH_RACES; race++) {
    const result = await publishOnce(run, race > 0);
    if (result !== 'moved') return result;
  }
  throw new Problem(
    'Throttled',
    `Others moved ${run.destinations.map(({ ref }) => ref).join(' or ')} before each push; it will be tried again`,
  );
}
