import { type FieldChange, overlaps, valueIn } from '#core/manifest/kustomize';
import { type Baseline, lacksSecret } from './baseline.ts';
import type { Goal } from './goal.ts';
import { isLines } from './noise.ts';
import { looksUpFor, mayLookUp, readsClock } from './templates.ts';

/** Whether an edit changed a line that differs at each render. */
function editsNoise({ noise, slot, rendered }: Baseline, change: FieldChange): boolean {
  return noise.in(slot).some(({ path, from, to }) => {
    if (!overlaps(path, change.path)) return false;
    const edited = path.length === change.path.length ? change.to : undefined;
    if (!isLines(from) || !isLines(to) || !isLines(edited)) return change.to !== undefined;
    const [steady, kept] = [new Set(to.split('\n')), new Set(edited.split('\n'))];
    const lines = String(valueIn(rendered, path)).split('\n');
    return noise.explains(slot, change) || lines.some((line) => !steady.has(line) && !kept.has(line));
  });
}

/**
 * The changes that cannot be written, because the live field holds something that no render shows: a random or
 * looked-up value, or one from a Secret that cannot be read. Such text in the other changes is kept out of Git.
 */
export function unknowable(baseline: Baseline, goal: Goal, changes: readonly FieldChange[]): FieldChange[] {
  const { release, renders, subject, secrecy, noise, slot } = baseline;
  const { chart } = renders;
  // Argo CD renders without a cluster, so there `lookup` finds as little as here.
  const isFlux = release.postRendering !== undefined;
  if ((isFlux && mayLookUp(chart)) || readsClock(chart) || noise.in(slot).length > 0) {
    for (const { from, to } of goal.unexplained) secrecy.hideWords(from, to);
    secrecy.hideFields(goal.unexplained.filter(({ from }) => isLines(from)));
  }
  const unseen = goal.unseen.filter(({ path }) => path.at(-1) !== 'image' && !path.includes('resources'));
  const doubtful = [
    ...(lacksSecret(release) ? [...goal.unexplained, ...unseen] : []),
    ...(isFlux && looksUpFor(chart, subject) ? unseen : []),
  ];
  return changes.filter(
    (change) => editsNoise(baseline, change) || doubtful.some(({ path }) => overlaps(path, change.path)),
  );
}
