import type { ObjectRef } from '#core/data';
import {
  type ApiRequest,
  type Change,
  type ChangeOf,
  isCollection,
  type JournaledChange,
  type LedgerEntry,
  timeOf,
} from '#core/state';
import type { Ledger } from '../lane/ledger.ts';
import type { Wait } from '../lane/waits.ts';
import type { PlanContext } from '../steps/observation.ts';

/** The ledger entry that stands for a namespace's contents. */
export function contentsOf(namespace: string): ObjectRef {
  return { group: '', resource: '', namespace, name: '' };
}

export function isByNamespaceController(change: Change): change is Change & { request: ApiRequest } {
  return (change.op === 'delete' || change.op === 'collection') && change.request.controller === 'namespace';
}

/** When something was last created in a namespace before its delete. That cannot be done while it is terminating. */
export function lastCreateBefore(
  items: readonly JournaledChange[],
  { object, request }: ChangeOf<'collection'>,
): number {
  return items.reduce((last, { change }) => {
    const isCreate =
      change.op === 'write' && change.request.verb === 'create' && change.object.namespace === object.namespace;
    return isCreate && timeOf(change) < request.startedAt ? Math.max(last, timeOf(change)) : last;
  }, 0);
}

type Deletion = NonNullable<LedgerEntry['deletion']>;

/** A second delete of a namespace that is already terminating changes nothing. */
function isRepeat(earlier: Deletion, change: ChangeOf<'collection'>, items: readonly JournaledChange[]): boolean {
  if (earlier.uid && change.uid) return earlier.uid === change.uid;
  const [from, at] = [earlier.request.startedAt, change.request.startedAt];
  return from <= at && at < (earlier.endedAt ?? Number.POSITIVE_INFINITY) && lastCreateBefore(items, change) <= from;
}

/** By namespace, oldest first, the deletion that the ledger has and those of this round. */
function deletionsOf(ledger: Ledger, items: readonly JournaledChange[]): Map<string, Deletion[]> {
  const deletes = items
    .filter(isCollection)
    .filter(({ change }) => change.cause === 'namespace-delete')
    .sort((a, b) => timeOf(a.change) - timeOf(b.change));
  const deletions = new Map<string, Deletion[]>();
  for (const { change } of deletes) {
    const { object, request, uid } = change;
    const known = deletions.get(object.namespace) ?? [ledger.get(contentsOf(object.namespace)).deletion ?? []].flat();
    if (!known.some((earlier) => isRepeat(earlier, change, items))) known.push({ request, uid });
    deletions.set(
      object.namespace,
      known.sort((a, b) => a.request.startedAt - b.request.startedAt),
    );
  }
  return deletions;
}

/** Gives the namespace controller's deletes to the user who deleted the namespace, and waits for that event. */
export function creditNamespaceDeletes(
  { now, grace }: PlanContext,
  before: Ledger,
  items: readonly JournaledChange[],
): { changes: JournaledChange[]; waits: Wait[]; ledger: Ledger } {
  const deletions = deletionsOf(before, items);
  const ledger = before.with(
    [...deletions].map(([namespace, all]) => ({ ...before.get(contentsOf(namespace)), deletion: all.at(-1) })),
  );
  const waits: Wait[] = [];
  const changes = items.flatMap((item) => {
    const { change } = item;
    if (!isByNamespaceController(change)) return item;
    const contents = contentsOf(change.object.namespace);
    const { startedAt, endedAt } = change.request;
    const known = deletions.get(contents.namespace) ?? [ledger.get(contents).deletion];
    const deletion = known.findLast((one) => one && one.request.startedAt <= startedAt);
    if (deletion && startedAt <= (deletion.endedAt ?? startedAt)) {
      const request = { ...deletion.request, withNamespace: true, startedAt, endedAt };
      return { ...item, change: { ...change, request } };
    }
    const until = item.receivedAt + grace;
    if (until <= now) return item;
    waits.push({ object: contents, changes: [item], until });
    return [];
  });
  return { changes, waits, ledger };
}
