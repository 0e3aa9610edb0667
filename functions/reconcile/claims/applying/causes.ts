import { digest, isJsonObject, type Json } from '#core/data';
import { SWITCH_PATHS } from '#core/manifest/applier';
import type { Applier } from '../applier/applier.ts';
import type { Causes, Hold } from '../applier/hold.ts';
import type { CoveredTarget } from '../run/coverage.ts';

/** These reasons may fix what made an apply fail, so they skip its backoff. */
const SKIP_BACKOFF = ['Push', 'ApplierChange'];

function without(value: Json | undefined, [key = '', ...rest]: readonly string[]): Json | undefined {
  if (!isJsonObject(value)) return value;
  const { [key]: inner, ...others } = value;
  const kept = rest.length > 0 ? without(inner, rest) : undefined;
  return kept === undefined ? others : { ...others, [key]: kept };
}

/** Everything that calls for an apply, except a waiting dependent. The mirror's own commits change none of it. */
export function causesOf({ driver, object }: Applier, targets: readonly CoveredTarget[]): Causes {
  // A held applier does not act on a change to its own settings.
  const causes: Causes = { ApplierChange: digest(without(object.spec, SWITCH_PATHS[driver.kind].slice(1))) };
  for (const { target, destination, progress, branchProgress } of targets) {
    causes[`Binding ${target.uid}`] = 'bound';
    if (branchProgress?.foreignMark) causes[`Push ${destination.branch.key}`] = branchProgress.foreignMark;
    for (const [reason, at] of Object.entries(progress?.claim?.wanted ?? {})) {
      if (reason !== 'Refusal' || target.spec.onRefusal === 'Reapply') causes[`${reason} ${target.uid}`] = String(at);
    }
  }
  return causes;
}

/** The reasons for starting an operation now; none if all is applied, or during a failure's backoff. */
export function reasonsToApply({ last, failure }: Hold, causes: Causes, now: number): string[] {
  if (!last) return ['Binding'];
  const fresh = Object.keys(causes).filter((key) => causes[key] !== last.causes[key]);
  const reasons = fresh.map((key) => key.replace(/ .*/s, ''));
  if (!failure) return [...new Set(reasons)].sort();
  const mayRetry = now >= failure.retryAt || reasons.some((reason) => SKIP_BACKOFF.includes(reason));
  return mayRetry ? [...new Set([...last.reasons, ...reasons])].sort() : [];
}
