import { type JsonObject, objectKey } from '#core/data';
import { reviseDocument } from '#core/manifest/object';
import type { TargetView } from '#core/mirror';
import type { Content, LedgerEntry } from '#core/state';
import type { LaneContext } from '../lane/lane-context.ts';

/** Whether a document already gives a live object's content. */
export function isApplied(
  view: TargetView,
  existing: JsonObject,
  { document: wanted, keep, optional }: Content,
): boolean {
  const substitution = view.substitutionIn(wanted);
  return reviseDocument({ existing, wanted, keep, optional, tracked: true, substitution }).document === existing;
}

/**
 * Sorts the documents that have no object. In a claimed folder, one that the cluster never gave us is an addition that
 * is `awaitingApply`. One whose object went without a delete event is `unexplained`: an apply would bring it back.
 */
export function sortOrphans<Orphan extends { readonly entry: LedgerEntry }>(
  { planning, policy }: LaneContext,
  all: readonly Orphan[],
): { orphans: readonly Orphan[]; awaitingApply: number; unexplained: string[] } {
  if (!planning.claimed) return { orphans: all, awaitingApply: 0, unexplained: [] };
  const orphans = all.filter(({ entry }) => entry.document);
  const unexplained = orphans
    .map(({ entry }) => entry)
    .filter(
      ({ live, history, missedSince = 0 }) => live && (history.length > 0 || planning.now < missedSince + policy.grace),
    )
    .map(({ object }) => objectKey(object));
  return { orphans, awaitingApply: all.length - orphans.length, unexplained };
}
