import { type FieldChange, overlaps, valueIn } from '#core/manifest/kustomize';
import type { Baseline } from './baseline.ts';
import type { Goal } from './goal.ts';
import { isLines } from './noise.ts';
import { mentions, readsClock } from './search-values.ts';
import { templateOf } from './value-index.ts';

const LOOKUP = /\{\{[^}]*\blookup\b/;

/** Whether an edit changed a line that differs at each render. */
function editsNoise({ noise, slot, rendered }: Baseline, change: FieldChange): boolean {
  return noise.in(slot).some(({ path, from, to }) => {
    if (!overlaps(path, change.path)) return false;
    const edited = path.length === change.path.length ? change.to : undefined;
    if (!isLines(from) || !isLines(to) || !isLines(edited)) return change.to !== undefined;
    const varying = String(valueIn(rendered, path))
      .split('\n')
      .filter((line) => !to.split('\n').includes(line));
    return noise.explains(slot, change) || varying.some((line) => !edited.split('\n').includes(line));
  });
}

/**
 * The changes that cannot be written, because the live field holds something that no render shows: a random or
 * looked-up value, or one from a Secret that cannot be read. Such text in the other changes is kept out of Git.
 */
export function unknowable(baseline: Baseline, goal: Goal, changes: readonly FieldChange[]): FieldChange[] {
  const { release, renders, subject, secrecy, noise, slot } = baseline;
  const lacksSecret = release.layers.some(({ secret }) => secret === 'unreadable');
  // Argo CD renders without a cluster, so there `lookup` finds as little as here.
  const looksUp = release.postRendering !== undefined && mentions(renders.chart.files, LOOKUP);
  secrecy.hideFields(noise.in(slot));
  if (looksUp || readsClock(baseline) || noise.in(slot).length > 0) {
    for (const { from, to } of goal.unexplained) secrecy.hideWords(from, to);
    secrecy.hideFields(goal.unexplained.filter(({ from }) => isLines(from)));
  }
  const looksUpItself = looksUp && LOOKUP.test(String(templateOf(renders.chart, subject) ?? ''));
  const doubtful = [
    ...(lacksSecret ? [...goal.unexplained, ...goal.unseen] : []),
    ...(looksUpItself ? goal.unseen : []),
  ];
  return changes.filter(
    (change) => editsNoise(baseline, change) || doubtful.some(({ path }) => overlaps(path, change.path)),
  );
}
