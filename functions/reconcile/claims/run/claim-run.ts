import * as z from 'zod';
import { issueOf, jsonObjectSchema, Problem, sameJson } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { asSeenBy, type Loaded, type RecordRef } from '#core/records';
import { itemKeys, type Slot } from '#core/state';
import type { NamespacedName } from '../applier/applier.ts';
import type { Driver } from '../applier/driver.ts';

export type ClaimKind = 'FluxClaim' | 'ArgoCDClaim';
export type Provider = Loaded<'KubeProvider'>;

/** What a claim keeps between runs: what it has to undo, and cached answers. */
const claimStateSchema = z.object({
  /** The provider of the applier whose lock it has joined, with enough of its spec to hand back after it is deleted. */
  provider: z.object({ uid: z.string(), connection: jsonObjectSchema }).optional(),
  /** By uid, the keys of the targets that may have its binding. */
  bound: z.record(z.string(), z.string()),
  /** A hash of the bindings that those targets were last rung about. */
  announced: z.string().optional(),
  /** When it began to wait for the claim that its targets have moved to. */
  leavingSince: z.number().optional(),
  /** When it last had Git checked for pushes. */
  checkedAt: z.number(),
  /** By repository id. */
  defaultBranches: z.record(z.string(), z.string()),
  /** A tip for which no dependent `Kustomization` was waiting at the last check. */
  unawaitedTip: z.string().optional(),
  /** Since when the branch has been ahead of the last apply, with nothing that calls for another. */
  behindSince: z.number().optional(),
  /** What the source's ignore rules skip, with a hash of what that was worked out from. */
  ignored: z.object({ basis: z.string(), faults: z.array(z.string()) }).optional(),
});
export type ClaimState = z.infer<typeof claimStateSchema>;

export function claimStateSlot(claimUid: string): Slot<ClaimState> {
  return { ...itemKeys.claimState(claimUid), schema: claimStateSchema };
}

/** One run for one claim. */
export interface ClaimRun {
  readonly claim: Loaded<ClaimKind>;
  readonly driver: Driver;
  readonly applierName: NamespacedName;
  readonly context: ReconcileContext;
  /** This run has to make the periodic check. */
  readonly due: boolean;
  readonly saved: ClaimState;
  /** Changes `saved`, and stores it if it differs. */
  save(change: Partial<ClaimState>): Promise<void>;
}

export function applierNameOf(claim: RecordRef, spec: Loaded<ClaimKind>['spec']): NamespacedName {
  const reference = 'kustomizationRef' in spec ? spec.kustomizationRef : spec.applicationRef;
  return { namespace: reference.namespace ?? claim.namespace, name: reference.name };
}

/** Calls a provider's remote. An outsider learns only the reason for a failure, unless it lacks a right. */
export async function callRemote<T>({ claim }: ClaimRun, provider: RecordRef, call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    const issue = issueOf(error);
    if (issue.reason === 'Forbidden') throw error;
    throw new Problem(issue.reason, asSeenBy(claim.namespace, provider, issue).message);
  }
}

export async function openRun(claim: Loaded<ClaimKind>, driver: Driver, context: ReconcileContext): Promise<ClaimRun> {
  const slot = claimStateSlot(claim.uid);
  const saved: ClaimState = (await context.state.get(slot)) ?? { bound: {}, checkedAt: 0, defaultBranches: {} };
  const { spec } = claim;
  return {
    claim,
    driver,
    applierName: applierNameOf(claim, spec),
    context,
    due: context.requested || context.now() >= saved.checkedAt + spec.interval,
    saved,
    async save(change: Partial<ClaimState>): Promise<void> {
      const next = { ...saved, ...change };
      if (!sameJson(next, saved)) await context.state.put(slot, next);
      Object.assign(saved, change);
    },
  };
}
