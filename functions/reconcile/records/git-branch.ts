import { attempt, digest, Problem, timestamp } from '#core/data';
import { repositoryId } from '#core/git/url';
import { failed, holderOf, type ReconcileContext, type Reconciler, ready } from '#core/reconcile';
import {
  checkBranchAllowed,
  condition,
  type Destination,
  describeRef,
  destinationOf,
  isOwedRetry,
  resolveDestination,
  seeRequest,
} from '#core/records';
import { branchProgressSlot, groupNames } from '#core/state';

interface Standing {
  proven?: string;
  holds: boolean;
  attempt: string;
}

/** Fills in `standing` as far as it gets, and throws a `Problem` for what stops it. */
async function claim({ branch, provider }: Destination, standing: Standing, context: ReconcileContext): Promise<void> {
  const { remotes, links } = context;
  checkBranchAllowed(provider, branch.spec.branch);
  const destination = destinationOf(provider.spec.url, branch.spec.branch);
  const probe = await attempt(async () => (await remotes.repository(provider)).checkPush());
  // An outage or an expired token does not cost the holder its branch. One that waits has to show its access each time.
  if (!probe.issue || (branch.facts?.holds && branch.facts.proven === destination)) {
    const group = groupNames.destination(repositoryId(provider.spec.url), branch.spec.branch);
    await links.join(group);
    const holder = await holderOf(group, ({ key }) => key, context);
    standing.proven = destination;
    standing.holds = holder === branch.key;
    if (!standing.holds) {
      const name = holder?.startsWith(`${branch.namespace}/`) ? holder : "another namespace's GitBranch";
      throw new Problem(
        'BranchConflict',
        `${name} already writes ${branch.spec.branch} of this repository; refer to that one, or use another branch`,
      );
    }
  }
  if (probe.issue) throw new Problem(probe.issue.reason, probe.issue.message);
}

/** Deleting one needs no clean-up: its journal belongs to its targets, and waits for a record of the same name. */
export const gitBranchReconciler: Reconciler<'GitBranch'> = {
  async reconcile(branch, context) {
    const { reader, links, state, bells, now } = context;
    await links.join(groupNames.allBranches);
    const standing: Standing = { holds: false, attempt: '' };
    const { issue: unwritable } = await attempt(async () => {
      const destination = await resolveDestination(reader, branch);
      const { provider } = destination;
      standing.attempt = digest([
        provider.spec,
        provider.facts,
        provider.problem,
        branch.spec,
        branch.problem,
        branch.requests,
      ]);
      await claim(destination, standing, context);
    });
    const facts = { ...standing, unwritable, request: seeRequest(branch, now()) };
    if (!unwritable && digest(facts) !== digest(branch.facts))
      await bells.ring({ to: 'commit', key: branch.key, since: now() });

    const progress = await state.get(branchProgressSlot(branch.key));
    const issue = unwritable ?? progress?.failure;
    const message = `${describeRef(branch)} can push to ${branch.spec.branch}`;
    return {
      facts,
      verdict: issue ? failed(issue) : ready(message),
      requestPending: !unwritable && isOwedRetry(facts.request, progress?.failure),
      conditions: [condition('Writable', issue, { reason: 'Succeeded', message })],
      status: progress?.lastPush && {
        lastPushCommit: progress.lastPush.commit,
        lastPushTime: timestamp(progress.lastPush.at),
      },
    };
  },
};
