import type { Rule } from '#core/rules';
import type { SpecOf } from './kinds.ts';
import type { RecordRef } from './record-ref.ts';

export type RuleKind = 'WatchRule' | 'ClusterWatchRule';

type Entry = SpecOf<'ClusterWatchRule'>['rules'][number] & Partial<SpecOf<'WatchRule'>['rules'][number]>;

/** One entry of a rule record, with the defaults that depend on the record filled in. */
export function compileRule(
  ref: RecordRef<RuleKind>,
  { sourceNamespace, namespaceSelector, excludeNamespaces = [], ...entry }: Entry,
): Rule {
  const namespace =
    ref.kind === 'ClusterWatchRule' ? '' : (sourceNamespace ?? (namespaceSelector ? '*' : ref.namespace));
  return { ...entry, namespace, namespaceSelector: namespaceSelector ?? [], excludeNamespaces };
}
