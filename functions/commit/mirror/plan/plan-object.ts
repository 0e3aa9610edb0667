import { typeName } from '#core/data';
import { compareVersions } from '#core/kube/metadata';
import { bodyOf, type Change, type JournaledChange, type LedgerEntry, requestOf, versionOf } from '#core/state';
import type { PlanContext, Reading } from '../steps/observation.ts';
import type { Step } from '../steps/step.ts';
import { ObjectPlan } from './object-plan.ts';
import { orderChanges } from './order-changes.ts';
import { type Taken, takeDelete, takeScale, takeWrite } from './take-event.ts';
import { takeFound, takeMissed, takeReading } from './take-reading.ts';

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

/** Takes a change if it says enough by itself. `unread` holds the earlier ones that did not. */
function take(plan: ObjectPlan, item: JournaledChange, unread: readonly JournaledChange[]): Taken {
  const { change } = item;
  const { entry, context } = plan;
  const request = requestOf(change);
  if (request && request.endedAt < (entry.restoredAt ?? 0)) {
    plan.skip([item]);
    return { type: 'taken' };
  }
  const needsRead = { type: 'needs-read' } as const;
  if (wentBackwards(change, entry)) return needsRead;
  const body = bodyOf(change);
  const hasUsableBody = body !== undefined && context.isMirroredVersion(change.object, body);
  switch (change.op) {
    case 'write':
      return hasUsableBody ? takeWrite(plan, item, change.request, body, unread) : needsRead;
    case 'delete':
      return change.uid === undefined ? needsRead : takeDelete(plan, item, change.request, change.uid, unread);
    case 'scale':
      if (unread.length > 0 || entry.live?.uid !== change.uid || !SCALABLE.includes(typeName(change.object)))
        return needsRead;
      takeScale(plan, item, change, entry.live);
      return { type: 'taken' };
    case 'found':
      if (!hasUsableBody || unread.length > 0) return needsRead;
      takeFound(plan, item, change, body);
      return { type: 'taken' };
    case 'missed':
      takeMissed(plan, item, change);
      return { type: 'taken' };
    case 'collection':
      throw new Error('A collection has to be expanded before it is planned');
  }
}

/** Decides what one object's changes do to its ledger entry and its document. Pure. */
export function planObject(
  entry: LedgerEntry,
  changes: readonly JournaledChange[],
  context: PlanContext,
  reading?: Reading,
): Decision {
  const plan = new ObjectPlan(entry, context);
  const { steps } = plan;
  const ordered = orderChanges(changes, entry.auditIds);
  let unread: JournaledChange[] = [];
  for (const [index, item] of ordered.entries()) {
    const taken = take(plan, item, unread);
    if (taken.type === 'wait') return { ...taken, steps, changes: [...unread, ...ordered.slice(index)] };
    if (taken.type === 'needs-read') unread.push(item);
    if (taken.type === 'taken-with-unread') unread = [];
  }
  if (unread.length === 0) return { type: 'complete', steps };
  if (!reading) return { type: 'needs-read', steps, changes: unread };
  const waiting = takeReading(plan, unread, reading);
  return waiting ? { type: 'wait', steps, ...waiting } : { type: 'complete', steps };
}
