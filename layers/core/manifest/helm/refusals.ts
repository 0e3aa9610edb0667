import { applyChanges, identityOf, nameOf, overlaps } from '#core/manifest/kustomize';
import { changedFields } from '#core/manifest/object';
import type { DocumentId } from '#core/paths';
import { valueName } from './assignments.ts';
import type { Baseline } from './baseline.ts';
import { type ReleaseRef, ReleaseRefusal } from './contract.ts';
import { releaseName } from './release-of.ts';
import type { NearMiss, Trial } from './search-values.ts';

/** A release has no place for an object that its chart lacks, nor for the absence of one that it has. */
export function refuseLifecycle(ref: ReleaseRef, id: DocumentId, what: 'created' | 'deleted'): ReleaseRefusal {
  const release = releaseName(ref);
  const message =
    what === 'deleted'
      ? `${nameOf(id)} was deleted, but the chart of ${release} gives it; turn it off in the release's values`
      : `${nameOf(id)} has the marks of ${release}, whose chart does not give it; turn it on in the release's values, or remove the marks to give it a file of its own`;
  return new ReleaseRefusal('NotRendered', message);
}

export function refuseHook(ref: ReleaseRef, id: DocumentId): ReleaseRefusal {
  const message = `${nameOf(id)} is a hook of ${releaseName(ref)}, which each upgrade makes anew; change the chart or its values in Git`;
  return new ReleaseRefusal('HelmHook', message);
}

/** Why some fields have no place in a release, and the way out. */
export function whyNoValue(
  { release, renders, secrecy }: Baseline,
  trial: Trial,
  nearMisses: readonly NearMiss[],
): string {
  const { postRendering, layers } = release;
  const misses = nearMisses.filter(({ change }) => trial.remaining.some(({ path }) => overlaps(path, change.path)));
  const near = misses.find((miss) => 'besides' in miss) ?? misses[0];
  const patch = !postRendering
    ? 'Argo CD has no place for a patch'
    : postRendering.save
      ? 'no patch gives it either'
      : "a patch needs the HelmRelease in the target's folder";
  const rest = trial.paths.length > 0 ? ", so the edit's other fields are not written either" : '';
  if (!layers.some(({ save }) => save))
    return `the target's folder has no values that only this release reads, and ${patch}; give it a values file there`;
  if (near && 'failure' in near) {
    const names = secrecy.scrub(near.paths.map(valueName).join(' and '));
    return `${patch}${rest}, and with ${names} set, ${near.failure}`;
  }
  if (near) {
    const { object, change } = near.besides;
    const [field] = change
      ? changedFields(applyChanges(object, [{ ...change, to: change.from }]), applyChanges(object, [change]))
      : [];
    const other = `${field ? `${field} of ` : ''}${object.kind} ${identityOf(object)?.name}`;
    const cause = `${near.paths.map(valueName).join(' and ')} would also change ${other}`;
    return `${secrecy.scrub(cause)}, and ${patch}${rest}; set that value in Git if both are meant, or undo the edit`;
  }
  const searched =
    renders.left > 0 ? 'no value that may be written gives it' : `${renders.count} renders found no value for it`;
  return `${searched}, and ${patch}${rest}; give the chart a value for it, or undo the edit`;
}
