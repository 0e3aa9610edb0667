import { attempt } from '#core/data';
import type { DocumentId } from '#core/paths';
import type { LedgerEntry } from '#core/state';
import type { LaneContext } from '../lane/lane-context.ts';
import type { Step } from '../steps/step.ts';

// A hot-fix changes the document of a release, or of its values, whose live object has the old values until something
// applies it. That difference is no drift, and the object's next change must not write the old values back.

/** The entry of an object whose document took a hot-fix, in `commit` once that is made. */
export async function holdingValues(
  { policy, releases }: LaneContext,
  entry: LedgerEntry,
  id: DocumentId,
  commit: string | undefined,
): Promise<LedgerEntry> {
  const { live, document, type = id.version ? { kind: id.kind, version: id.version } : undefined } = entry;
  const old = live && !live.base ? (await attempt(() => releases.owners.stored(id))).value : undefined;
  return {
    ...entry,
    type,
    automated: true,
    valuesCommit: commit ?? entry.valuesCommit,
    live: live && old ? { ...live, base: policy.view.clean(old) } : live,
    document: document && { ...document, fingerprint: '' },
  };
}

/** A write that was planned before its document took a hot-fix is merged by field all the same. */
export function afterValues({ automated, live }: LedgerEntry, step: Step): Step {
  const { action, cause } = step;
  if (!automated || action?.type !== 'write' || action.base || cause === 'repair') return step;
  return { ...step, action: { ...action, base: live?.base?.document } };
}
