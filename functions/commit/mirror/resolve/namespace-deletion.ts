import type { ObjectRef } from '#core/data';
import { type ApiRequest, type Change, isCollection, type JournaledChange, timeOf } from '#core/state';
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

/** The ledger with who deleted each namespace. A second delete of one that is already terminating changes nothing. */
function withDeleters(before: Ledger, items: readonly JournaledChange[]): Ledger {
  const deletes = items
    .filter(isCollection)
    .filter(({ change }) => change.cause === 'namespace-delete')
    .sort((a, b) => timeOf(a.change) - timeOf(b.change));
  let ledger = before;
  for (const { object, request } of deletes.map(({ change }) => change)) {
    const entry = ledger.get(contentsOf(object.namespace));
    const { deletion } = entry;
    const wasTerminating =
      deletion &&
      deletion.request.startedAt <= request.startedAt &&
      request.startedAt < (deletion.endedAt ?? Number.POSITIVE_INFINITY);
    if (!wasTerminating) ledger = ledger.with([{ ...entry, deletion: { request } }]);
  }
  return ledger;
}

/** Gives the namespace controller's deletes to the user who deleted the namespace, and waits for that event. */
export function creditNamespaceDeletes(
  { now, grace }: PlanContext,
  before: Ledger,
  items: readonly JournaledChange[],
): { changes: JournaledChange[]; waits: Wait[]; ledger: Ledger } {
  const ledger = withDeleters(before, items);
  const waits: Wait[] = [];
  const changes = items.flatMap((item) => {
    const { change } = item;
    if (!isByNamespaceController(change)) return item;
    const contents = contentsOf(change.object.namespace);
    const { deletion } = ledger.get(contents);
    const { startedAt, endedAt } = change.request;
    if (deletion && startedAt >= deletion.request.startedAt && startedAt <= (deletion.endedAt ?? startedAt))
      return { ...item, change: { ...change, request: { ...deletion.request, startedAt, endedAt } } };
    const until = item.receivedAt + grace;
    if (until <= now) return item;
    waits.push({ object: contents, changes: [item], until });
    return [];
  });
  return { changes, waits, ledger };
}
