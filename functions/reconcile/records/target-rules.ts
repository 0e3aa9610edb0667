import { digest } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { compileRule, type Loaded, parseRecordKey, type RecordRef, type RuleKind, recordKey } from '#core/records';
import type { Rule } from '#core/rules';
import { groupNames } from '#core/state';

function isRule(ref: RecordRef | undefined): ref is RecordRef<RuleKind> {
  return ref?.kind === 'WatchRule' || ref?.kind === 'ClusterWatchRule';
}

export interface RuleRecord {
  readonly ref: RecordRef<RuleKind>;
  readonly hash: string;
  readonly rules: Rule[];
}

/** The rules that name a target, in order of their keys. */
export async function rulesOf(target: Loaded<'GitTarget'>, context: ReconcileContext): Promise<RuleRecord[]> {
  const { links, records, reader } = context;
  const keys = new Set((await links.members(groupNames.rules(target.key))).map(({ key }) => key));
  // Rules join the group when they are reconciled. Someone who has just applied them expects them to count already.
  if (!target.facts?.routed || context.requested) {
    for (const kind of ['WatchRule', 'ClusterWatchRule'] as const) {
      for await (const { ref } of records.list({ namespace: target.namespace, kind })) keys.add(recordKey(ref));
    }
  }
  const found = await Promise.all(
    [...keys]
      .sort()
      .map(parseRecordKey)
      .filter(isRule)
      .map(async (ref) => ({ ref, spec: (await reader.spec(ref))?.spec })),
  );
  return found.flatMap(({ ref, spec }) =>
    spec?.targetRef.name === target.name
      ? [{ ref, hash: digest(spec), rules: spec.rules.map((entry) => compileRule(ref, entry)) }]
      : [],
  );
}
