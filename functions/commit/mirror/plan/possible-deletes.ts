import { parseSelector, selects } from '#core/rules';
import { type ChangeOf, type JournaledChange, type LedgerEntry, requestOf, timeOf } from '#core/state';
import { eventsDueAt, isByPerson, type PlanContext } from '../steps/observation.ts';

// A list shows only that an object is gone. These decide whether a request that names no object can have deleted it.

/** Whether a collection delete's selectors can have matched. `mayBeRelabelled` says that the ledger's labels may be old. */
export function mayMatch(
  { object, labelSelector = '', fieldSelector = '' }: ChangeOf<'delete'>,
  { live }: LedgerEntry,
  mayBeRelabelled: boolean,
): boolean {
  const fields = { 'metadata.name': object.name, 'metadata.namespace': object.namespace };
  const byField = (parseSelector(fieldSelector) ?? []).filter(({ key }) => Object.hasOwn(fields, key));
  const labels = mayBeRelabelled ? undefined : live?.labels;
  return selects(byField, fields) && (!labels || selects(parseSelector(labelSelector) ?? [], labels));
}

/** Whether a request that names the object deleted it before the list, with no create in between. */
export function isDeletedByName({ request }: ChangeOf<'delete'>, all: readonly JournaledChange[]): boolean {
  const creates = all.flatMap(({ change }) => (requestOf(change)?.verb === 'create' ? timeOf(change) : []));
  const isOtherObjects = (time: number): boolean => creates.some((at) => at > time !== at > request.startedAt);
  return all.some(
    ({ change, listed }) =>
      change.op === 'delete' &&
      !listed &&
      !change.dryRun &&
      change.request.auditId !== request.auditId &&
      timeOf(change) < request.endedAt &&
      !isOtherObjects(timeOf(change)),
  );
}

/**
 * Until when an object's changes wait for the sake of a delete among them: one that a list showed, in case someone
 * else's event explains it, or a person's of an object whose create has not arrived.
 */
export function awaitedByDeletes(
  entry: LedgerEntry,
  changes: readonly JournaledChange[],
  context: PlanContext,
): number | undefined {
  const isUnknown = entry.seenAt === 0 && changes.every(({ change }) => requestOf(change)?.verb !== 'create');
  const times = changes.flatMap(({ change, listed, receivedAt }) =>
    change.op === 'delete' && change.uid && (listed || (isUnknown && isByPerson(context, change.request)))
      ? listed
        ? change.request.endedAt
        : Math.min(change.request.endedAt, receivedAt)
      : [],
  );
  return times.length > 0 ? eventsDueAt(context, Math.min(...times)) : undefined;
}
