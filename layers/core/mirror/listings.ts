import type { ApiType } from '#core/kube';
import { mirroredVersion, rulesForType } from '#core/rules';
import type { TargetView } from './target-view.ts';

/** A type at its mirrored version, and where it is listed. An empty namespace stands for the whole cluster. */
export interface Listing {
  readonly type: ApiType;
  readonly namespaces: readonly string[];
}

/** The list requests that cover what a target mirrors. */
export function listingsOf(view: TargetView, types: readonly ApiType[]): Listing[] {
  return types.flatMap((type) => {
    const version = mirroredVersion(view.rules, type);
    if (!version || !type.verbs.includes('list') || !view.mayHold(type)) return [];
    const named = rulesForType(view.rules, type).map(({ namespace }) => namespace);
    return { type: { ...type, version }, namespaces: named.includes('*') ? [''] : [...new Set(named)] };
  });
}
