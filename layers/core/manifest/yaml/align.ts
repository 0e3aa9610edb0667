import { canonicalJson, groupBy, isJsonObject, type Json } from '#core/data';

/** For each new item, the index of the old item that it continues, or undefined if it is an insertion. */
export type Alignment = (number | undefined)[];

/** Past this many pairs of items, only equal items are matched. */
const MAX_COMPARISONS = 250_000;
/** A little over one insertion, so that keeping an item beats changing two others in place. */
const CHANGE_COST = 1 + 1 / 64;

/** Matches equal keys, repeated ones in order. */
export function alignByKey(before: string[], after: string[]): Alignment {
  const unmatched = groupBy([...before.keys()].reverse(), (index) => before[index]);
  return after.map((key) => unmatched.get(key)?.pop());
}

/** The cheapest edit script, where an insertion or removal costs 1. */
function cheapestEdits(rows: number, columns: number, cost: (from: number, to: number) => number): Alignment {
  const table = new Float64Array((rows + 1) * (columns + 1));
  const best = (from: number, to: number): number =>
    from === rows || to === columns ? rows - from + columns - to : (table[from * (columns + 1) + to] ?? 0);
  for (let from = rows - 1; from >= 0; from--) {
    for (let to = columns - 1; to >= 0; to--) {
      const skip = 1 + Math.min(best(from + 1, to), best(from, to + 1));
      table[from * (columns + 1) + to] = Math.min(skip, cost(from, to) + best(from + 1, to + 1));
    }
  }
  const alignment: Alignment = [];
  for (let from = 0, to = 0; to < columns; to = alignment.length) {
    if (from === rows) alignment.push(undefined);
    else if (best(from, to) === cost(from, to) + best(from + 1, to + 1)) alignment.push(from++);
    else if (best(from, to) === 1 + best(from + 1, to)) from++;
    else alignment.push(undefined);
  }
  return alignment;
}

/** Diffs two sequences. `likeness`, from 0 to 1, says which unequal items are best taken as one changed item. */
export function alignByDiff(
  before: string[],
  after: string[],
  likeness: (from: number, to: number) => number = () => 0,
): Alignment {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const from = before.slice(head, before.length - tail);
  const to = after.slice(head, after.length - tail);
  const middle =
    from.length * to.length > MAX_COMPARISONS
      ? alignByKey(from, to)
      : cheapestEdits(from.length, to.length, (a, b) =>
          from[a] === to[b] ? 0 : CHANGE_COST - likeness(head + a, head + b) / 2,
        );
  return after.map((_, index) => {
    if (index < head) return index;
    if (index >= head + to.length) return index + before.length - after.length;
    const match = middle[index - head];
    return match === undefined ? undefined : head + match;
  });
}

function partsOf(value: Json): Set<string> {
  if (Array.isArray(value)) return new Set(value.map(canonicalJson));
  return new Set(isJsonObject(value) ? Object.entries(value).map(canonicalJson) : []);
}

/** Diffs two lists that have no natural key. An item that is removed here and inserted there counts as moved. */
export function alignValues(before: Json[], after: Json[]): Alignment {
  const from = before.map(canonicalJson);
  const to = after.map(canonicalJson);
  const oldParts = before.map(partsOf);
  const newParts = after.map(partsOf);
  const diff = alignByDiff(from, to, (a, b) => {
    const parts = [...(oldParts[a] ?? [])];
    return parts.filter((part) => newParts[b]?.has(part)).length / Math.max(parts.length, newParts[b]?.size ?? 0, 1);
  });
  // Items that stay get a key that no value has, so that only the rest can match by value.
  const staying = new Set(diff.filter((old, index) => old !== undefined && from[old] === to[index]));
  const equal = alignByKey(
    from.map((key, old) => (staying.has(old) ? `#${old}` : key)),
    to.map((key, index) => (staying.has(diff[index]) ? `#${diff[index]}` : key)),
  );
  const taken = new Set(equal);
  return equal.map((old, index) => old ?? (taken.has(diff[index]) ? undefined : diff[index]));
}
