import { attempt, type Issue } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { type ConditionState, condition, describeRef, follow, type Loaded, recordKey, resolveRef } from '#core/records';
import { type ClaimBinding, claimBindingSlot, groupNames } from '#core/state';

/** Registers an admitted target with the claim that it names. Returns the binding, once that claim has made one. */
export async function joinClaim(
  target: Loaded<'GitTarget'>,
  { links, state }: ReconcileContext,
): Promise<ClaimBinding | undefined> {
  const reference = target.spec.applierClaimRef;
  if (!reference) return undefined;
  const claim = recordKey(resolveRef(target, reference.kind, reference));
  await links.join(groupNames.claimedTargets(claim));
  const binding = await state.get(claimBindingSlot(target.uid));
  return binding?.claim === claim ? binding : undefined;
}

/** `ApplierClaimReady`, for a target that names a claim. A claim that is not ready does not stop the mirror. */
export async function claimConditions(
  target: Loaded<'GitTarget'>,
  { reader }: ReconcileContext,
): Promise<ConditionState[]> {
  const reference = target.spec.applierClaimRef;
  if (!reference) return [];
  const { value: claim, issue } = await attempt(() => follow(reader, target, reference.kind, reference));
  const missing: Issue | undefined = issue?.reason.endsWith('NotFound')
    ? { ...issue, reason: 'ApplierClaimNotFound' }
    : issue;
  const unready = claim?.facts
    ? (claim.facts.mismatched?.[target.key] ?? claim.facts.unready)
    : { reason: 'Progressing', message: 'The claim has not been reconciled yet' };
  const message = `${describeRef(resolveRef(target, reference.kind, reference))} controls the applier`;
  return [condition('ApplierClaimReady', missing ?? unready, message)];
}
