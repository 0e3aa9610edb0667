import { earliest } from '#core/data';
import type { RecordReader } from '#core/records';
import type { RecordServices } from '#core/remotes';
import {
  type CycleReport,
  endOfLane,
  groupNames,
  type JobEntry,
  type JournalEntry,
  type JournaledChange,
  journalEntrySchema,
  journalSlot,
  type Member,
  membersOf,
  type Put,
  parseJournalKey,
  partitions,
  putOf,
  type Stored,
} from '#core/state';
import { type LanePolicy, resolveLane } from '../lane/lane-policy.ts';
import { openBursts } from '../plan/commit-window.ts';

// One round holds this much JSON text in memory. Past the total, each further lane still gets one entry.
const MAX_LANE_TEXT = 16_000_000;
const MAX_TOTAL_TEXT = 24_000_000;
const PAGE_SIZE = 25;

/** What one lane has ready for this round. */
export interface LaneWork {
  readonly policy: LanePolicy;
  readonly changes: JournaledChange[];
  readonly cycles: { sk: string; report: CycleReport }[];
  readonly requests: { record: string; uid: string; message?: string }[];
  /** Someone is waiting, so no window or grace applies. */
  readonly urgent: boolean;
  /** Keys of all entries read, and of those taken whole; and the entries cut down to the changes that stay. */
  readonly read: ReadonlySet<string>;
  readonly consumed: string[];
  readonly remainders: Put[];
  /** The key of the first entry that was left for later. */
  readonly next?: string;
}

interface LaneEntries {
  readonly policy: Awaited<ReturnType<typeof resolveLane>>;
  readonly entries: Stored<JournalEntry>[];
  size: number;
  next?: string;
}

export interface JournalWork {
  readonly readAt: number;
  readonly lanes: LaneWork[];
  readonly jobs: { sk: string; job: JobEntry }[];
  /** Keys of entries whose target or provider no longer exists. */
  readonly void: string[];
  /** When more becomes ready. */
  readonly wakeAt?: number;
}

function takeReady(
  policy: LanePolicy,
  { entries, next }: LaneEntries,
  now: number,
): { work: LaneWork; until?: number } {
  const cycles = entries.flatMap(({ sk, value }) => (value.type === 'cycle' ? { sk, report: value.report } : []));
  const urgent = cycles.some(({ report }) => report.urgent);
  // A reconciler that died after journaling a request journals it again.
  const asked = entries.flatMap(({ value }) => (value.type === 'request' ? value : []));
  const requests = [...new Map(asked.map((request) => [request.uid, request])).values()];
  const all = entries.flatMap(({ value }) => (value.type === 'changes' ? value.changes : []));
  const { held, until } = openBursts(
    all,
    urgent || requests.length > 0 ? 0 : policy.destination.provider.spec.push.commitWindow,
    now,
  );
  const [consumed, remainders]: [string[], Put[]] = [[], []];
  for (const { sk, value } of entries) {
    if (value.type === 'request') consumed.push(sk);
    if (value.type !== 'changes') continue;
    const changes = value.changes.filter((item) => held.has(item));
    if (changes.length === 0) consumed.push(sk);
    else if (changes.length < value.changes.length)
      remainders.push(putOf(journalSlot(policy.lane.branch, sk), { ...value, changes }));
  }
  const changes = all.filter((item) => !held.has(item));
  return {
    work: {
      policy,
      changes,
      cycles,
      requests,
      urgent,
      read: new Set(entries.map(({ sk }) => sk)),
      consumed,
      remainders,
      next,
    },
    until,
  };
}

/**
 * Reads what is due in a branch's journal, stepping over lanes that are held and entries whose time has not come.
 * `share` is the part of a full round to read.
 */
export async function readJournal(
  services: RecordServices,
  reader: RecordReader,
  branch: string,
  share: number = 1,
): Promise<JournalWork> {
  const { state } = services;
  const now = services.now();
  let members: Promise<Member[]> | undefined;
  const folders = (): Promise<Member[]> => (members ??= membersOf(state, groupNames.folders(branch)));
  const lanes = new Map<string, LaneEntries>();
  const [gone, jobs]: [string[], JournalWork['jobs']] = [[], []];
  let wakeAt: number | undefined;
  let total = 0;

  /** `false` to step over the rest of the entry's lane. */
  async function take(entry: Stored<JournalEntry>): Promise<boolean> {
    const { sk, value, size } = entry;
    const { lane: id, dueAt } = parseJournalKey(sk);
    if (value.type === 'job') return jobs.push({ sk, job: value }) > 0;
    const lane: LaneEntries = lanes.get(id) ?? {
      policy: await resolveLane(services, reader, folders, { id, target: value.target }),
      entries: [],
      size: 0,
    };
    lanes.set(id, lane);
    if (lane.policy === 'held') return false;
    if (lane.policy === 'void' || lane.policy.cluster.uid !== value.cluster) return gone.push(sk) > 0;
    const full = lane.size > MAX_LANE_TEXT * share || (lane.size > 0 && total > MAX_TOTAL_TEXT * share);
    if (dueAt > now || full) {
      wakeAt = earliest(wakeAt, Math.max(dueAt, now));
      lane.next = sk;
      return false;
    }
    lane.entries.push(entry);
    lane.size += size;
    total += size;
    return true;
  }

  for (let after: string | undefined, done = false; !done; ) {
    done = true;
    for await (const entry of state.query(journalEntrySchema, {
      pk: partitions.journal(branch),
      after,
      pageSize: PAGE_SIZE,
    })) {
      if (await take(entry)) continue;
      after = endOfLane(parseJournalKey(entry.sk).lane);
      done = false;
      break;
    }
  }
  const ready = [...lanes.values()].flatMap((lane) =>
    typeof lane.policy === 'string' ? [] : takeReady(lane.policy, lane, now),
  );
  return {
    lanes: ready
      .map(({ work }) => work)
      .filter(({ changes, cycles, requests }) => changes.length + cycles.length + requests.length > 0),
    readAt: now,
    jobs,
    void: gone,
    wakeAt: ready.reduce((time, { until }) => earliest(time, until), wakeAt),
  };
}
