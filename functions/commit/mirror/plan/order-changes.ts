import { compareVersions } from '#core/kube/metadata';
import { type Change, type JournaledChange, requestId, requestOf, timeOf, uidOf, versionOf } from '#core/state';

/** Whether `change`, which has no place by version, happened after `other`. */
function follows(change: Change, other: Change): boolean {
  if (change.op === 'delete' && change.uid !== undefined && change.uid === uidOf(other) && other.op !== 'delete')
    return true;
  const sameObject = change.op === 'found' && change.uid === uidOf(other);
  if (sameObject && (compareVersions(change.resourceVersion, versionOf(other) ?? '') ?? -1) >= 0) return true;
  return timeOf(change) >= timeOf(other);
}

/**
 * Puts one object's changes in the order in which they happened: events by version, the earliest request first
 * where versions are equal, and the rest among them by time. Repeats and all but the newest finding are dropped.
 */
export function orderChanges(items: readonly JournaledChange[], knownIds: readonly string[]): JournaledChange[] {
  const seen = new Set(knownIds);
  const byTime = items.toSorted((a, b) => timeOf(a.change) - timeOf(b.change) || a.receivedAt - b.receivedAt);
  const events: JournaledChange[] = [];
  for (const item of byTime) {
    const request = requestOf(item.change);
    const id = request && requestId(request);
    if (id === undefined || seen.has(id)) continue;
    seen.add(id);
    events.push(item);
  }
  const findings = byTime.filter(({ change }) => !requestOf(change));
  const newest = findings.slice(-1).map((item) => ({ ...item, snapshot: findings.some(({ snapshot }) => snapshot) }));

  const ordered = events
    .filter(({ change }) => versionOf(change))
    .sort((a, b) => compareVersions(versionOf(a.change) ?? '', versionOf(b.change) ?? '') ?? 0);
  const unplaced = events.filter(({ change }) => !versionOf(change));
  // A delete with a uid can come to stand later than its time, so no other event may be placed by it.
  const isByUid = ({ change }: JournaledChange): boolean => change.op === 'delete' && change.uid !== undefined;
  for (const item of [...unplaced.filter((one) => !isByUid(one)), ...unplaced.filter(isByUid), ...newest]) {
    ordered.splice(ordered.findLastIndex((other) => follows(item.change, other.change)) + 1, 0, item);
  }
  return ordered;
}
