import { sameJson } from '#core/data';
import { alignByDiff } from '#core/manifest/yaml';
import { changedSide, mapSides, type Sides } from './sides.ts';

/** For each item of `before` that `after` keeps, its index there. The indexes rise. */
function keptItems(before: string[], after: string[]): Map<number, number> {
  const kept = new Map<number, number>();
  let last = -1;
  for (const [index, old] of alignByDiff(before, after).entries()) {
    if (old === undefined || old <= last || before[old] !== after[index]) continue;
    kept.set(old, index);
    last = old;
  }
  return kept;
}

/** Merges what lies between two items that both sides kept. `undefined` for a conflict. */
function mergeStretch(sides: Sides<string[]>): string[] | undefined {
  const side = changedSide(sides, sameJson);
  if (side) return sides[side];
  const { ancestor, ours, theirs } = sides;
  if (ancestor.length === 0) {
    if (theirs.every((item) => ours.includes(item))) return ours;
    return ours.every((item) => theirs.includes(item)) ? theirs : undefined;
  }
  if (ours.length !== ancestor.length || theirs.length !== ancestor.length) return undefined;
  // Changes in place to neighbouring items are no conflict, although Git takes them for one.
  const merged = ancestor.map((_, index) => {
    const item = mapSides(sides, (items) => items[index]);
    const changed = changedSide(item, Object.is);
    return changed && item[changed];
  });
  return merged.every((item) => item !== undefined) ? merged : undefined;
}

/** Merges lines, or any items that only their place tells apart. `conflicts` are indexes in `ours`. */
export function mergeSequence(
  sides: Sides<string[]>,
  prefer: 'ours' | 'theirs',
): { items: string[]; conflicts: number[] } {
  const inOurs = keptItems(sides.ancestor, sides.ours).set(sides.ancestor.length, sides.ours.length);
  const inTheirs = keptItems(sides.ancestor, sides.theirs).set(sides.ancestor.length, sides.theirs.length);
  const parts: string[][] = [];
  const conflicts: number[] = [];
  let from: Sides<number> = { ancestor: 0, ours: 0, theirs: 0 };
  for (const [ancestor, ours] of inOurs) {
    const theirs = inTheirs.get(ancestor);
    if (theirs === undefined) continue;
    const stretch = {
      ancestor: sides.ancestor.slice(from.ancestor, ancestor),
      ours: sides.ours.slice(from.ours, ours),
      theirs: sides.theirs.slice(from.theirs, theirs),
    };
    const merged = mergeStretch(stretch);
    if (!merged) conflicts.push(from.ours);
    parts.push(merged ?? stretch[prefer], sides.ancestor.slice(ancestor, ancestor + 1));
    from = { ancestor: ancestor + 1, ours: ours + 1, theirs: theirs + 1 };
  }
  return { items: parts.flat(), conflicts };
}
