import { earliest } from '#core/data';
import type { RecordReader } from '#core/records';
import type { RecordServices } from '#core/remotes';
import {
  endOfLane,
  type JobEntry,
  type JournalEntry,
  journalEntrySchema,
  parseJournalKey,
  partitions,
  type StateTable,
  type Stored,
} from '#core/state';
import { LanePolicies, type LaneState } from '../lane/lane-policy.ts';
import { type LaneWork, laneWork } from './lane-work.ts';

// One round holds this much JSON text in memory. Past the total, each further lane still gets one entry.
const MAX_LANE_TEXT = 16_000_000;
const MAX_TOTAL_TEXT = 24_000_000;
const PAGE_SIZE = 25;

export interface JournalWork {
  readonly readAt: number;
  readonly lanes: readonly LaneWork[];
  readonly jobs: readonly { sk: string; job: JobEntry }[];
  /** Keys of entries whose target or provider no longer exists. */
  readonly obsolete: readonly string[];
  /** When more becomes ready. */
  readonly wakeAt?: number;
}

export function hasNoWork({ lanes, jobs, obsolete }: JournalWork): boolean {
  return lanes.length === 0 && jobs.length === 0 && obsolete.length === 0;
}

/** A branch's entries in order. Once `skips` holds an entry's lane, the rest of that lane is not read. */
async function* entriesOf(
  state: StateTable,
  branch: string,
  skips: ReadonlySet<string>,
): AsyncGenerator<Stored<JournalEntry>> {
  let after: string | undefined;
  do {
    const entries = state.query(journalEntrySchema, { pk: partitions.journal(branch), after, pageSize: PAGE_SIZE });
    after = undefined;
    for await (const entry of entries) {
      yield entry;
      const { lane } = parseJournalKey(entry.sk);
      if (!skips.has(lane)) continue;
      after = endOfLane(lane);
      break;
    }
  } while (after);
}

/**
 * Reads what is due in a branch's journal, stepping over lanes that are held and entries whose time has not come.
 * `share` is the part of a full round to read. `reader` may hold records that were just read.
 */
export async function readJournal(
  services: RecordServices,
  branch: string,
  { reader, share = 1 }: { reader?: RecordReader; share?: number } = {},
): Promise<JournalWork> {
  const now = services.now();
  const policies = new LanePolicies(services, branch, reader);
  const lanes = new Map<string, { state: LaneState; entries: Stored<JournalEntry>[]; size: number; next?: string }>();
  const skips = new Set<string>();
  const jobs: { sk: string; job: JobEntry }[] = [];
  const obsolete: string[] = [];
  let wakeAt: number | undefined;
  let total = 0;
  for await (const entry of entriesOf(services.state, branch, skips)) {
    const { sk, value, size } = entry;
    if (value.type === 'job') {
      jobs.push({ sk, job: value });
      continue;
    }
    const { lane: id, dueAt } = parseJournalKey(sk);
    const lane = lanes.get(id) ?? { state: await policies.stateOf({ id, target: value.target }), entries: [], size: 0 };
    lanes.set(id, lane);
    const isFull = lane.size > MAX_LANE_TEXT * share || (lane.size > 0 && total > MAX_TOTAL_TEXT * share);
    if (lane.state.type === 'held') {
      skips.add(id);
    } else if (lane.state.type !== 'open' || lane.state.policy.cluster.uid !== value.cluster) {
      obsolete.push(sk);
    } else if (dueAt > now || isFull) {
      wakeAt = earliest(wakeAt, Math.max(dueAt, now));
      lane.next = sk;
      skips.add(id);
    } else {
      lane.entries.push(entry);
      lane.size += size;
      total += size;
    }
  }
  const read = [...lanes.values()].flatMap(({ state, entries, next }) =>
    state.type === 'open' ? laneWork(state.policy, entries, next, now) : [],
  );
  return {
    readAt: now,
    lanes: read.filter(({ changes, cycles, requests }) => changes.length + cycles.length + requests.length > 0),
    jobs,
    obsolete,
    wakeAt: earliest(wakeAt, ...read.map(({ heldUntil }) => heldUntil)),
  };
}
