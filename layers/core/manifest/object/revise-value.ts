import { isJsonObject, type Json, sameField } from '#core/data';
import { anyEnds } from './path-set.ts';
import { containsPlaceholder, hasPlaceholder, substitutionsIn, textsIn } from './placeholders.ts';
import { sameQuantity } from './quantity.ts';
import { alreadyGives, type Cursor, type Versions } from './revise-context.ts';
import { reviseList } from './revise-list.ts';
import { reviseMap } from './revise-map.ts';

function revisePlaceholder(template: string, { wanted, base }: Versions, cursor: Cursor): Json | undefined {
  const { pass } = cursor;
  for (const text of [wanted, base].flatMap(textsIn)) {
    for (const part of substitutionsIn(template, text) ?? [text]) pass.substituted.add(part);
  }
  if (pass.strict && typeof wanted === 'string' && !substitutionsIn(template, wanted)) return wanted;
  // A placeholder can expand to nothing, so only the base can show that somebody removed the field.
  const removed = cursor.threeWay && wanted === undefined && base !== undefined;
  return removed ? undefined : template;
}

function isEquivalent(existing: Json | undefined, wanted: Json | undefined, { shape }: Cursor): boolean {
  if (existing === null && wanted === undefined) return true;
  return sameField(existing, wanted) || (!!shape.quantity && sameQuantity(existing, wanted, shape.quantity));
}

function isUnsafe(existing: Json | undefined, wanted: Json | undefined, { pass }: Cursor): boolean {
  if (!pass.tracked || wanted === undefined) return false;
  return (
    containsPlaceholder(existing) || textsIn(wanted).some((text) => pass.forbidden.some((part) => text.includes(part)))
  );
}

/** The value that should stand at `cursor`: `existing` itself if that will do, `undefined` for none. */
export function reviseValue(versions: Versions, cursor: Cursor): Json | undefined {
  const { existing, wanted, base } = versions;
  const { pass } = cursor;
  if (anyEnds(cursor.keep) || sameField(existing, wanted)) return existing;
  if (pass.tracked && typeof existing === 'string' && hasPlaceholder(existing))
    return revisePlaceholder(existing, versions, cursor);
  if (cursor.added?.ends && wanted === undefined) return existing;
  // Unchanged parts of a tracked document are still walked, to learn what their placeholders stand for.
  const unchanged = cursor.threeWay && sameField(base, wanted);
  if (unchanged && !(pass.tracked && containsPlaceholder(existing))) return existing;

  if (isJsonObject(existing) && isJsonObject(wanted)) {
    return reviseMap({ existing, wanted, base: isJsonObject(base) ? base : {} }, cursor);
  }
  if (Array.isArray(existing) && Array.isArray(wanted)) {
    return reviseList({ existing, wanted, base: Array.isArray(base) ? base : [] }, cursor);
  }
  if (unchanged || isEquivalent(existing, wanted, cursor)) return existing;
  if (isUnsafe(existing, wanted, cursor)) {
    pass.withheld.push(cursor.path);
    return existing;
  }
  if (cursor.threeWay && !alreadyGives(existing, base, cursor)) pass.conflicts.push(cursor.path);
  return wanted;
}
