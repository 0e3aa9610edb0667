import { digest, sameJson } from '#core/data';
import type { Transform } from '#core/manifest/applier';
import { recordBell } from '#core/reconcile';
import { type ClaimBinding, claimBindingSlot } from '#core/state';
import type { ClaimRun } from './run/claim-run.ts';
import type { CoveredTarget } from './run/coverage.ts';

/** Binds these targets and unbinds all others. Without `barrier` each keeps its last, so no new cycle starts. */
export async function bindTargets(
  run: ClaimRun,
  targets: readonly CoveredTarget[],
  transforms: readonly Transform[],
  barrier?: string,
): Promise<void> {
  const { state, bells } = run.context;
  const claim = run.claim.key;
  const bound = Object.fromEntries(targets.map(({ target }) => [target.uid, target.key]));
  const known = { ...run.saved.bound, ...bound };
  await run.save({ bound: known });

  const bindings: (ClaimBinding | undefined)[] = [];
  for (const uid of Object.keys(known).sort()) {
    const slot = claimBindingSlot(uid);
    const before = await state.get(slot);
    if (!(uid in bound)) {
      if (before?.claim === claim) await state.delete(slot);
      continue;
    }
    const applier = { kind: run.driver.kind, ...run.applierName };
    const binding = { claim, applier, transforms: [...transforms], barrier: barrier ?? before?.barrier };
    if (!sameJson(binding, before)) await state.put(slot, binding);
    bindings.push(binding);
  }
  const announced = digest([bound, bindings]);
  if (announced !== run.saved.announced)
    await Promise.all(Object.values(known).map((key) => bells.ring(recordBell(key))));
  await run.save({ bound, announced });
}
