import { type FieldPath, isJsonObject, type JsonObject, textAt } from '#core/data';
import { addedFields } from './added-fields.ts';
import { withFieldsOf } from './alternative-fields.ts';
import { pathSet } from './path-set.ts';
import { textsIn } from './placeholders.ts';
import type { Pass, Versions } from './revise-context.ts';
import { reviseMap } from './revise-map.ts';
import { reviseValue } from './revise-value.ts';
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
