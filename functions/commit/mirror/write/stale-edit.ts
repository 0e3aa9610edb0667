import { attempt, DAY, listSome, objectKey, sameJson } from '#core/data';
import type { RenderedEdit } from '#core/manifest/helm';
import { fieldValues } from '#core/mirror';
import type { LedgerEntry } from '#core/state';
import { withApplierShare } from '../claims/applier.ts';
import type { LaneContext } from '../lane/lane-context.ts';
import type { Step } from '../steps/step.ts';

/** A chart that cannot be had must not hold up its object's edits for ever. */
const MAX_WAIT_DAYS = 7;

/** `applied` says that Git has come to give the edit. Otherwise it is dropped for this reason. */
export type Staleness = 'applied' | { readonly reason: string; readonly why: string } | undefined;

/** What has become of a hot-fix that was set aside. While it waited, someone may have changed its fields in Git. */
export async function stalenessOf(
  { cluster, planning, progress }: LaneContext,
  entry: LedgerEntry,
  step: Step,
  { before, after }: RenderedEdit,
): Promise<Staleness> {
  const cause = entry.refused ?? progress.setAside[objectKey(step.object)];
  if (cause === undefined) return undefined;
  const { value: reading } = await attempt(() => cluster.read(step.object));
  const now = reading?.body && planning.observe(entry, reading.body, false);
  const [old, edited] = [fieldValues(before), fieldValues(after)];
  const applied = now ? fieldValues(withApplierShare(before, now)) : old;
  const lacking = [...new Set([...old.keys(), ...edited.keys()])].filter(
    (field) => !sameJson(old.get(field), edited.get(field)) && !sameJson(applied.get(field), edited.get(field)),
  );
  if (lacking.length === 0) return 'applied';
  // An upgrade that only put the old value back says nothing against the edit.
  const replaced = lacking.filter((field) => !sameJson(applied.get(field), old.get(field)));
  if (replaced.length > 0) {
    const why = `is in no commit: while it waited, an upgrade gave ${listSome(replaced, 5)} a newer value, which stays`;
    return { reason: 'EditOverwritten', why };
  }
  if (planning.now < step.at + MAX_WAIT_DAYS * DAY) return undefined;
  return {
    reason: 'EditExpired',
    why: `is given up after ${MAX_WAIT_DAYS} days; make it in Git. It waited for this: ${cause}`,
  };
}
