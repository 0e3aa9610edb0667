import { Problem, sameJson } from '#core/data';
import { fileAndLine, firstDifference, type Layer, rebase } from '#core/manifest/kustomize';
import { type RevisionRequest, reviseDocument } from '#core/manifest/object';
import { isWithin } from '#core/paths';
import { type EntryUse, setEntries } from './edit-entries.ts';
import { PATCH_STYLES, patchTowards } from './edit-patches.ts';
import type { FolderEdit } from './folder-edit.ts';
import { refusal } from './refusal.ts';
import { type Found, nameOf, resolve } from './resolve.ts';
import { checkSideEffects } from './side-effects.ts';

/** What the build must give. */
export type Goal = Pick<RevisionRequest, 'wanted' | 'keep'>;

/** One way to record a change. It adds to `edit`, and gives false if it does not apply to this object. */
type Attempt = (edit: FolderEdit, found: Found) => Promise<boolean>;

export function meetsGoal({ built }: Pick<Found, 'built'>, { wanted, keep }: Goal): boolean {
  const existing = built.document;
  if (built.dropped || built.unmodelled) return false;
  return sameJson(existing, wanted) || reviseDocument({ existing, wanted, keep, tracked: false }).document === existing;
}

/** Whether an object's own file may be edited: it is in the folder, and no other build uses it. */
export function isEditable(edit: FolderEdit, { source: { file } }: Found): boolean {
  return isWithin(edit.catalog.folder, file.path) && edit.graph.routesOf(file.path).length === 1;
}

/** Resolves an object again after an edit. Refuses if the build no longer gives it. */
export async function findAgain(edit: FolderEdit, { key, source }: Found): Promise<Found> {
  const found = (await resolve(edit, key)).find((one) => one.source.file.path === source.file.path);
  if (found) return found;
  throw refusal('KustomizeConflict', `${source.file.path}: the build would lose ${nameOf(key)}; change it in Git`);
}

/** Names the field that kustomize would not build as wanted, and what most likely sets it. */
export function mismatchRefusal(
  { key, route, built }: Pick<Found, 'key' | 'route' | 'built'>,
  { wanted }: Goal,
): Problem {
  if (built.unmodelled) return refusal('KustomizeUnsupported', `${built.unmodelled} (this affects ${nameOf(key)})`);
  const field = firstDifference(built.document, wanted)?.join('.') || 'the object';
  const likelyFields = [
    ...(/\bimage\b/.test(field) ? ['images'] : []),
    ...(/\breplicas$/.test(field) ? ['replicas'] : []),
    ...(/\b(namespace|metadata\.name)$/.test(field) ? ['namespace'] : []),
    ...(/\bannotations\b/.test(field) ? ['commonAnnotations'] : []),
    ...(/[lL]abels|selector/.test(field) ? ['labels', 'commonLabels'] : []),
    'patches',
    'resources',
  ];
  const [location] = likelyFields.flatMap((name) =>
    route.steps.toReversed().flatMap((layer) => (layer.lines.has(name) ? [fileAndLine(layer, name)] : [])),
  );
  const message = `kustomize would not build ${field} of ${nameOf(key)} as the cluster has it`;
  return refusal('KustomizeConflict', `${location ?? route.layers[0]?.file}: ${message}; make the two agree`);
}

function attemptsFor(edit: FolderEdit, start: Found, { wanted }: Goal): Attempt[] {
  const inPlace: Attempt = async (next, { source, built }) => {
    // A patch names its object's version, and kustomize fails once that matches nothing.
    if (wanted.apiVersion !== source.value.apiVersion && built.applied.some(({ patch }) => !patch.target)) return false;
    next.put(source.file.path, source.file.replace(source, rebase(source.value, built.document, wanted)));
    return true;
  };
  const patches = start.route.layers.flatMap((layer, depth): Attempt[] => {
    if (!edit.mayEdit(layer)) return [];
    // An edit to `images` or `replicas` reloads the layer, so each attempt takes it from the route as it then is.
    return PATCH_STYLES.map(
      (style) => (next, found) =>
        patchTowards(next, { found, layer: found.route.layers[depth] ?? layer, wanted }, style),
    );
  });
  return isEditable(edit, start) ? [inPlace, ...patches] : patches;
}

/**
 * Tries the ways to record a change, the least intrusive first, and returns the first edit whose build meets the
 * goal and leaves every other object as `before` has it.
 */
export async function chooseEdit(
  before: FolderEdit,
  edit: FolderEdit,
  start: Found,
  goal: Goal,
  layer: Layer,
): Promise<{ edit: FolderEdit; found: Found }> {
  let conflict: Problem | undefined;
  let closest = start;
  const uses: EntryUse[] = isEditable(edit, start) ? ['existing', 'none'] : ['any', 'existing', 'none'];
  for (const use of uses) {
    // The first try has no attempt: the `images` and `replicas` entries alone may be enough.
    for (const attempt of [undefined, ...attemptsFor(edit, start, goal)]) {
      try {
        const next = edit.fork();
        await setEntries(next, start, goal.wanted, use);
        if (attempt && !(await attempt(next, await findAgain(next, start)))) continue;
        const found = await findAgain(next, start);
        if (!meetsGoal(found, goal)) {
          if (use !== 'none' && (!found.built.unmodelled || closest === start)) closest = found;
          continue;
        }
        await checkSideEffects(before, next, start.key, layer);
        return { edit: next, found };
      } catch (error) {
        if (!(error instanceof Problem) || !error.reason.startsWith('Kustomize')) throw error;
        conflict = error;
        break;
      }
    }
  }
  throw conflict ?? mismatchRefusal(closest, goal);
}
