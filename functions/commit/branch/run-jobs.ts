import { groupBy } from '#core/data';
import { type Kind, parseRecordKey, type RecordRef } from '#core/records';
import { type JobEntry, partitions } from '#core/state';
import { JOBS } from '../jobs.ts';
import type { JournalWork } from './read-journal.ts';
import type { BranchRound } from './round.ts';

/**
 * Work other than mirroring that has to go through the branch's one writer. It does its own push, after
 * `turn.check()`, and stores its own result. It is run again if it throws or the function dies, so it must be safe to
 * repeat. Giving a time leaves it in the journal until then.
 */
export type Job = (round: BranchRound, ref: RecordRef, entry: JobEntry) => Promise<number | undefined>;

export type Jobs = { readonly [K in Kind]?: Job };

/** Runs the newest job of each record; it stands for the earlier ones. Gives the time at which one wants to go on. */
export async function runJobs(round: BranchRound, jobs: JournalWork['jobs']): Promise<(number | undefined)[]> {
  const times: (number | undefined)[] = [];
  for (const entries of groupBy(jobs, ({ job }) => job.record).values()) {
    const job = entries.at(-1)?.job;
    const ref = job && parseRecordKey(job.record);
    const again = job && ref ? await JOBS[ref.kind]?.(round, ref, job) : undefined;
    const done = again === undefined ? entries : entries.slice(0, -1);
    await round.services.state.deleteMany(
      done.map(({ sk }) => ({ pk: partitions.journal(round.destination.branch.key), sk })),
    );
    times.push(again);
  }
  return times;
}
