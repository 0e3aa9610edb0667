import { digest, isJsonObject, type Json } from '#core/data';
import { SWITCH_PATHS } from '#core/manifest/applier';
import type { Applier } from '../applier/applier.ts';
import type { Causes, Hold } from '../applier/hold.ts';
import type { Covered } from '../run/coverage.ts';

/** These may mend what made an apply fail, so they do not wait out its backoff. */
const MENDING = ['Push', 'ApplierChange'];

function without(value: Json | undefined, [key = '', ...rest]: readonly string[]): Json | undefined {
  if (!isJsonObject(value)) return value;
  const { [key]: inner, ...others } = value;
  const kept = rest.length > 0 ? without(inner, rest) : undefined;
  return kept === undefined ? others : { ...others, [key]: kept };
}

/** Everything that calls for an apply, but for a dependent's wait. The mirror's own commits change none of it. */
export function causesOf({ driver, object }: Applier, targets: readonly Covered[]): Causes {
  // A held applier does not act on a change to its own settings.
  const causes: Causes = { ApplierChange: digest(without(object.spec, SWITCH_PATHS[driver.kind].slice(1))) };
  for (const { target, destination, mirror, branch } of targets) {
    causes[`Binding ${target.uid}`] = 'bound';
    if (branch?.foreignMark) causes[`Push ${destination.branch.key}`] = branch.foreignMark;
    for (const [reason, at] of Object.entries(mirror?.claim?.wanted ?? {})) {
      if (reason !== 'Refusal' || target.spec.onRefusal === 'Reapply') causes[`${reason} ${target.uid}`] = String(at);
    }
  }
  return causes;
}

/** The reasons for starting an operation now; none if all is applied, or a failure is being waited out. */
export function reasonsToApply({ last, failure }: Hold, causes: Causes, now: number): string[] {
  if (!last) return ['Binding'];
  const fresh = Object.keys(causes).filter((key) => causes[key] !== last.causes[key]);
  const reasons = fresh.map((key) => key.replace(/ .*/s, ''));
  if (!failure) return [...new Set(reasons)].sort();
  const mayRetry = now >= failure.retryAt || reasons.some((reason) => MENDING.includes(reason));
  return mayRetry ? [...new Set([...last.reasons, ...reasons])].sort() : [];
}
