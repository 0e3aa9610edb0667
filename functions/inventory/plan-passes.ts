import { groupBy, typeName } from '#core/data';
import type { ApiType, Discovery } from '#core/kube';
import { coversGroup, isSensitive, mirroredVersion, namesType, type Rule, rulesForType } from '#core/rules';
import { markIncomplete, type Participant, type Pass } from './cycle.ts';

// Up to this many namespaces are listed one by one, which needs no cluster-wide rights and moves less.
const MAX_SEPARATE_NAMESPACES = 4;

/** The lists of a type that would serve one target by itself. */
function wantsOf({ target }: Participant, type: ApiType): Pass[] {
  return rulesForType(target.rules, type).map(({ namespace }) => ({
    type,
    namespace: namespace === '*' ? '' : namespace,
    targets: [target.uid],
  }));
}

/** One pass for each type, version and namespace. */
function passesFor(wants: readonly Pass[]): Pass[] {
  const passes = new Map<string, Pass>();
  for (const { type, namespace, targets } of wants) {
    const key = `${typeName(type)}/${type.version}/${namespace}`;
    const earlier = passes.get(key)?.targets ?? [];
    passes.set(key, { type, namespace, targets: [...new Set([...earlier, ...targets])] });
  }
  return [...passes.values()];
}

/** Whether a group that could not be discovered may hold a type that the rule wants. */
function mayConcern(rule: Rule, group: string, known: readonly ApiType[]): boolean {
  const isElsewhere = (name: string): boolean =>
    known.some((type) => namesType(name, type)) && !known.some((type) => type.group === group && namesType(name, type));
  return coversGroup(rule, group) && rule.resources.some((name) => name === '*' || !isElsewhere(name));
}

/** The resources that rules name and the cluster does not serve, in that scope and at that version. */
function unknownResources(rules: readonly Rule[], listable: readonly ApiType[]): string[] {
  const unknown = rules.flatMap((rule) =>
    rule.resources
      .filter((name) => name !== '*')
      .filter(
        (name) =>
          !listable.some((type) => mirroredVersion([{ ...rule, resources: [name], excludeResources: [] }], type)),
      )
      .map((name) => `${name} that is ${rule.namespace ? 'namespaced' : 'cluster-scoped'}`),
  );
  return [...new Set(unknown)];
}

/**
 * The lists that serve all targets, each type once. It also records in each report which types will be listed, which
 * cannot be, and which are skipped. `earlier` holds the types of the last discovery.
 */
export function planPasses(
  participants: readonly Participant[],
  discovery: Discovery,
  earlier: readonly ApiType[],
  sensitiveTypes: readonly string[],
): Pass[] {
  const listable = discovery.types.filter(({ verbs }) => verbs.includes('list'));
  const wants = participants.flatMap((participant) => {
    const { rules, encrypted } = participant.target;
    const { report } = participant;
    for (const { group, message } of discovery.failedGroups) {
      if (rules.some((rule) => mayConcern(rule, group, [...earlier, ...listable])))
        markIncomplete(participant, group || 'core', { group }, message);
    }
    if (report.incomplete.length === 0) report.unknown = unknownResources(rules, listable);
    return listable.flatMap((type) => {
      const version = mirroredVersion(rules, type);
      if (!version) return [];
      if (!encrypted && isSensitive(type, sensitiveTypes)) {
        report.unencrypted.push(typeName(type));
        return [];
      }
      report.complete.push({ group: type.group, resource: type.resource });
      return wantsOf(participant, { ...type, version });
    });
  });
  return [...groupBy(wants, ({ type }) => `${typeName(type)}/${type.version}`).values()].flatMap((alike) => {
    const namespaces = new Set(alike.map(({ namespace }) => namespace));
    const together = namespaces.has('') || namespaces.size > MAX_SEPARATE_NAMESPACES;
    return passesFor(together ? alike.map((want) => ({ ...want, namespace: '' })) : alike);
  });
}

/** A list of all namespaces that was forbidden, as one list for each namespace that its targets name. */
export function splitPass(pass: Pass, participants: readonly Participant[]): Pass[] {
  if (pass.namespace !== '') return [];
  return passesFor(
    participants.flatMap((participant) => wantsOf(participant, pass.type)).filter(({ namespace }) => namespace !== ''),
  );
}

/** Whether a target needs more of a pass's type than any split of the pass gives. */
export function needsAllNamespaces(participant: Participant, pass: Pass): boolean {
  return wantsOf(participant, pass.type).some(({ namespace }) => namespace === '');
}
