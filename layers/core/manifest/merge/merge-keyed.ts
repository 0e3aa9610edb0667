import { sameJson } from '#core/data';
import { allSides, mapSides, type Sides } from './sides.ts';

/** Items by key, in order. A key that repeats is numbered. */
export function keyed<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T> {
  const counts = new Map<string, number>();
  return new Map(
    items.map((item) => {
      const key = keyOf(item);
      const count = (counts.get(key) ?? 0) + 1;
      counts.set(key, count);
      return [count === 1 ? key : `${key}\n${count}`, item];
    }),
  );
}

/** Our keys in our order, unless only they reordered any. The other side's additions go before the key that follows. */
function mergedOrder(sides: Sides<ReadonlyMap<string, unknown>>): string[] {
  const maps = allSides(sides);
  const order = mapSides(sides, (map) => [...map.keys()].filter((key) => maps.every((other) => other.has(key))));
  const onlyTheyReordered = sameJson(order.ours, order.ancestor) && !sameJson(order.theirs, order.ancestor);
  const [leading, other] = onlyTheyReordered ? [sides.theirs, sides.ours] : [sides.ours, sides.theirs];
  const before = new Map<string, string[]>();
  let additions: string[] = [];
  for (const key of other.keys()) {
    if (leading.has(key)) {
      before.set(key, additions);
      additions = [];
    } else {
      additions.push(key);
    }
  }
  return [...leading.keys()].flatMap((key) => [...(before.get(key) ?? []), key]).concat(additions);
}

/** Merges the items that have the same key. An item for which `mergeItem` gives `undefined` is left out. */
export function mergeKeyed<T>(
  sides: Sides<ReadonlyMap<string, T>>,
  mergeItem: (item: Sides<T | undefined>, key: string) => T | undefined,
): Map<string, T> {
  const merged = new Map<string, T>();
  for (const key of mergedOrder(sides)) {
    const versions = mapSides(sides, (map) => map.get(key));
    const item = mergeItem(versions, key);
    if (item !== undefined) merged.set(key, item);
  }
  return merged;
}
