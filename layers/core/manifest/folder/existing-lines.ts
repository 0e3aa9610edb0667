import { isJsonObject, type Json, type JsonObject, sameField, textAt } from '#core/data';
import {
  applyChanges,
  type FieldChange,
  locate,
  type PatchSetter,
  rebase,
  valueIn,
  withValueAt,
} from '#core/manifest/kustomize';
import { entryLine, type Subject } from './edit-entries.ts';
import { generatorLine } from './edit-generators.ts';
import { setPatch, unpinImage } from './edit-patches.ts';
import { patchLine, withoutLine } from './patch-lines.ts';
import { copiesField, isOwnPatch, type Placed, reachesOther, reachesUnknown } from './setters-on.ts';

/** Somewhere that a change can be written. */
export interface Place {
  /** The same at every try. */
  readonly id: string;
  write(): Promise<void>;
}

/** A setter that bears on the changed field. */
export interface Line extends Placed {
  /** Its position among the object's setters. */
  readonly position: number;
  /** Whether it gives the whole value, so that nothing before it counts. */
  readonly whole: boolean;
  readonly write?: (() => Promise<void>) | undefined;
}

/** One change. `spell` gives a value with generated names as files have them. */
export interface Placing extends Subject {
  readonly change: FieldChange;
  spell<Value extends Json>(value: Value): Value;
}

const PAIR_FIELDS: readonly unknown[] = ['labels', 'annotations', 'matchLabels', 'selector'];

export const idOf = ({ setter: { slot } }: Placed): string => `${slot.file} ${JSON.stringify(slot.hops)}`;
export const isPatch = (placed: Placed): placed is Placed<PatchSetter> => placed.setter.type === 'patch';

export async function lineIn(
  placing: Placing,
  { layer, setter }: Placed,
): Promise<Pick<Line, 'whole' | 'write'> | undefined> {
  const { edit, found, change, spell } = placing;
  const last = change.path.at(-1) ?? '';
  const whole = (line: Pick<Line, 'write'> | undefined): Pick<Line, 'whole' | 'write'> | undefined =>
    line && { ...line, whole: true };
  switch (setter.type) {
    case 'patch': {
      const line = patchLine(found.key, setter.body, change);
      const { changed } = line ?? {};
      if (!line || !changed || !isOwnPatch(edit, found, { layer, setter })) return line;
      return { ...line, write: () => setPatch(edit, { layer, setter }, spell(changed(setter.body))) };
    }
    case 'generator':
      return whole(await generatorLine(edit, { layer, setter }, change));
    case 'image':
    case 'replicas':
      return whole(entryLine(placing, { layer, setter }, change));
    case 'copy':
      return whole(copiesField(setter, change) ? {} : undefined);
    case 'pairs': {
      const isPair = typeof last === 'string' && PAIR_FIELDS.includes(change.path.at(-2));
      if (!isPair || change.from === undefined || textAt(setter.pairs, [last]) !== change.from) return undefined;
      if (
        !edit.isOwnInput(layer, setter.slot.file) ||
        reachesUnknown(edit, layer) ||
        reachesOther(edit, found, layer, () => true)
      )
        return whole({});
      return whole({
        write: () => edit.changeSlot(layer, setter.slot, (pairs = {}) => withValueAt(pairs, [last], change.to)),
      });
    }
  }
}

/** The object's document in its own file, as the edit has it so far. */
async function ownDocument({
  edit,
  found: { source, path },
}: Placing): Promise<{ value: JsonObject; set?: (value: JsonObject) => void } | undefined> {
  const file = source && (await edit.get(path));
  const now = file?.sources.find(({ index, item }) => index === source?.index && item === source.item);
  if (!file || !now) return undefined;
  return {
    value: now.value,
    ...(edit.isOwnManifest(path) && { set: (value) => edit.put(path, file.replace(now, value)) }),
  };
}

/** The lines that set the value today: the object's patches, entries and generator, and its own file. */
export async function existingPlaces(placing: Placing, lines: readonly Line[], floor: number): Promise<Place[]> {
  const { edit, found, change, spell } = placing;
  const own = await ownDocument(placing);
  const declared = valueIn(own?.value, change.path);
  const inOwnFile = (): void => {
    if (!own) return;
    // A map or list that changes as a whole may hold values that kustomize added or renamed.
    const isWhole = typeof change.from === 'object' && change.to !== undefined;
    const hasPlace = locate(own.value, change.path).length >= change.path.length - Number(change.from === undefined);
    const next =
      hasPlace && !isWhole
        ? applyChanges(own.value, [change])
        : rebase(own.value, found.document, applyChanges(found.document, [change]));
    own.set?.(spell(next));
  };
  const active = lines.filter(({ position }) => position >= floor);
  const places: Place[] = [];
  const patches = lines.filter((line): line is Line & Placed<PatchSetter> => isPatch(line) && line.write !== undefined);
  const unset = async (): Promise<void> => {
    // From the last, since removing an entry moves those after it.
    for (const line of patches.toReversed()) {
      const { body } = line.setter;
      if (Array.isArray(body)) await line.write?.();
      else await setPatch(edit, line, withoutLine(found.key, body, change.path, own?.value));
    }
  };
  const isPatchedOnly = own && lines.length > 0 && patches.length === lines.length;
  if (isPatchedOnly && change.to === undefined && floor === -1 && (declared === undefined || own.set)) {
    return [
      {
        id: 'everywhere',
        write: async () => {
          await unset();
          if (declared !== undefined) inOwnFile();
        },
      },
    ];
  }
  const isMergedScalar = patches.every(
    ({ setter }) => isJsonObject(setter.body) && typeof valueIn(setter.body, change.path) !== 'object',
  );
  if (isPatchedOnly && isMergedScalar && declared !== undefined && sameField(declared, change.to))
    places.push({ id: 'unset', write: unset });
  for (const line of active.toReversed()) {
    const { write, whole, setter, layer } = line;
    if (!write || !whole) continue;
    const unpin =
      setter.type === 'image' &&
      unpinImage(
        edit,
        edit.graph.current(found.route).layers.findLast((one) => edit.mayExtend(one)) ?? layer,
        String(change.to),
      );
    if (unpin) places.push({ id: `${idOf(line)} for all`, write: () => write().then(unpin) });
    places.push({ id: idOf(line), write });
  }
  if (own?.set && active.length === 0) places.push({ id: 'own file', write: async () => inOwnFile() });
  return places;
}
