import { attempt, digest, issueOf, MINUTE, Problem, SECOND } from '#core/data';
import {
  type AdmittedAutomation,
  admitAutomation,
  faultFor,
  type ImageJob,
  imageRunsSlot,
  type RunState,
  runMessageTemplate,
} from '#core/images';
import { notify } from '#core/notify';
import { failed, type Outcome, type Readiness, type ReconcileContext, type Reconciler } from '#core/reconcile';
import { asSeenBy, type FactsOf, type Loaded, type RecordRef } from '#core/records';
import { branchProgressSlot, journalKey, journalSlot, parseJournalKey, topics } from '#core/state';
import { automationStatus, automationWarnings, baseWarning, readinessOf } from './automation-status.ts';
import { nextStep, stalledRetryAt } from './next-step.ts';
import { type PolicyReading, readPolicies } from './read-policies.ts';

type Automation = Loaded<'ImageUpdateAutomation'>;
type Asked = FactsOf<'ImageUpdateAutomation'>['asked'];
type Decision = Pick<Outcome<'ImageUpdateAutomation'>, 'readiness' | 'facts' | 'wakeAt' | 'requestPending'>;

// The committer rings when a run ends, but not if the branch fails before it starts. Polling finds that.
const FIRST_POLL_MS = 5 * SECOND;
const LAST_POLL_MS = 2 * MINUTE;

/** An automation with its current policies and its source branch's tip. */
interface Inputs extends AdmittedAutomation {
  readonly reading: PolicyReading;
  readonly tip: string | undefined;
}

/** Reads the policies and the source branch's ref. Throws a `Problem`. */
async function readInputs(automation: Automation, { reader, links, remotes }: ReconcileContext): Promise<Inputs> {
  const admitted = await admitAutomation(reader, automation, (group) => links.members(group));
  const { cluster, source, policyNamespace } = admitted;
  runMessageTemplate(automation.spec);
  await Promise.all([
    links.watch(topics.externalPush(source.branch.key)),
    links.watch(topics.imagePolicies(cluster.uid)),
  ]);
  const through = <T>(provider: RecordRef, call: () => Promise<T>): Promise<T> =>
    call().catch((error: unknown) => {
      const { reason, message } = faultFor(automation, provider, issueOf(error));
      throw new Problem(reason, message);
    });
  const reading = await through(cluster, async () =>
    readPolicies(await remotes.cluster(cluster), policyNamespace, automation.spec.policySelector),
  );
  const tip = await through(source.provider, async () =>
    (await remotes.repository(source.provider)).tip(source.branch.spec.branch),
  );
  return { ...admitted, reading, tip };
}

async function withdraw({ state }: ReconcileContext, asked: Asked): Promise<void> {
  if (asked) await state.delete(journalSlot(asked.branch, asked.id));
}

/** Asks the committer for a run, replacing the last one's journal entry. `basis` is a hash of the run's inputs. */
async function ask(inputs: Inputs, basis: string, context: ReconcileContext): Promise<Asked> {
  const { state, bells, now } = context;
  const { key, uid, facts, requests } = inputs.automation;
  const branch = inputs.source.branch.key;
  const id = journalKey(uid, now());
  const input: ImageJob = { id, basis, settings: inputs.settings, policies: inputs.reading.policies };
  await withdraw(context, facts?.asked);
  await state.put(journalSlot(branch, id), { type: 'job', record: key, uid, input });
  await bells.ring({ to: 'commit', key: branch, since: context.requested ? now() : undefined });
  return { branch, id, basis, request: requests.reconcileRequestedAt };
}

async function decide(
  inputs: Inputs,
  runs: RunState,
  journaled: boolean,
  context: ReconcileContext,
): Promise<Decision> {
  const { automation, tip } = inputs;
  const { spec, facts = {}, requests } = automation;
  const now = context.now();
  const basis = digest([inputs.settings, inputs.reading.policies]);
  const pushesElsewhere = inputs.destinations.some(({ role }) => role !== 'source');
  const request = context.requested ? requests.reconcileRequestedAt : undefined;
  const { asked } = facts;
  const step = nextStep({ now, interval: spec.interval, basis, tip, pushesElsewhere, request, asked, journaled, runs });
  if (step.type === 'rest') {
    const checkedAt = pushesElsewhere || runs.run?.failure ? facts.checkedAt : now;
    return { readiness: readinessOf(runs, basis, undefined), facts: { ...facts, checkedAt }, wakeAt: step.until };
  }
  const { branch } = inputs.source;
  const progress = step.type === 'wait' ? await context.state.get(branchProgressSlot(branch.key)) : undefined;
  const branchFailure = progress?.failure && asSeenBy(automation.namespace, branch, progress.failure);
  const waited = step.type === 'wait' && asked ? now - parseJournalKey(asked.id).dueAt : 0;
  // On a busy branch there is always a newer commit, and a request must still get its answer.
  const answered = asked?.basis === basis && asked.request === request && runs.run?.id === asked.id;
  return {
    readiness: readinessOf(runs, basis, branchFailure),
    facts: { ...facts, asked: step.type === 'ask' ? await ask(inputs, basis, context) : asked },
    requestPending: context.requested && !answered && !branchFailure,
    wakeAt: now + Math.min(Math.max(waited, FIRST_POLL_MS), LAST_POLL_MS),
  };
}

/** The first check that finds nothing new after a push or a failure says so. Gives the facts that remember it. */
async function announceUpToDate(
  record: Automation,
  { readiness, facts }: Decision,
  { lastPush }: RunState,
  context: ReconcileContext,
): Promise<Decision['facts']> {
  const hasFailed = readiness.state === 'failing' || readiness.state === 'stalled';
  if (hasFailed || lastPush?.commit !== facts.seenPush) return { ...facts, seenPush: lastPush?.commit, hasNews: true };
  if (!facts.hasNews || readiness.reason !== 'Succeeded') return facts;
  const sent = await notify(context, { record, reason: 'UpToDate', severity: 'info', message: readiness.message });
  return { ...facts, hasNews: !sent || undefined };
}

/** Decides whether there is work, and leaves the work itself to the branch's committer. */
export const imageAutomationReconciler: Reconciler<'ImageUpdateAutomation'> = {
  async reconcile(automation, context) {
    const { state, now } = context;
    const { spec, facts = {}, problem } = automation;
    // In this order: a run stores its result before its entry is removed.
    const journaled = !!facts.asked && !!(await state.get(journalSlot(facts.asked.branch, facts.asked.id)));
    const runs = (await state.get(imageRunsSlot(automation.uid))) ?? { unsettled: [] };
    const { value: inputs, issue } =
      problem || spec.suspend
        ? { value: undefined, issue: problem }
        : await attempt(() => readInputs(automation, context));

    let decision: Decision;
    if (inputs) decision = await decide(inputs, runs, journaled, context);
    else {
      await withdraw(context, facts.asked);
      const readiness: Readiness = issue
        ? failed(issue)
        : { state: 'ready', reason: 'Suspended', message: 'No images are updated until spec.suspend is removed' };
      decision = { readiness, facts, wakeAt: issue && !problem ? stalledRetryAt(now(), spec.interval) : undefined };
    }
    return {
      ...decision,
      facts: await announceUpToDate(automation, decision, runs, context),
      status: automationStatus(runs, decision.facts.checkedAt, inputs?.reading),
      warnings: [
        ...automationWarnings(runs, spec.git.commit.messageTemplate, inputs?.reading),
        inputs && baseWarning(inputs),
      ],
    };
  },

  async finalize({ uid, facts }, context) {
    await withdraw(context, facts?.asked);
    await context.state.delete(imageRunsSlot(uid));
    return true;
  },
};
