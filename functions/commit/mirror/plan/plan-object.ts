import { typeName } from '#core/data';
import { compareVersions } from '#core/kube/metadata';
import {
  bodyOf,
  type Change,
  type ChangeOf,
  type JournaledChange,
  type LedgerEntry,
  requestOf,
  versionOf,
} from '#core/state';
import { eventsDueAt, isByPerson, type PlanContext, type Reading } from '../steps/observation.ts';
import type { Step } from '../steps/step.ts';
import { isStale } from './evidence.ts';
import { type HeldReading, holdReading, isHeldReading, isUnchanged, lacksBody, splitAt } from './hold-reading.ts';
import { ObjectPlan } from './object-plan.ts';
import { orderChanges } from './order-changes.ts';
import { awaitedByDeletes, hasRival, isDeletedByName, mayMatch } from './possible-deletes.ts';
import { type Taken, takeDelete, takeScale, takeWrite } from './take-event.ts';
import { takeCovered, takeFound, takeMissed, takeReading } from './take-reading.ts';
import { unconfirmedDeletes } from './unseen-changes.ts';

/** What becomes of one object's changes: steps for some, and perhaps a wait for the rest. */
export type Decision = { readonly steps: readonly Step[] } & (
  | { readonly type: 'complete' }
  /** Plan again, with a reading. */
  | { readonly type: 'needs-read'; readonly changes: readonly JournaledChange[] }
  | { readonly type: 'wait'; readonly changes: readonly JournaledChange[]; readonly until: number }
);

// The types whose count is known to be `spec.replicas`. A custom resource can keep it anywhere.
const SCALABLE = ['deployments.apps', 'statefulsets.apps', 'replicasets.apps', 'replicationcontrollers'];

/** A lower version from a request that began after the ledger's state was known. Only a restore can cause that. */
function wentBackwards(change: Change, { live, knownAt }: LedgerEntry): boolean {
  const order = compareVersions(versionOf(change) ?? '', live?.resourceVersion ?? '') ?? 0;
  return order < 0 && (requestOf(change)?.startedAt ?? 0) > knownAt;
}

/** Whether an inventory read the object between its delete and the time at which it was seen to be gone. */
function mayBeOfDeleted(change: ChangeOf<'found'>, entry: LedgerEntry): boolean {
  return !entry.live && change.readAt <= entry.knownAt && !isStale(entry, change, change.readAt);
}

/** Whether an earlier step commits this change's version with no author. It can be credited once that commit exists. */
function isInUnmadeCommit({ steps }: ObjectPlan, change: Change): boolean {
  const { action, credit } = steps.findLast((step) => step.action) ?? {};
  return action?.type === 'write' && !credit?.author && action.seen.live.resourceVersion === versionOf(change);
}

/** Takes a change if it says enough by itself. `unread` holds the earlier ones that did not. */
function take(
  plan: ObjectPlan,
  item: JournaledChange,
  unread: readonly JournaledChange[],
  all: readonly JournaledChange[],
): Taken {
  const { change } = item;
  const { entry, context } = plan;
  const request = requestOf(change);
  if (request && request.endedAt < (entry.restoredAt ?? 0)) {
    plan.report(item, request, 'ClusterRestored', 'is in no commit: the cluster was restored to a state before it');
    return { type: 'taken' };
  }
  const needsRead = { type: 'needs-read' } as const;
  if (wentBackwards(change, entry)) return needsRead;
  if (request && isInUnmadeCommit(plan, change)) return { type: 'wait', until: context.now };
  const body = bodyOf(change);
  const hasUsableBody = body !== undefined && context.isMirroredVersion(change.object, body);
  switch (change.op) {
    case 'write':
      return hasUsableBody ? takeWrite(plan, item, change.request, body, unread) : needsRead;
    case 'delete': {
      const mayBeRelabelled = unread.some((one) => one.change.op !== 'delete');
      if (item.listed && !mayMatch(change, entry, mayBeRelabelled)) return { type: 'taken' };
      if (item.listed && isDeletedByName(change, entry, all)) {
        plan.skip([item]);
        return { type: 'taken' };
      }
      const isContested = item.listed && (unread.length > 0 || hasRival(change, entry, all));
      if (change.uid === undefined || change.dryRun || isContested) return needsRead;
      return takeDelete(plan, item, change.request, change.uid, unread);
    }
    case 'scale':
      if (unread.length > 0 || entry.live?.uid !== change.uid || !SCALABLE.includes(typeName(change.object)))
        return needsRead;
      // Only the object can tell why a person's scale is left out.
      if ((entry.live.outOfScope || entry.unwritten) && isByPerson(context, change.request)) return needsRead;
      takeScale(plan, item, change, entry.live);
      return { type: 'taken' };
    case 'found':
      if (!hasUsableBody || unread.length > 0 || mayBeOfDeleted(change, entry)) return needsRead;
      takeFound(plan, item, change, body);
      return { type: 'taken' };
    case 'missed':
      takeMissed(plan, item, change);
      return { type: 'taken' };
    case 'collection':
    case 'read':
      throw new Error(`A ${change.op} is not planned by itself`);
  }
}

/** Adds steps for the changes to the plan. With `mayHold`, a reading waits for the events that it may be ahead of. */
function planChanges(
  plan: ObjectPlan,
  changes: readonly JournaledChange[],
  reading: Reading | undefined,
  mayHold: boolean,
): Decision {
  const { steps } = plan;
  const ordered = orderChanges(changes, [...plan.entry.auditIds, ...(plan.entry.recordedIds ?? [])]);
  let unread: JournaledChange[] = [];
  for (const [index, item] of ordered.entries()) {
    const taken = take(plan, item, unread, ordered);
    if (taken.type === 'wait') return { ...taken, steps, changes: [...unread, ...ordered.slice(index)] };
    if (taken.type === 'needs-read') unread.push(...takeCovered(plan, [item]));
    if (taken.type === 'taken-with-unread') unread = [];
  }
  if (unread.length === 0) return { type: 'complete', steps };
  if (!reading) return { type: 'needs-read', steps, changes: unread };
  const hold = mayHold ? holdReading(plan, unread, reading) : undefined;
  if (hold) return { type: 'wait', steps, changes: [...unread, hold.held], until: hold.until };
  const waiting = takeReading(plan, unread, reading);
  return waiting ? { type: 'wait', steps, ...waiting } : { type: 'complete', steps };
}

/** Plans the changes up to a held reading with that reading, and the later ones with a new one. */
function planAround(
  plan: ObjectPlan,
  held: HeldReading,
  changes: readonly JournaledChange[],
  reading?: Reading,
): Decision {
  const all = [...changes, held];
  const until = eventsDueAt(plan.context, held.change.endedAt);
  if (until) return { type: 'wait', steps: [], changes: all, until };
  const sides = splitAt(held, changes);
  let earlier: Reading | undefined = held.change;
  if (lacksBody(held)) {
    if (!reading) return { type: 'needs-read', steps: [], changes: all };
    earlier = isUnchanged(plan, held, reading) ? { ...held.change, body: reading.body } : undefined;
  }
  // An object that keeps changing is read and held again, but only until the grace of its oldest change ends.
  if (!sides || !earlier)
    return planChanges(
      plan,
      changes,
      reading,
      changes.every((item) => plan.graceEnd(item)),
    );
  const first = planChanges(plan, sides.before, earlier, false);
  if (first.type !== 'complete') return { ...first, changes: [...first.changes, held, ...sides.after] };
  return planChanges(plan, sides.after, reading, true);
}

/** Decides what one object's changes do to its ledger entry and its document. Pure. */
export function planObject(
  entry: LedgerEntry,
  changes: readonly JournaledChange[],
  context: PlanContext,
  reading?: Reading,
): Decision {
  const until = awaitedByDeletes(entry, changes, context);
  if (until) return { type: 'wait', steps: [], changes, until };
  const plan = new ObjectPlan(entry, context);
  const held = changes.find(isHeldReading);
  const others = changes.filter((item) => !isHeldReading(item));
  // The repair of a rewind can have read the object since.
  const isCurrent = held && held.change.endedAt >= entry.seenAt;
  const decision = isCurrent ? planAround(plan, held, others, reading) : planChanges(plan, others, reading, true);
  return { ...decision, steps: [...decision.steps, ...unconfirmedDeletes(context, entry, plan.entry, decision.steps)] };
}
