import { type Json, type JsonObject, textAt, valueAt } from '#core/data';
import { effectiveNamespace, type Identity } from './identity.ts';
import type { Selector } from './kustomization.ts';
import { matchesPattern, NotModelled } from './pattern.ts';

const REQUIREMENT = /^(!?)([\w./-]+)(?: ?(==?|!=) ?([\w.-]*)| (in|notin) ?\(([^()]*)\))?$/;

function meetsSelector(requirements: string | null | undefined, pairs: Json | undefined): boolean {
  if (!requirements?.trim()) return true;
  return requirements.split(/,(?![^(]*\))/).every((requirement) => {
    const [, not, key, comparison, value, membership, values] =
      REQUIREMENT.exec(requirement.trim().replace(/\s+/g, ' ')) ?? [];
    if (key === undefined) throw new NotModelled(`the selector ${JSON.stringify(requirements)}`);
    const actual = textAt(pairs, [key]);
    if (!comparison && !membership) return (actual !== undefined) === !not;
    const listed = (value ?? values ?? '').split(',').some((allowed) => allowed.trim() === actual);
    return listed !== (comparison === '!=' || membership === 'notin');
  });
}

/** Whether a target may select an object that has had these identities. */
export function selects(selector: Selector, document: JsonObject, history: readonly Identity[]): boolean {
  const fits = (pattern: string | null | undefined, read: (identity: Identity) => string): boolean =>
    !pattern || history.some((identity) => matchesPattern(pattern, read(identity)));
  return (
    (['kind', 'group', 'version', 'name'] as const).every((key) => fits(selector[key], (identity) => identity[key])) &&
    fits(selector.namespace, effectiveNamespace) &&
    meetsSelector(selector.labelSelector, valueAt(document, ['metadata', 'labels'])) &&
    meetsSelector(selector.annotationSelector, valueAt(document, ['metadata', 'annotations']))
  );
}

/** Whether a patch without a target names an object that has had these identities. */
export function patchNames(patch: Identity, history: readonly Identity[]): boolean {
  return history.some(
    (identity) =>
      identity.name === patch.name &&
      identity.kind === patch.kind &&
      identity.group === patch.group &&
      identity.version === patch.version &&
      effectiveNamespace(identity) === effectiveNamespace(patch),
  );
}
