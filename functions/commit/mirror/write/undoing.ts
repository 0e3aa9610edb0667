import type { JsonObject } from '#core/data';
import { changedFields } from '#core/manifest/object';
import type { TargetView } from '#core/mirror';
import { withReplicas } from '../steps/observation.ts';
import type { Action } from '../steps/step.ts';
import type { EditResult } from './edit-document.ts';

/** Whether one of two fields, as `changedFields` names them, is or lies in the other. */
export function overlaps(a: string, b: string): boolean {
  const [shorter, longer] = a.length <= b.length ? [a, b] : [b, a];
  return longer === shorter || longer.startsWith(`${shorter}.`) || longer.startsWith(`${shorter}[`);
}

function resultOf(action: Action, current: JsonObject): JsonObject | undefined {
  if (action.type === 'write') return action.seen.content.document;
  return action.type === 'scale' ? withReplicas(current, action.replicas) : undefined;
}

/** Whether an action would undo any of what `earlier` did to its object in the same commit, and so hide it. */
export function undoes(view: TargetView, earlier: readonly EditResult[], action: Action | undefined): boolean {
  const edits = earlier.filter(({ edit }) => edit && edit.verb !== 'Record' && edit.verb !== 'Credit');
  const [first, last] = [edits[0], edits.at(-1)];
  if (!action || !first || !last) return false;
  if (action.type === 'remove' || last.edit?.verb === 'Delete') return true;
  const next = last.after && resultOf(action, last.after);
  if (!last.after || !next) return false;
  const cleaned = (document: JsonObject): JsonObject => view.clean(document).document;
  const original = first.before ? cleaned(first.before) : {};
  const remaining = changedFields(original, cleaned(next));
  const stillChanged = new Set(remaining);
  return changedFields(original, cleaned(last.after)).some(
    (field) => !stillChanged.has(field) && !remaining.some((other) => overlaps(field, other)),
  );
}
