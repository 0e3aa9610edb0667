import { type FieldPath, isJsonObject, type Json, type JsonObject, sameField, valueAt } from '#core/data';
import { alignByKey, alignValues } from './align.ts';
import type { Anchors } from './anchors.ts';
import type { Refuse } from './errors.ts';
import { type CollectionNode, type Entry, membersOf, type Node } from './tree.ts';

/** The natural key of each item of the list at `path`, or undefined if it has none. Indexes are those of `wanted`. */
export type ListKey = (path: FieldPath, items: Json[]) => string[] | undefined;

/** An entry of the edited collection: an old one, with its new text if it changed, or one still to be written. */
export type Piece = { old: number; entry: Entry; text?: string } | { old?: undefined; key?: string; value: Json };

export interface Planner {
  anchors: Anchors;
  refuse: Refuse;
  listKey?: ListKey;
}

/** Gives an old entry's new text, or undefined if it already has the value. `step` is its key or new index. */
type Rewrite = (entry: Entry, wanted: Json, step: string | number) => string | undefined;

function planList(planner: Planner, list: CollectionNode, wanted: Json[], path: FieldPath, rewrite: Rewrite): Piece[] {
  const items = list.entries.map((entry) => entry.node.value);
  const oldKeys = planner.listKey?.(path, items);
  const newKeys = oldKeys && planner.listKey?.(path, wanted);
  const alignment = oldKeys && newKeys ? alignByKey(oldKeys, newKeys) : alignValues(items, wanted);
  const pieces: Piece[] = wanted.map((value) => ({ value }));
  const newIndexes = new Map(alignment.map((old, position) => [old, position]));
  // In the order of the file, so that an anchor is edited before its aliases.
  for (const [old, entry] of list.entries.entries()) {
    const position = newIndexes.get(old);
    if (position === undefined) planner.anchors.remove(entry.node);
    else pieces[position] = { old, entry, text: rewrite(entry, wanted[position] ?? null, position) };
  }
  return pieces;
}

/** What a merge key brings in, the winning value of a key last. */
function mergedMembers(node: Node, read: (source: Node) => Json | undefined): [string, Json][] {
  const sources = node.kind === 'list' ? node.entries.map((entry) => read(entry.node)) : [read(node)].flat();
  return sources.reverse().flatMap((source) => (isJsonObject(source) ? Object.entries(source) : []));
}

/** A key that the map has after its old entries were edited. */
interface Supplied {
  value: Json | undefined;
  piece: number;
  merge?: Entry;
}

/** Edits or drops each old entry of a map, and says which entry then supplies each key. */
function keepEntries(
  { anchors }: Planner,
  map: CollectionNode,
  wanted: JsonObject,
  rewrite: Rewrite,
): { pieces: Piece[]; supplied: Map<string, Supplied> } {
  const pieces: Piece[] = [];
  const supplied = new Map<string, Supplied>();
  const lastMerged = new Map<string, number>();
  for (const [old, { key, node }] of map.entries.entries()) {
    if (key === undefined) for (const [name] of mergedMembers(node, ({ value }) => value)) lastMerged.set(name, old);
  }
  for (const [old, entry] of map.entries.entries()) {
    const { key, node } = entry;
    if (key === undefined) {
      const stale = anchors.staleAlias(node);
      if (stale && !isJsonObject(anchors.valueOf(stale))) anchors.refuseShared(stale);
      const piece = pieces.length;
      pieces.push({ old, entry });
      for (const [name, value] of mergedMembers(node, (source) => anchors.valueOf(source))) {
        supplied.set(name, { value, piece, merge: entry });
      }
      continue;
    }
    const value = valueAt(wanted, [key]);
    // A key above a merge that also has it is overridden, so a new value has to go below the merge.
    const overridden = (lastMerged.get(key) ?? -1) > old;
    if (value === undefined || (overridden && !sameField(value, valueAt(map.value, [key])))) {
      anchors.remove(entry.keyNode);
      anchors.remove(node);
      continue;
    }
    const staleKey = anchors.staleAlias(entry.keyNode);
    if (staleKey) anchors.refuseShared(staleKey);
    const text = overridden ? undefined : rewrite(entry, value, key);
    supplied.set(key, { value: overridden ? node.value : value, piece: pieces.length });
    pieces.push({ old, entry, text });
  }
  return { pieces, supplied };
}

function planMap(planner: Planner, map: CollectionNode, wanted: JsonObject, rewrite: Rewrite): Piece[] {
  const { pieces, supplied } = keepEntries(planner, map, wanted, rewrite);
  for (const [key, { value, merge }] of supplied) {
    const goal = valueAt(wanted, [key]);
    if (!merge || sameField(value, goal)) continue;
    const stale = planner.anchors.staleAlias(merge.node);
    if (stale && sameField(goal, valueAt(map.value, [key]))) planner.anchors.refuseShared(stale);
    if (goal === undefined) {
      const message = 'a key to remove comes from a merge key (<<); write the map out in full';
      planner.refuse(merge.start, message, 'SharedAnchor');
    }
  }
  const members = membersOf(wanted);
  const added = new Map<number, Piece[]>();
  // New keys go after the key before them in `wanted`; the first ones, before the key after them.
  let slot = members.map(([key]) => supplied.get(key)).find(Boolean)?.piece ?? pieces.length;
  for (const [key, value] of members) {
    const source = supplied.get(key);
    if (source) slot = source.piece + 1;
    if (source && (!source.merge || sameField(source.value, value))) continue;
    const group = added.get(slot) ?? [];
    group.push({ key, value });
    added.set(slot, group);
  }
  return [...(added.get(0) ?? []), ...pieces.flatMap((piece, index) => [piece, ...(added.get(index + 1) ?? [])])];
}

/** Decides which entries a collection keeps, moves, loses and gains. `wanted` is of the collection's own kind. */
export function planEntries(
  planner: Planner,
  collection: CollectionNode,
  wanted: Json,
  path: FieldPath,
  editEntry: (entry: Entry, wanted: Json, path: FieldPath) => string,
): Piece[] {
  const rewrite: Rewrite = (entry, value, step) => {
    if (planner.anchors.alreadyGives(entry.node, value)) return undefined;
    planner.anchors.set(entry.node, value);
    return editEntry(entry, value, [...path, step]);
  };
  if (Array.isArray(wanted)) return planList(planner, collection, wanted, path, rewrite);
  return planMap(planner, collection, isJsonObject(wanted) ? wanted : {}, rewrite);
}

/**
 * Shares out the comment lines above each old entry: one string before each piece, and a last one after them all.
 * A kept entry takes its comments along; those of a removed entry stay where they were.
 */
export function placeComments(pieces: Piece[], above: string[]): string[] {
  const kept = new Set(pieces.map((piece) => piece.old));
  const gathered = new Map<number | undefined, string>();
  let left = '';
  for (const [old, lines] of above.entries()) {
    left += lines;
    if (!kept.has(old)) continue;
    gathered.set(old, left);
    left = '';
  }
  return [...pieces.map((piece) => gathered.get(piece.old) ?? ''), left];
}
