import pLimit from 'p-limit';
import { attempt, errorName, groupBy, objectKey } from '#core/data';
import { asReadBack, isStorable, type JournaledChange, type LedgerEntry } from '#core/state';
import { failsBranch, type LaneContext } from '../lane/lane-context.ts';
import type { Ledger } from '../lane/ledger.ts';
import { retryRead, setAside, type Wait } from '../lane/waits.ts';
import type { Step } from '../steps/step.ts';
import { planObject } from './plan-object.ts';

const PARALLEL_READS = 8;
const UNSTORABLE = 'its kind, uid, versions or counts are too large to store; check what sends its events';

/** Each object's steps in order, and the changes that cannot be decided yet. */
export interface Planned {
  readonly steps: readonly (readonly Step[])[];
  readonly waits: readonly Wait[];
}

/** Plans one object, reading the cluster only if its events do not say enough. */
async function planWithReads(
  { cluster, planning }: LaneContext,
  entry: LedgerEntry,
  items: readonly JournaledChange[],
): Promise<{ steps: readonly Step[]; wait?: Wait }> {
  const { object } = entry;
  const { now } = planning;
  const labels = await attempt(() => cluster.loadNamespaceLabels(object));
  if (labels.issue) return { steps: [], wait: retryRead(now, object, items, labels.issue) };
  let decision = planObject(entry, items, planning);
  if (decision.type === 'needs-read') {
    const { steps, changes } = decision;
    const { value: reading, issue } = await attempt(() => cluster.read(object));
    if (issue?.reason === 'Invalid') return { steps, wait: setAside(now, object, changes, issue.message) };
    if (issue) return { steps, wait: retryRead(now, object, changes, issue) };
    decision = planObject(entry, items, planning, reading);
  }
  if (decision.type !== 'wait') return { steps: decision.steps };
  return { steps: decision.steps, wait: { object, changes: decision.changes, until: decision.until } };
}

/** Turns changes that name their objects into steps. An object that planning cannot take is set aside alone. */
export async function planLane(
  lane: LaneContext,
  ledger: Ledger,
  changes: readonly JournaledChange[],
): Promise<Planned> {
  const byEntry = groupBy(changes, ({ change }) => ledger.get(change.object));
  const plans = await pLimit(PARALLEL_READS).map(byEntry, async ([entry, items]) => {
    try {
      const plan = await planWithReads(lane, entry, items);
      if (plan.steps.every(({ update }) => isStorable({ ...entry, ...update }))) return plan;
      // Read back, the object may be sound where its event was not.
      const bodiless = items.map((item) => ({ ...item, change: asReadBack(item.change) }));
      return { steps: [], wait: setAside(lane.planning.now, entry.object, bodiless, UNSTORABLE) };
    } catch (error) {
      if (failsBranch(error)) throw error;
      // The message may quote the object, which can be a Secret.
      const name = errorName(error) || 'error';
      lane.services.telemetry.error('Planning failed unexpectedly', { object: objectKey(entry.object), name });
      return { steps: [], wait: setAside(lane.planning.now, entry.object, items, `unexpected ${name} while planning`) };
    }
  });
  return { steps: plans.map(({ steps }) => steps), waits: plans.flatMap(({ wait }) => wait ?? []) };
}
