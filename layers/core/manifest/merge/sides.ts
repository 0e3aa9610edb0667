/** The three versions of anything that is merged. */
export interface Sides<T> {
  readonly ancestor: T;
  readonly ours: T;
  readonly theirs: T;
}

/** One merge: whose version wins a conflict, and the conflicts so far. */
export interface Merge {
  readonly prefer: 'ours' | 'theirs';
  readonly conflicts: string[];
}

export function mapSides<T, U>({ ancestor, ours, theirs }: Sides<T>, convert: (side: T) => U): Sides<U> {
  return { ancestor: convert(ancestor), ours: convert(ours), theirs: convert(theirs) };
}

export function allSides<T>({ ancestor, ours, theirs }: Sides<T>): T[] {
  return [ancestor, ours, theirs];
}

/** The side to take, unless both have changed, and in different ways. */
export function changedSide<T>(sides: Sides<T>, same: (a: T, b: T) => boolean): 'ours' | 'theirs' | undefined {
  if (same(sides.theirs, sides.ancestor) || same(sides.theirs, sides.ours)) return 'ours';
  return same(sides.ours, sides.ancestor) ? 'theirs' : undefined;
}

/** Notes a conflict at `place`, and gives the version that wins it. */
export function conflict<T>(merge: Merge, sides: Sides<T>, place: string): T {
  merge.conflicts.push(place);
  return sides[merge.prefer];
}

/** The place of a conflict in a file that cannot be merged in parts. */
export const WHOLE_FILE = 'the whole file';
