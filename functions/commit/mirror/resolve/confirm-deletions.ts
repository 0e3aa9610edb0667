import { attempt, groupBy, objectKey, typeName } from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import {
  type ChangeOf,
  isCollection,
  type JournaledChange,
  type JournaledCollection,
  requestId,
  timeOf,
} from '#core/state';
import type { ClusterReader } from '../lane/cluster-reader.ts';
import type { Ledger } from '../lane/ledger.ts';
import { wholeSecond } from '../steps/observation.ts';
import { createsIn } from './namespace-deletion.ts';

/** Whether the namespace or CRD, as it is now, shows that this request did not delete it. */
async function isDisproved(
  cluster: ClusterReader,
  { cause, object, request }: ChangeOf<'collection'>,
): Promise<boolean> {
  const { value } = await attempt(() =>
    cause === 'crd-delete' ? cluster.definition(typeName(object)) : cluster.namespace(object.namespace),
  );
  if (!value) return false;
  const { createdAt = 0, deletedAt } = readMetadata(value);
  if (createdAt > request.startedAt) return false;
  return deletedAt === undefined || deletedAt > request.endedAt || deletedAt < wholeSecond(request.startedAt);
}

/**
 * Of the deletes of one namespace or CRD, oldest first: the first for each uid that an event names, or else the last
 * that the cluster does not disprove.
 */
async function realDeletes(
  cluster: ClusterReader,
  deletes: readonly JournaledCollection[],
): Promise<JournaledCollection[]> {
  const certain = deletes.filter(({ change }) => change.uid);
  if (certain.length > 0)
    return [...groupBy(certain, ({ change }) => change.uid).values()].flatMap((same) => same.slice(0, 1));
  for (const item of deletes.toReversed()) {
    if (!(await isDisproved(cluster, item.change))) return [item];
  }
  return [];
}

/**
 * A namespace or CRD delete with no body may have been a dry run, and would then be credited with someone else's
 * deletion. Leaves out those that deleted nothing.
 */
export async function confirmDeletions(
  cluster: ClusterReader,
  ledger: Ledger,
  items: readonly JournaledChange[],
): Promise<{ changes: JournaledChange[]; unconfirmed: JournaledCollection[] }> {
  const deletes = items
    .filter(isCollection)
    .filter(({ change }) => change.cause === 'namespace-delete' || change.cause === 'crd-delete')
    .sort((a, b) => timeOf(a.change) - timeOf(b.change));
  if (deletes.length === 0) return { changes: [...items], unconfirmed: [] };
  const lastCreateBefore = createsIn(ledger, items);
  const dropped = new Set<JournaledChange>(deletes);
  const lifetimeOf = ({ change }: JournaledCollection): string =>
    `${objectKey(change.object)} ${change.uid ? '' : lastCreateBefore(change)}`;
  for (const group of groupBy(deletes, lifetimeOf).values()) {
    for (const item of await realDeletes(cluster, group)) dropped.delete(item);
  }
  const real = new Set(deletes.filter((item) => !dropped.has(item)).map(({ change }) => requestId(change.request)));
  return {
    changes: items.filter((item) => !dropped.has(item)),
    unconfirmed: deletes.filter(({ change }) => !change.uid && !real.has(requestId(change.request))),
  };
}
