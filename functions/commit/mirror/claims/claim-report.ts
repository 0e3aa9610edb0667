import { type ObjectRef, objectKey, sameJson } from '#core/data';
import type { Folder } from '#core/manifest/folder';
import { reviseDocument } from '#core/manifest/object';
import { recordBell } from '#core/reconcile';
import { shortName } from '#core/records';
import type { ApiRequest, ClaimReport, LedgerEntry, TargetProgress } from '#core/state';
import type { LaneContext } from '../lane/lane-context.ts';
import type { PlanContext } from '../steps/observation.ts';
import type { Step } from '../steps/step.ts';

// What a round has to tell the target's claim: that the folder has to be applied, or that an edit was lost.

const MAX_OVERWRITTEN = 20;

export type ClaimNote =
  | { readonly type: 'apply'; readonly reason: keyof ClaimReport['wanted'] }
  | { readonly type: 'overwritten'; readonly object: ObjectRef; readonly request: ApiRequest };

/** Whether the applier left the cluster other than Git has it, and so applied an older commit. Ask before the edit. */
export async function appliedOlderCommit(folder: Folder, { action, claim }: Step): Promise<boolean> {
  if (action?.type === 'disown') return (await folder.read(action.id)) !== undefined;
  if (action?.type !== 'write' || !(claim?.applied || claim?.revived)) return false;
  const existing = (await folder.read(action.seen.id))?.document;
  if (!existing) return claim.revived === true;
  if (!claim.applied) return false;
  const { from: base, to: wanted } = claim.applied;
  return (
    reviseDocument({ existing, wanted, base, keep: action.seen.content.keep, tracked: true }).document !== existing
  );
}

function lostEdits({ object }: Step, requests: readonly ApiRequest[] = []): ClaimNote[] {
  return requests.map((request) => ({ type: 'overwritten', object, request }));
}

/** The notes for a step that was carried out. `clusterIsBehind` is what `appliedOlderCommit` said. */
export function notesOfStep(
  { claimed }: PlanContext,
  step: Step,
  { changed, created, clusterIsBehind }: { changed: boolean; created: boolean; clusterIsBehind: boolean },
): ClaimNote[] {
  const { action, claim } = step;
  const lost = changed ? [] : lostEdits(step, claim?.atRisk);
  if (!claimed) return lost;
  if (clusterIsBehind || (claim?.rescued && changed)) return [...lost, { type: 'apply', reason: 'Repair' }];
  // An applier prunes only what it has applied, so an object that was made through the API needs one apply.
  const isNewToApplier = created && action?.type === 'write' && !action.seen.hasTrackingMark;
  return isNewToApplier ? [{ type: 'apply', reason: 'Adoption' }] : lost;
}

/** Under `onRefusal: Reapply`, a refused edit of an object that an apply will put back is given up, with these notes. */
export function notesOfRefusal(
  { planning, policy, services }: LaneContext,
  entry: LedgerEntry,
  step: Step,
  reason: string,
): ClaimNote[] | undefined {
  const write = step.action?.type === 'write' ? step.action : undefined;
  // What a generator makes has no document, but it carries the applier's mark.
  const comesFromGit = entry.document !== undefined || write?.seen.hasTrackingMark;
  if (!planning.claimed || policy.target.spec.onRefusal !== 'Reapply' || !comesFromGit) return undefined;
  const atRisk = lostEdits(step, step.claim?.atRisk);
  // The applier's own write, or the first sight of its object, is nobody's edit.
  if (write?.unlessPresent) return atRisk;
  services.telemetry.warn('A refused edit will be undone', {
    target: shortName(policy.target),
    object: objectKey(step.object),
    reason,
  });
  const { author } = step.credit;
  return [...lostEdits(step, author && [author]), ...atRisk, { type: 'apply', reason: 'Refusal' }];
}

export function withNotes(
  known: ClaimReport | undefined,
  notes: readonly ClaimNote[],
  now: number,
): ClaimReport | undefined {
  if (notes.length === 0) return known;
  const wanted = { ...known?.wanted };
  const overwritten = [...(known?.overwritten ?? [])];
  for (const note of notes) {
    if (note.type === 'apply') wanted[note.reason] = now;
    else overwritten.push({ object: objectKey(note.object), user: note.request.user, at: note.request.startedAt });
  }
  return { wanted, overwritten: overwritten.slice(-MAX_OVERWRITTEN) };
}

/** Rings the claim if the round changed anything that it waits for. */
export async function ringClaim(
  { services, policy, progress: before }: LaneContext,
  after: TargetProgress,
): Promise<void> {
  const awaited = ({ cycle, snapshot, claim, setAside }: TargetProgress): unknown => [
    cycle?.id,
    snapshot,
    claim,
    setAside,
  ];
  if (policy.binding && !sameJson(awaited(before), awaited(after)))
    await services.bells.ring(recordBell(policy.binding.claim));
}
