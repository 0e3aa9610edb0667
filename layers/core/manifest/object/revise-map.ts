import { isJsonObject, type Json, type JsonObject, keysOf, sameField, sameJson, setKey } from '#core/data';
import { Pairs } from './pair-items.ts';
import { anyEnds, stepInto } from './path-set.ts';
import type { Place, Versions } from './revise-context.ts';
import { childShape, defaultOf, isForgotten, USER_MAPS } from './shape.ts';
import { member } from './values.ts';
import { holdsTemplate, isTemplate, substitutionsIn } from './wildcard.ts';

type Maps = Versions<JsonObject>;

function placeOf(key: string, parent: Place): Place {
  return {
    ...parent,
    path: [...parent.path, key],
    shape: childShape(parent.shape, key),
    keep: stepInto(parent.keep, key),
    added: parent.added?.ends ? parent.added : parent.added?.next.get(key),
  };
}

/** `live` with each key that a written key's placeholder expanded to spelled as written. */
function respell(live: JsonObject, existing: JsonObject, other: JsonObject, { run }: Place): JsonObject {
  const templates = keysOf(existing).filter((key) => isTemplate(key) && !Object.hasOwn(live, key));
  if (templates.length === 0) return live;
  const free = keysOf(live).filter((key) => !Object.hasOwn(existing, key));
  const pairs = new Pairs(templates.length, free.length);
  const partsOf = (left: number, right: number): string[] | undefined =>
    substitutionsIn(templates[left] ?? '', free[right] ?? '');
  // A key that both live versions have is the likelier expansion; a new one is somebody's addition.
  pairs.joinCertainFit(
    pairs.freeLeft(),
    (left, right) => Object.hasOwn(other, free[right] ?? '') && !!partsOf(left, right),
  );
  pairs.joinCertainFit(pairs.freeLeft(), (left, right) => !!partsOf(left, right));
  const spelling = new Map<string, string | undefined>();
  pairs.leftOf.forEach((left, right) => {
    if (left === undefined) return;
    spelling.set(free[right] ?? '', templates[left]);
    for (const part of partsOf(left, right) ?? []) run.substituted.add(part);
  });
  return Object.fromEntries(Object.entries(live).map(([key, value]) => [spelling.get(key) ?? key, value]));
}

/** The empty value that the absence of this field stands for, if there is one. */
function emptyFor(key: string, { existing, wanted }: Maps, place: Place): Json | undefined {
  if (!place.shape.typed) return undefined;
  const sample = member(existing, key) ?? member(wanted, key);
  if (Array.isArray(sample)) return [];
  return isJsonObject(sample) && USER_MAPS.has(key) ? {} : undefined;
}

function isEmpty(value: Json | undefined): boolean {
  return sameJson(value, {}) || sameJson(value, []);
}

/** A field that the live object lacks while the file has it: only its `keep` paths stay. */
function keptPart(value: Json | undefined, place: Place): Json | undefined {
  if (anyEnds(place.keep)) return value;
  if (place.keep.length === 0 || !isJsonObject(value)) return undefined;
  const kept = keysOf(value).flatMap((key): [string, Json][] => {
    const part = keptPart(value[key], placeOf(key, place));
    return part === undefined ? [] : [[key, part]];
  });
  if (kept.length === 0) return undefined;
  const result = Object.fromEntries(kept);
  return sameJson(result, value) ? value : result;
}

function reviseField(key: string, maps: Maps, parent: Place): Json | undefined {
  const { run, shape } = parent;
  const place = placeOf(key, parent);
  const [existing, wanted, base] = [member(maps.existing, key), member(maps.wanted, key), member(maps.base, key)];
  const parentKey = String(parent.path.at(-1) ?? '');
  const blank = existing === undefined || (shape.typed && isForgotten(parentKey, key, existing));
  if (wanted === undefined && (blank || place.added?.ends)) return existing;

  const empty = emptyFor(key, maps, parent);
  const implied = (version: keyof Maps): Json | undefined =>
    defaultOf(shape, key, maps[version], run.roots[version]) ?? empty;
  const versions = { existing, wanted: wanted ?? implied('wanted'), base: base ?? implied('base') };
  if (blank && place.shape.spelled && sameField(wanted, implied('wanted'))) return existing;
  if (wanted === null) versions.wanted = null;
  if (base === null) versions.base = null;

  // A field can need a line although its value is as before, when its default depends on a field that changed.
  const defaultMoved = blank && base === undefined && sameField(versions.base, wanted);
  if (defaultMoved && wanted !== undefined && !anyEnds(place.keep)) return wanted;
  if (blank) {
    const assumed = implied('existing');
    const start = parent.threeWay || isEmpty(assumed) ? assumed : undefined;
    const result = run.revise({ ...versions, existing: isTemplate(start) ? undefined : start }, place);
    if (result !== start) return result === undefined ? existing : result;
    const needed = !sameField(start, implied('wanted')) && sameField(start, wanted) && !sameField(base, wanted);
    return needed && !anyEnds(place.keep) ? wanted : existing;
  }

  const result = run.revise(versions, place);
  if (result === existing || wanted !== undefined) return result;
  if (result === undefined) return keptPart(existing, place);
  // A default that comes from a placeholder's live value must not be spelled out.
  return isEmpty(result) || isTemplate(implied('existing')) ? undefined : result;
}

/** Whether a field with a placeholder has no live counterpart, so that a new field may be that one, renamed. */
function hasStrayTemplate(maps: Maps, place: Place): boolean {
  return Object.entries(maps.existing).some(
    ([key, value]) =>
      (isTemplate(key) || holdsTemplate(value)) &&
      !Object.hasOwn(maps.wanted, key) &&
      (isTemplate(key) || !place.threeWay || Object.hasOwn(maps.base, key)) &&
      defaultOf(place.shape, key, maps.wanted, place.run.roots.wanted) === undefined &&
      !anyEnds(stepInto(place.keep, key)) &&
      !place.added?.next.get(key)?.ends,
  );
}

/** New keys go after the key that precedes them in `wanted`. */
function arrange(fields: Map<string, Json>, { existing, wanted }: Maps): JsonObject {
  const following = new Map<string | undefined, string[]>();
  let group: string[] = [];
  following.set(undefined, group);
  for (const key of keysOf(wanted)) {
    if (!Object.hasOwn(existing, key)) group.push(key);
    else {
      group = [];
      following.set(key, group);
    }
  }
  const result: JsonObject = {};
  const order = [undefined, ...keysOf(existing)].flatMap((key) => [key ?? [], following.get(key) ?? []].flat());
  for (const key of order) {
    const value = fields.get(key);
    if (value !== undefined) setKey(result, key, value);
  }
  return result;
}

export function reviseMap(given: Maps, place: Place): JsonObject {
  const { existing } = given;
  const { run } = place;
  const maps: Maps = run.tracked
    ? {
        existing,
        wanted: respell(given.wanted, existing, given.base, place),
        base: respell(given.base, existing, given.wanted, place),
      }
    : given;
  const newKeys = keysOf(maps.wanted).filter((key) => !Object.hasOwn(existing, key));
  const inDoubt = run.tracked && newKeys.length > 0 && hasStrayTemplate(maps, place);

  const fields = new Map<string, Json>();
  let [changed, withheld] = [false, false];
  for (const key of [...keysOf(existing), ...newKeys]) {
    const before = member(existing, key);
    const [conflicts, held] = [run.conflicts.length, run.withheld.length];
    let after = reviseField(key, maps, place);
    const risky =
      before === undefined
        ? inDoubt || run.forbidden.some((part) => key.includes(part))
        : inDoubt && after === undefined && (isTemplate(key) || holdsTemplate(before));
    if (risky && (after !== before || run.withheld.length > held)) {
      // The key itself may be a placeholder's value, so no reported path may hold it.
      [run.conflicts.length, run.withheld.length] = [conflicts, held];
      [after, withheld] = [before, true];
    }
    changed ||= after !== before;
    if (after !== undefined) fields.set(key, after);
  }
  if (withheld) run.withheld.push(place.path);
  return changed ? arrange(fields, maps) : existing;
}
