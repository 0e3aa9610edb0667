import { groupBy, type ObjectRef, SECOND } from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import {
  type ApiRequest,
  bodyOf,
  type Change,
  type ChangeOf,
  isCollection,
  type JournaledChange,
  type LedgerEntry,
  requestOf,
  timeOf,
} from '#core/state';
import type { Ledger } from '../lane/ledger.ts';
import type { Wait } from '../lane/waits.ts';
import type { PlanContext } from '../steps/observation.ts';

// The API server's admission goes by a cached namespace, so a create can succeed just after its delete.
const CREATE_LAG = SECOND;

/** The ledger entry that stands for a namespace's contents. */
export function contentsOf(namespace: string): ObjectRef {
  return { group: '', resource: '', namespace, name: '' };
}

export function isByNamespaceController(change: Change): change is Change & { request: ApiRequest } {
  return (change.op === 'delete' || change.op === 'collection') && change.request.controller === 'namespace';
}

type LastCreateBefore = (change: { object: ObjectRef; request: ApiRequest }) => number;

/**
 * Tells when something was last created in a request's namespace before it, by these changes and their objects' ledger
 * entries. That cannot be done while the namespace is terminating.
 */
export function createsIn(ledger: Ledger, items: readonly JournaledChange[]): LastCreateBefore {
  const timesOf = ({ change }: JournaledChange): number[] => {
    const { live, history } = ledger.get(change.object);
    const own = requestOf(change)?.verb === 'create' ? { createdAt: timeOf(change) } : readMetadata(bodyOf(change));
    return [own, live, ...history].map((state) => state?.createdAt ?? 0);
  };
  const groups = groupBy(items, ({ change }) => change.object.namespace);
  const times = new Map([...groups].map(([namespace, group]) => [namespace, [...new Set(group.flatMap(timesOf))]]));
  return ({ object, request }) =>
    (times.get(object.namespace) ?? []).reduce((last, at) => (at < request.startedAt ? Math.max(last, at) : last), 0);
}

/** What is created after this time is in a later namespace of the same name. */
export function closedAt(deletion: ApiRequest): number {
  return deletion.endedAt + CREATE_LAG;
}

type Deletion = NonNullable<LedgerEntry['deletion']>;

/** A second delete of a namespace that is already terminating changes nothing. */
function isRepeat(earlier: Deletion, change: ChangeOf<'collection'>, lastCreate: number): boolean {
  if (earlier.uid && change.uid) return earlier.uid === change.uid;
  const [from, at] = [earlier.request.startedAt, change.request.startedAt];
  return from <= at && at < (earlier.endedAt ?? Number.POSITIVE_INFINITY) && lastCreate <= from;
}

/** By namespace, oldest first, the deletion that the ledger has and those of this round. */
function deletionsOf(
  ledger: Ledger,
  items: readonly JournaledChange[],
  lastCreateBefore: LastCreateBefore,
): Map<string, Deletion[]> {
  const deletes = items
    .filter(isCollection)
    .filter(({ change }) => change.cause === 'namespace-delete')
    .sort((a, b) => timeOf(a.change) - timeOf(b.change));
  const deletions = new Map<string, Deletion[]>();
  for (const { change } of deletes) {
    const { object, request, uid } = change;
    const known = deletions.get(object.namespace) ?? [ledger.get(contentsOf(object.namespace)).deletion ?? []].flat();
    const lastCreate = lastCreateBefore(change);
    if (!known.some((earlier) => isRepeat(earlier, change, lastCreate))) known.push({ request, uid });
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
  if (!items.some(({ change }) => change.op === 'collection' || isByNamespaceController(change)))
    return { changes: [...items], waits: [], ledger: before };
  const lastCreateBefore = createsIn(before, items);
  const deletions = deletionsOf(before, items, lastCreateBefore);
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
    const isUnderWay = deletion && startedAt <= (deletion.endedAt ?? startedAt);
    if (isUnderWay && lastCreateBefore(change) <= closedAt(deletion.request)) {
      // The namespace's own delete has the same list made.
      if (change.op === 'collection') return [];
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
