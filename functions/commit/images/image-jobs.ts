import { attempt, earliest, groupBy, Problem, SECOND } from '#core/data';
import { admitAutomation, faultFor, type ImageJob, imageJobSchema } from '#core/images';
import { recordBell } from '#core/reconcile';
import { type Loaded, RecordReader, refOfKey } from '#core/records';
import { itemKeys, type JobEntry, membersOf, nextFailure } from '#core/state';
import type { JournalWork } from '../mirror/read/read-journal.ts';
import { LeaseLost } from '../publish/branch-lease.ts';
import { type Publisher, toIssue } from '../publish/publisher.ts';
import { type ImageRun, prepareUpdate } from './prepare-update.ts';
import { proposeUpdate } from './propose-update.ts';
import { RunLog } from './run-log.ts';

/** Publishes the update and stores its result, or gives the time until which it has to wait. Throws a `Problem`. */
async function publishUpdate(run: ImageRun, { id, basis }: ImageJob): Promise<number | undefined> {
  const { publisher, log, source, destinations, policies } = run;
  const { now } = publisher.services;
  const { pacedSince } = log.state;
  const outcome = await publisher.publish({
    isMirror: false,
    pacedSince,
    openIntents: () => log.openIntents(),
    prepare: () => prepareUpdate(run),
  });
  if (outcome.type === 'overtaken') {
    const refs = destinations.map(({ ref }) => ref).join(' or ');
    throw new Problem('Throttled', `Others moved ${refs} before each push; it will be tried again`);
  }
  if (outcome.type === 'paced') {
    if (pacedSince === undefined) await log.save({ pacedSince: now() });
    return outcome.until;
  }
  const { tip } = publisher;
  const { findings, isNeeded } = outcome.result;
  const failure = await proposeUpdate(run, isNeeded);
  const observed = { ...findings, revision: `${source.branch.spec.branch}@sha1:${tip}`, images: policies.images };
  await log.save({ run: { id, basis, at: now(), failure }, tip, observed, pacedSince: undefined });
  return undefined;
}

/** One run of an automation. Its failure is stored as its own, and is never the branch's. */
async function runAutomation(
  publisher: Publisher,
  reader: RecordReader,
  automation: Loaded<'ImageUpdateAutomation'>,
  job: ImageJob,
): Promise<number | undefined> {
  const { services, destination } = publisher;
  const { state, telemetry, now } = services;
  const log = await RunLog.open(publisher, automation);
  try {
    const { value: admitted } = await attempt(() =>
      admitAutomation(reader, automation, (group) => membersOf(state, group)),
    );
    // A grant or a setting has changed since the policies were read. The reconciler reports that, or asks again.
    if (admitted?.settings !== job.settings) return undefined;
    if (admitted.source.provider.spec.url !== destination.provider.spec.url) return now() + SECOND;
    return await publishUpdate({ ...admitted, publisher, reader, log, policies: job.policies }, job);
  } catch (error) {
    if (error instanceof LeaseLost) throw error;
    const issue = toIssue(services, automation.key, error);
    const failure = nextFailure(log.state.run?.failure, faultFor(automation, destination.provider, issue), now());
    telemetry.warn('An image update failed', { record: automation.key, reason: issue.reason, error: issue.message });
    const run = { id: job.id, basis: job.basis, at: now(), failure };
    await log.save({ run, tip: publisher.tip, pacedSince: undefined });
    return undefined;
  }
}

/** Gives the time until which the job has to wait, unless it is done with. */
async function runJob(publisher: Publisher, entry: JobEntry): Promise<number | undefined> {
  const { records, state, bells } = publisher.services;
  const reader = new RecordReader(records, state);
  const automation = await reader.load(refOfKey('ImageUpdateAutomation', entry.record));
  if (automation?.uid !== entry.uid) return undefined;
  const job = imageJobSchema.safeParse(entry.input).data;
  const wanted = job && !automation.problem && !automation.spec.suspend;
  const waitUntil = wanted ? await runAutomation(publisher, reader, automation, job) : undefined;
  if (waitUntil === undefined) await bells.ring(recordBell(automation.key));
  return waitUntil;
}

/**
 * Runs the newest job of each automation, which stands for its earlier ones. A job is run again if the function dies.
 * Gives the time at which a waiting one can go on.
 */
export async function runImageJobs(publisher: Publisher, jobs: JournalWork['jobs']): Promise<number | undefined> {
  const { services, destination } = publisher;
  let wakeAt: number | undefined;
  for (const entries of groupBy(jobs, ({ job }) => job.record).values()) {
    const newest = entries.at(-1);
    const waitUntil = newest && (await runJob(publisher, newest.job));
    const done = waitUntil === undefined ? entries : entries.slice(0, -1);
    await services.state.deleteMany(done.map(({ sk }) => itemKeys.journalEntry(destination.branch.key, sk)));
    wakeAt = earliest(wakeAt, waitUntil);
  }
  return wakeAt;
}
