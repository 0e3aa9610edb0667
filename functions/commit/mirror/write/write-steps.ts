import { messageOf, objectKey, Problem } from '#core/data';
import type { LedgerEntry } from '#core/state';
import { appliedOlderCommit, type ClaimNote, notesOfRefusal, notesOfStep } from '../claims/claim-report.ts';
import { failsBranch, type LaneContext } from '../lane/lane-context.ts';
import type { Ledger } from '../lane/ledger.ts';
import { refusedObjects, retryLater, setAside, type Wait } from '../lane/waits.ts';
import { nextEntry } from '../steps/next-entry.ts';
import { documentIdOf, type Step } from '../steps/step.ts';
import { type EditResult, editDocument } from './edit-document.ts';
import type { LaneOutput, MadeCommit } from './lane-output.ts';

/** What a lane's steps have come to so far. */
export interface Written {
  readonly ledger: Ledger;
  readonly commits: readonly MadeCommit[];
  /** For the steps that were refused, and those after them. */
  readonly waits: readonly Wait[];
  readonly notes: readonly ClaimNote[];
  /** By `objectKey`, for each object that was written, the fields that were kept out of Git. */
  readonly withheld: ReadonlyMap<string, readonly string[]>;
}

export function nothingWritten(ledger: Ledger): Written {
  return { ledger, commits: [], waits: [], notes: [], withheld: new Map() };
}

interface Done extends EditResult {
  readonly type: 'done';
  /** The ledger entry before the step. */
  readonly entry: LedgerEntry;
  readonly step: Step;
  readonly notes: readonly ClaimNote[];
}

/** Why the folder refuses something. A failure of the remote is the whole round's, and is thrown on. */
function refusalOf({ services, policy }: LaneContext, error: unknown): string {
  if (failsBranch(error)) throw error;
  if (error instanceof Problem) return error.message;
  services.telemetry.error('An edit failed unexpectedly', { target: policy.target.key, error });
  return `unexpected error: ${messageOf(error)}`;
}

async function carryOut(
  lane: LaneContext,
  output: LaneOutput,
  entry: LedgerEntry,
  step: Step,
): Promise<Done | { type: 'refused'; reason: string }> {
  let result: EditResult = { document: entry.document };
  let clusterIsBehind = false;
  try {
    if (step.action) {
      const folder = await output.folder();
      clusterIsBehind = await appliedOlderCommit(folder, step);
      result = await editDocument(lane, folder, entry, step.action);
    }
  } catch (error) {
    const reason = refusalOf(lane, error);
    const notes = notesOfRefusal(lane, entry, step, reason);
    return notes ? { type: 'done', entry, step, notes, ...result } : { type: 'refused', reason };
  }
  const facts = { changed: result.edit !== undefined, created: result.edit?.verb === 'Create', clusterIsBehind };
  return { type: 'done', entry, step, notes: notesOfStep(lane.planning, step, facts), ...result };
}

/** By `objectKey`, the entries after a group's steps, now that their commit is known. */
function entriesAfter(done: readonly Done[], commit: string): Map<string, LedgerEntry> {
  const entries = new Map<string, LedgerEntry>();
  for (const { entry, step, document, edit } of done) {
    const key = objectKey(step.object);
    entries.set(key, nextEntry(entries.get(key) ?? entry, step, { document, commit: edit && commit }));
  }
  return entries;
}

async function prefetch(output: LaneOutput, steps: readonly Step[]): Promise<void> {
  const ids = steps.flatMap(({ action }) => (action ? documentIdOf(action) : []));
  try {
    if (ids.length > 0) await (await output.folder()).prefetch(ids);
  } catch (error) {
    // A refusal comes again with the edit that it concerns, and is dealt with there.
    if (failsBranch(error)) throw error;
  }
}

/**
 * Makes a commit of each group that changes something. A step that is refused is set aside, and so are its object's
 * later steps. `message` replaces the description of people's commits.
 */
export async function writeSteps(
  lane: LaneContext,
  output: LaneOutput,
  before: Written,
  groups: readonly (readonly Step[])[],
  message?: string,
): Promise<Written> {
  const { now } = lane.planning;
  const entries = new Map<string, LedgerEntry>();
  const refused = refusedObjects(before.waits);
  const commits = [...before.commits];
  const waits = [...before.waits];
  const notes = [...before.notes];
  const withheld = new Map(before.withheld);
  await prefetch(output, groups.flat());
  for (const group of groups) {
    const done: Done[] = [];
    for (const step of group) {
      const { object, sources } = step;
      const key = objectKey(object);
      if (refused.has(key)) {
        waits.push(retryLater(now, object, sources));
        continue;
      }
      const outcome = await carryOut(lane, output, entries.get(key) ?? before.ledger.get(object), step);
      if (outcome.type === 'refused') {
        refused.add(key);
        waits.push(setAside(now, object, sources, outcome.reason));
        continue;
      }
      done.push(outcome);
      entries.set(key, nextEntry(outcome.entry, step, outcome));
      notes.push(...outcome.notes);
      if (outcome.withheld) withheld.set(key, outcome.withheld);
    }
    const made = await output.commit(done, message);
    if (!made) continue;
    commits.push(made);
    for (const [key, entry] of entriesAfter(done, made.commit)) entries.set(key, entry);
  }
  return { ledger: before.ledger.with([...entries.values()]), commits, waits, notes, withheld };
}
