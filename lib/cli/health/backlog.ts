import { groupBy, objectKey } from '#core/data';
import { type JournaledChange, journalEntrySchema, partitions, prefixes } from '#core/state';
import type { RecordAccess, Target } from '../record-access.ts';

export const NO_STATE = 'your AWS identity may not read the state table';

const MAX_ENTRIES = 200;

export interface Backlog {
  readonly changes: number;
  /** The journal holds more than was counted. */
  readonly truncated: boolean;
  /** How long the oldest change has waited. */
  readonly lagMs: number;
}

/** Counts each request. Inventories report a change again, so an object with only their findings counts as one. */
function countChanges(waiting: readonly JournaledChange[]): number {
  const byObject = groupBy(waiting, ({ change }) => objectKey(change.object));
  const requests = [...byObject.values()].map((changes) => changes.filter(({ change }) => 'request' in change).length);
  return requests.reduce((sum, count) => sum + Math.max(count, 1), 0);
}

/** What a target has journaled and not published. `undefined` without the state table. */
export async function backlogOf(access: RecordAccess, target: Target): Promise<Backlog | undefined> {
  if (!access.hasState) return undefined;
  const branch = target.facts?.routed?.branch;
  const range = { pk: partitions.journal(branch ?? ''), prefix: prefixes.lane(target.uid), pageSize: MAX_ENTRIES + 1 };
  const waiting: JournaledChange[] = [];
  let entries = 0;
  for await (const entry of access.installation.state.queryAny(journalEntrySchema, range)) {
    entries++;
    if (entries > MAX_ENTRIES) break;
    // The committer quarantines an entry that cannot be read, and the target's status then names it.
    if ('value' in entry && entry.value.type === 'changes') waiting.push(...entry.value.changes);
  }
  const oldest = waiting.reduce((time, { receivedAt }) => Math.min(time, receivedAt), Date.now());
  return { changes: countChanges(waiting), truncated: entries > MAX_ENTRIES, lagMs: Date.now() - oldest };
}
