import { type FieldPath, isJsonObject, type Json, type JsonObject, sameField, textAt } from '#core/data';
import { addedFields } from './added-fields.ts';
import { withFieldsOf } from './alternative-fields.ts';
import { anyEnds, pathSet } from './path-set.ts';
import { containsPlaceholder, hasPlaceholder, substitutionsIn, textsIn } from './placeholders.ts';
import { sameQuantity } from './quantity.ts';
import { alreadyGives, type Cursor, type Pass, type Versions } from './revise-context.ts';
import { reviseList } from './revise-list.ts';
import { reviseMap } from './revise-map.ts';
import { shapeOf } from './shape.ts';
import { kindNameOf } from './values.ts';

export interface RevisionRequest {
  /** The document in Git, as parsed. */
  existing: JsonObject;
  /** The cleaned live object. */
  wanted: JsonObject;
  keep: readonly FieldPath[];
  /** The cleaned live object as last published. With it, only what changed since then is applied. */
  base?: JsonObject | undefined;
  /** Flux or Argo CD applies the document, so `${…}` in it is a placeholder. */
  tracked: boolean;
}

export interface Revision {
  /** `existing` itself when nothing needs to change. Otherwise unchanged parts are shared with it. */
  document: JsonObject;
  /** Fields that both Git and the cluster changed. The cluster's value won. */
  conflicts: FieldPath[];
  /** Present when live changes were not written at these paths, because they might reveal a placeholder's value. */
  withheld?: FieldPath[];
}

/** Shorter values (`3`, `true`, `prod`) turn up elsewhere by chance too often to be looked for. */
const MIN_TRACED_LENGTH = 6;

function revisePass(
  roots: Versions<JsonObject>,
  request: RevisionRequest,
  forbidden: string[],
): Pass & { document: JsonObject } {
  const pass: Pass = {
    roots,
    tracked: request.tracked,
    strict: false,
    substituted: new Set(),
    forbidden,
    conflicts: [],
    withheld: [],
    revise: reviseValue,
  };
  const document = reviseMap(roots, {
    path: [],
    shape: shapeOf(roots.wanted),
    keep: [pathSet(request.keep)],
    added: pathSet(addedFields(roots.existing)),
    threeWay: request.base !== undefined,
    pass,
  });
  return { ...pass, document };
}

/** What placeholders stand for, unless the file or the object's name gives it away already. */
function hiddenValues({ substituted, roots }: Pass): string[] {
  const long = [...substituted].filter((text) => text.length >= MIN_TRACED_LENGTH);
  if (long.length === 0) return [];
  const identity = ['name', 'namespace'].map((field) => textAt(roots.wanted, ['metadata', field]) ?? '');
  const known = [...identity, ...textsIn(roots.existing)];
  return long.filter((text) => !known.some((other) => other.includes(text)));
}

/** A Service's address is otherwise left as written, but the server refuses one beside `type: ExternalName`. */
function withoutStaleAddress(existing: JsonObject, wanted: JsonObject): JsonObject {
  const isAlias = (object: JsonObject): boolean => textAt(object, ['spec', 'type']) === 'ExternalName';
  if (kindNameOf(wanted) !== 'Service' || !isAlias(wanted) || isAlias(existing) || !isJsonObject(existing.spec))
    return existing;
  const { clusterIP, clusterIPs, ipFamilies, ...spec } = existing.spec;
  return clusterIP || clusterIPs || ipFamilies ? { ...existing, spec } : existing;
}

/** Changes a person's document as little as possible, so that it means the same as the live object. */
export function reviseDocument(request: RevisionRequest): Revision {
  const existing = withoutStaleAddress(request.existing, request.wanted);
  const roots = {
    existing,
    wanted: withFieldsOf(existing, request.wanted),
    // The file takes the wanted apiVersion even where the base had it already.
    base: { ...withFieldsOf(existing, request.base ?? {}), apiVersion: existing.apiVersion ?? null },
  };
  // The first pass learns what placeholders stand for. If the file does not show that, a second one keeps it out.
  const first = revisePass(roots, request, []);
  const forbidden = first.document === existing ? [] : hiddenValues(first);
  const { document, conflicts, withheld } = forbidden.length === 0 ? first : revisePass(roots, request, forbidden);
  return { document, conflicts, ...(withheld.length > 0 && { withheld }) };
}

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
function reviseValue(versions: Versions, cursor: Cursor): Json | undefined {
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
