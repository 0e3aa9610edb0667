import {
  type FieldPath,
  isJsonObject,
  itemsAt,
  type Json,
  type JsonObject,
  keysOf,
  mapFromKeys,
  textAt,
  tryReading,
  valueAt,
} from '#core/data';
import { inlineFile, inlineText } from '#core/manifest/folder';
import {
  applyChanges,
  changesBetween,
  type Identity,
  identityOf,
  indexesOf,
  mergeKeysOf,
  patchBetween,
  withValueAt,
} from '#core/manifest/kustomize';
import { emitYaml } from '#core/manifest/yaml';

// Edits of a `HelmRelease`'s `spec.postRenderers`. Each gives a new list.

/** A patch that names one object. */
export interface OwnPatch {
  /** Where the list has its entry. */
  readonly at: FieldPath;
  readonly text: string;
  readonly body: Json;
}

function namesOnly(entry: Json, body: Json, { kind, name, namespace }: Identity): boolean {
  const target = valueAt(entry, ['target']) ?? { ...identityOf(body) };
  const field = (key: string): string | undefined => textAt(target, [key]) || undefined;
  const selects = field('labelSelector') ?? field('annotationSelector');
  return (
    field('kind') === kind && field('name') === name && !selects && (field('namespace') ?? namespace) === namespace
  );
}

export function patchesOf(renderers: readonly Json[], object: JsonObject): OwnPatch[] {
  const identity = identityOf(object);
  return renderers.flatMap((renderer, position) =>
    itemsAt(renderer, ['kustomize', 'patches']).flatMap((entry, index) => {
      const text = textAt(entry, ['patch']) ?? '';
      const [document, other] = tryReading(() => inlineFile(text).documents) ?? [];
      if (!identity || !document || other || !namesOnly(entry, document.value, identity)) return [];
      return [{ at: [position, 'kustomize', 'patches', index], text, body: document.value }];
    }),
  );
}

/** Takes out an entry, and whatever that leaves empty. */
export function withoutEntry(renderers: Json[], at: FieldPath): Json[] {
  const rest = withValueAt(renderers, at, undefined);
  const parent = at.slice(0, -1);
  return parent.length > 0 && Object.keys(valueAt(rest, parent) ?? {}).length === 0 ? withoutEntry(rest, parent) : rest;
}

/** Changes only the lines of a patch that differ. */
export function withBody(renderers: Json[], { at, text }: OwnPatch, body: Json): Json[] | undefined {
  return tryReading(() => withValueAt(renderers, [...at, 'patch'], inlineText(inlineFile(text).splice(0, body))));
}

/** Adds a patch to the last post-renderer, or in a new one, which also runs after that one's `images`. */
export function withPatch(renderers: Json[], object: JsonObject, body: Json, isLate: boolean): Json[] {
  const { group, kind = '', name = '', namespace } = identityOf(object) ?? {};
  const target = { ...(group?.includes('.') && { group }), kind, name, ...(namespace && { namespace }) };
  const entry = { target, patch: inlineText(inlineFile(emitYaml(body))) };
  if (isLate || renderers.length === 0) return [...renderers, { kustomize: { patches: [entry] } }];
  const at = [renderers.length - 1, 'kustomize', 'patches'];
  return withValueAt(renderers, at, [...itemsAt(renderers, at), entry]);
}

/** A patch names the variables before a new one only to keep their order. That would outlive them in the chart. */
function withoutBareVariables(value: Json, key?: string): Json | undefined {
  if (isJsonObject(value)) return mapFromKeys(keysOf(value), (one) => withoutBareVariables(value[one] ?? null, one));
  if (!Array.isArray(value)) return value;
  const items = key === 'env' ? value.filter((item) => keysOf(item).join() !== 'name') : value;
  return items.length === 0 && value.length > 0 ? undefined : items.map((item) => withoutBareVariables(item) ?? null);
}

/** A list whose last item went loses that item by name. Without the list, it would also lose what the chart adds later. */
function withEmptyLists(from: JsonObject, to: JsonObject): JsonObject {
  const type = identityOf(from);
  const emptied = changesBetween(from, to).filter(
    (change) =>
      type &&
      change.to === undefined &&
      Array.isArray(change.from) &&
      mergeKeysOf(type, indexesOf(change.path))?.length === 1,
  );
  return applyChanges(
    to,
    emptied.map((change) => ({ ...change, to: [] })),
  );
}

/** The strategic-merge patch between two versions. The short one may put variables in another order. */
export function mergePatch(from: JsonObject, to: JsonObject, isShort: boolean): JsonObject {
  const patch = patchBetween(from, isShort ? withEmptyLists(from, to) : to);
  const short = isShort ? withoutBareVariables(patch) : patch;
  return isJsonObject(short) ? short : patch;
}
