import { digest, Problem } from '#core/data';
import { type CommitBuilder, confineTree } from '#core/git';
import type { AdmittedAutomation, Findings, ImagePushRecord, Policies } from '#core/images';
import { isWithin } from '#core/paths';
import { pathGrant, type RecordReader } from '#core/records';
import { checkNothingLost, chooseParent, type DestinationTip, readDestinations } from '../publish/destinations.ts';
import type { Intent, Prepared } from '../publish/producer.ts';
import type { Publisher } from '../publish/publisher.ts';
import { markAutomated } from './mark-automated.ts';
import type { RunLog } from './run-log.ts';
import { type FolderUpdate, updateFolder } from './update-folder.ts';
import { updateMessage } from './update-message.ts';

const MAX_STORED_MESSAGE = 4000;
const MAX_STORED_UPDATES = 30;
const MAX_STORED_VALUE = 150;

export interface ImageRun extends AdmittedAutomation {
  readonly publisher: Publisher;
  readonly reader: RecordReader;
  readonly log: RunLog;
  readonly policies: Policies;
}

export interface UpdateResult {
  readonly findings: Findings;
  /** False if the source branch has the images already. */
  readonly isNeeded: boolean;
}

function updatesOf({ files }: FolderUpdate): Pick<ImagePushRecord, 'updates' | 'values'> {
  const short = (text: string): string => text.slice(0, MAX_STORED_VALUE);
  const all = files.flatMap(({ path, changes }) =>
    changes.map(({ oldValue, value }) => ({ path: short(path), from: short(oldValue), to: short(value) })),
  );
  const values = digest(files.map(({ path, changes }) => [path, changes.map(({ value }) => value)]));
  return { updates: all.slice(0, MAX_STORED_UPDATES), values };
}

async function commitUpdate(
  { automation, source, publisher, log }: ImageRun,
  builder: CommitBuilder,
  update: FolderUpdate,
  change: string,
): Promise<Pick<ImagePushRecord, 'commit' | 'at' | 'message'>> {
  const { now, remotes } = publisher.services;
  const { committer } = source.provider.spec.commit;
  const { name = committer.name, email = committer.email } = automation.spec.git.commit.author;
  // Reusing the time of an unanswered push reproduces its commit id, so the host cannot end up with the change twice.
  const time = log.state.unsettled.find((push) => push.change === change)?.at ?? now();
  const message = updateMessage(automation, update.files);
  const commit = await builder.commit({
    author: { name, email, time },
    committer: { ...committer, time },
    message,
    signer: await remotes.signer(source.provider),
  });
  if (!commit) throw new Error('An image update changed values and no file');
  return { commit, at: time, message: message.slice(0, MAX_STORED_MESSAGE) };
}

/** Whether the last push made this very change, and every branch still holds it. */
function isPushed(destinations: readonly DestinationTip[], change: string, last: ImagePushRecord | undefined): boolean {
  return last?.change === change && destinations.every(({ role, tip }) => role === 'review' || tip === last.commit);
}

function pushOptions({ spec }: ImageRun['automation']): string[] {
  return Object.entries(spec.git.push.options).map(([name, value]) =>
    value.trim() ? `${name}=${value.trim()}` : name,
  );
}

/** Sets the marked values on the newest commit, and commits if that changes anything. Throws a `Problem`. */
export async function prepareUpdate(run: ImageRun): Promise<Prepared<UpdateResult>> {
  const { automation, source, sourceBranch, publisher, reader, log } = run;
  const { repository } = publisher;
  const tip = sourceBranch === source.branch.spec.branch ? publisher.tip : await repository.fetch(sourceBranch);
  if (!tip) {
    throw new Problem(
      'BranchNotFound',
      `The repository has no branch ${sourceBranch}; push it, or correct the GitBranch`,
    );
  }
  const destinations = await readDestinations(repository, run.destinations, tip);
  const parent = chooseParent(destinations, tip);
  const builder = await repository.checkout(parent);
  const { path } = automation.spec.update;
  const isGranted = pathGrant(source.provider, automation.namespace);
  const tree = confineTree(builder, (file) => isWithin(path, file) && isGranted(file));
  const update = await updateFolder(tree, path, run.policies);
  const refs = destinations.map(({ ref }) => ref);
  const change = digest([parent, await builder.directoryId(''), refs]);
  const { lastPush } = log.state;
  const result = { findings: update.findings, isNeeded: builder.changed || parent !== tip };
  if (!builder.changed || isPushed(destinations, change, lastPush)) return { type: 'ready', result };

  await checkNothingLost(repository, destinations, parent, lastPush);
  const branch = destinations.find(({ role }) => role !== 'review')?.branch;
  const updates = automation.spec.git.push.pullRequest && updatesOf(update);
  const record = { ...(await commitUpdate(run, builder, update, change)), parent, change, refs, branch, ...updates };
  async function storeIntent(): Promise<Intent> {
    const paths = update.files.map((file) => file.path);
    await markAutomated(publisher, reader, { before: await repository.checkout(parent), after: builder, paths });
    return log.storeIntent(record);
  }
  const push = { destinations, options: pushOptions(automation), lastHead: lastPush?.commit, storeIntent };
  return { type: 'ready', result, push };
}
