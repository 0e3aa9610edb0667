import * as z from 'zod';
import { digest, issueOf, jsonObjectSchema, Problem } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { asSeenBy, type Loaded, type RecordRef } from '#core/records';
import { itemKeys, type Slot } from '#core/state';
import type { Name } from '../applier/applier.ts';
import type { Driver } from '../applier/driver.ts';

export type ClaimKind = 'FluxClaim' | 'ArgoCDClaim';

/** What one claim has to undo, and what it need not ask again. */
const memorySchema = z.object({
  /** The provider through which it has a seat, with enough of its spec to hand back after it is deleted. */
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
  /** The tip at which nothing was waiting for the applier, as of the last check. */
  unawaitedTip: z.string().optional(),
});
export type Memory = z.infer<typeof memorySchema>;

export function memorySlot(claimUid: string): Slot<Memory> {
  return { ...itemKeys.claimState(claimUid), schema: memorySchema };
}

/** One run for one claim. */
export interface ClaimRun {
  readonly claim: Loaded<ClaimKind>;
  readonly driver: Driver;
  readonly applierName: Name;
  readonly context: ReconcileContext;
  /** The periodic check falls to this run. */
  readonly due: boolean;
  readonly memory: Memory;
  remember(change: Partial<Memory>): Promise<void>;
}

export function applierNameOf(claim: RecordRef, spec: Loaded<ClaimKind>['spec']): Name {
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
  const slot = memorySlot(claim.uid);
  let memory: Memory = (await context.state.get(slot)) ?? { bound: {}, checkedAt: 0, defaultBranches: {} };
  const { spec } = claim;
  return {
    claim,
    driver,
    applierName: applierNameOf(claim, spec),
    context,
    due: context.requested || context.now() >= memory.checkedAt + spec.interval,
    get memory(): Memory {
      return memory;
    },
    async remember(change: Partial<Memory>): Promise<void> {
      const next = { ...memory, ...change };
      if (digest(next) !== digest(memory)) await context.state.put(slot, next);
      memory = next;
    },
  };
}
