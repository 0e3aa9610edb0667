import { attempt, type Issue } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { type ConditionState, condition, describeRef, follow, type Loaded, recordKey, resolveRef } from '#core/records';
import { type ClaimBinding, claimBindingSlot, groupNames } from '#core/state';

/** Lets the claim of an admitted target act, and gives what that claim has bound. */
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
  const unready =
    claim &&
    (claim.facts
      ? (claim.facts.mismatched?.[target.key] ?? claim.facts.unready)
      : { reason: 'Progressing', message: 'The claim has not been reconciled yet' });
  const name = describeRef(resolveRef(target, reference.kind, reference));
  return [
    condition('ApplierClaimReady', missing ?? unready, {
      reason: 'Succeeded',
      message: `${name} controls the applier`,
    }),
  ];
}
