import { isJsonObject, type Json, sameField } from '#core/data';
import { anyEnds } from './path-set.ts';
import { sameQuantity } from './quantity.ts';
import { means, type Place, type Versions } from './revise-context.ts';
import { reviseList } from './revise-list.ts';
import { reviseMap } from './revise-map.ts';
import { holdsTemplate, isTemplate, substitutionsIn, textsIn } from './wildcard.ts';

function reviseTemplate(template: string, { wanted, base }: Versions, place: Place): Json | undefined {
  const { run } = place;
  for (const text of [wanted, base].flatMap(textsIn)) {
    for (const part of substitutionsIn(template, text) ?? [text]) run.substituted.add(part);
  }
  if (run.strict && typeof wanted === 'string' && !substitutionsIn(template, wanted)) return wanted;
  // A placeholder can expand to nothing, so only the base can show that somebody removed the field.
  const removed = place.threeWay && wanted === undefined && base !== undefined;
  return removed ? undefined : template;
}

function isEquivalent(existing: Json | undefined, wanted: Json | undefined, { shape }: Place): boolean {
  if (existing === null && wanted === undefined) return true;
  return sameField(existing, wanted) || (!!shape.quantity && sameQuantity(existing, wanted, shape.quantity));
}

function isUnsafe(existing: Json | undefined, wanted: Json | undefined, { run }: Place): boolean {
  if (!run.tracked || wanted === undefined) return false;
  return holdsTemplate(existing) || textsIn(wanted).some((text) => run.forbidden.some((part) => text.includes(part)));
}

/** The value that should stand at `place`: `existing` itself if that will do, `undefined` for none. */
export function reviseValue(versions: Versions, place: Place): Json | undefined {
  const { existing, wanted, base } = versions;
  const { run } = place;
  if (anyEnds(place.keep) || sameField(existing, wanted)) return existing;
  if (run.tracked && typeof existing === 'string' && isTemplate(existing))
    return reviseTemplate(existing, versions, place);
  if (place.added?.ends && wanted === undefined) return existing;
  // Unchanged parts of a tracked document are still walked, to learn what their placeholders stand for.
  const unchanged = place.threeWay && sameField(base, wanted);
  if (unchanged && !(run.tracked && holdsTemplate(existing))) return existing;

  if (isJsonObject(existing) && isJsonObject(wanted)) {
    return reviseMap({ existing, wanted, base: isJsonObject(base) ? base : {} }, place);
  }
  if (Array.isArray(existing) && Array.isArray(wanted)) {
    return reviseList({ existing, wanted, base: Array.isArray(base) ? base : [] }, place);
  }
  if (unchanged || isEquivalent(existing, wanted, place)) return existing;
  if (isUnsafe(existing, wanted, place)) {
    run.withheld.push(place.path);
    return existing;
  }
  if (place.threeWay && !means(existing, base, place)) run.conflicts.push(place.path);
  return wanted;
}
