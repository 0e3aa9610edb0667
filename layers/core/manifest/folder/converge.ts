import { type FieldPath, type JsonObject, Problem, sameJson } from '#core/data';
import { firstDifference, type Layer, placeOf, rebase } from '#core/manifest/kustomize';
import { reviseDocument } from '#core/manifest/object';
import { isWithin } from '#core/paths';
import { checkBystanders } from './bystanders.ts';
import type { Draft } from './draft.ts';
import { type EntryUse, setEntries } from './edit-entries.ts';
import { patchTowards } from './edit-patches.ts';
import { refusal } from './refusal.ts';
import { type Found, nameOf, resolve } from './resolve.ts';

/** What the build must give. */
export interface Goal {
  readonly wanted: JsonObject;
  readonly keep: readonly FieldPath[];
}

/** Edits a draft, and says whether it had anything to try. */
type Attempt = (draft: Draft, found: Found) => Promise<boolean>;

export function meets({ built }: Pick<Found, 'built'>, { wanted, keep }: Goal): boolean {
  const existing = built.document;
  if (built.dropped || built.unmodelled) return false;
  return sameJson(existing, wanted) || reviseDocument({ existing, wanted, keep, tracked: false }).document === existing;
}

/** Whether an object's own file may be edited: it is in the folder, and no other build uses it. */
export function isEditable(draft: Draft, { source: { file } }: Found): boolean {
  return isWithin(draft.catalog.folder, file.path) && draft.graph.routesOf(file.path).length === 1;
}

/** The same object in a later draft. */
export async function refind(draft: Draft, { key, source }: Found): Promise<Found> {
  const found = (await resolve(draft, key)).find((one) => one.source.file.path === source.file.path);
  if (found) return found;
  throw refusal('KustomizeConflict', `${source.file.path}: the build would lose ${nameOf(key)}; change it in Git`);
}

/** Names the field that kustomize would not build as wanted, and what most likely sets it. */
export function mismatch({ key, route, built }: Pick<Found, 'key' | 'route' | 'built'>, { wanted }: Goal): Problem {
  if (built.unmodelled) return refusal('KustomizeUnsupported', `${built.unmodelled} (this affects ${nameOf(key)})`);
  const field = firstDifference(built.document, wanted)?.join('.') || 'the object';
  const suspects = [
    ...(/\bimage\b/.test(field) ? ['images'] : []),
    ...(/\breplicas$/.test(field) ? ['replicas'] : []),
    ...(/\b(namespace|metadata\.name)$/.test(field) ? ['namespace'] : []),
    ...(/\bannotations\b/.test(field) ? ['commonAnnotations'] : []),
    ...(/[lL]abels|selector/.test(field) ? ['labels', 'commonLabels'] : []),
    'patches',
    'resources',
  ];
  const [place] = suspects.flatMap((name) =>
    route.steps.toReversed().flatMap((layer) => (layer.lines.has(name) ? [placeOf(layer, name)] : [])),
  );
  const message = `kustomize would not build ${field} of ${nameOf(key)} as the cluster has it`;
  return refusal('KustomizeConflict', `${place ?? route.layers[0]?.file}: ${message}; make the two agree`);
}

function attemptsFor(draft: Draft, start: Found, { wanted }: Goal): Attempt[] {
  const inPlace: Attempt = async (next, { source, built }) => {
    // A patch names its object's version, and kustomize fails once that matches nothing.
    if (wanted.apiVersion !== source.value.apiVersion && built.applied.some(({ patch }) => !patch.target)) return false;
    next.put(source.file.path, source.file.replace(source, rebase(source.value, built.document, wanted)));
    return true;
  };
  const patches = start.route.layers.flatMap((owned, depth) =>
    (draft.owns(owned) ? (['amend', 'rewrite', 'add'] as const) : []).map(
      (style): Attempt =>
        (next, found) =>
          patchTowards(next, { found, layer: found.route.layers[depth] ?? owned, wanted }, style),
    ),
  );
  return isEditable(draft, start) ? [inPlace, ...patches] : patches;
}

/**
 * Tries the ways to record a change, the least intrusive first, and returns the first draft whose build meets the
 * goal and leaves every other object as `before` has it.
 */
export async function converge(
  before: Draft,
  draft: Draft,
  start: Found,
  goal: Goal,
  layer: Layer,
): Promise<[Draft, Found]> {
  let conflict: Problem | undefined;
  let closest = start;
  const uses: EntryUse[] = isEditable(draft, start) ? ['existing', 'none'] : ['any', 'existing', 'none'];
  for (const use of uses) {
    for (const attempt of [undefined, ...attemptsFor(draft, start, goal)]) {
      try {
        const next = draft.fork();
        await setEntries(next, start, goal.wanted, use);
        if (attempt && !(await attempt(next, await refind(next, start)))) continue;
        const found = await refind(next, start);
        if (!meets(found, goal)) {
          if (use !== 'none' && (!found.built.unmodelled || closest === start)) closest = found;
          continue;
        }
        await checkBystanders(before, next, start.key, layer);
        return [next, found];
      } catch (error) {
        if (!(error instanceof Problem) || !error.reason.startsWith('Kustomize')) throw error;
        conflict = error;
        break;
      }
    }
  }
  throw conflict ?? mismatch(closest, goal);
}
