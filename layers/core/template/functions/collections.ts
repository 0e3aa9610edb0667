import { chunk } from '#core/data';
import { GoError } from '../runtime/errors.ts';
import { formatValue } from '../runtime/format.ts';
import type { Budget } from '../runtime/limits.ts';
import { Dict, deepEqual, isList, isTrue, type Value } from '../runtime/values.ts';
import { anything, dict, type Functions, fixed, integer, list, text, variadic } from './signature.ts';

function has(item: Value, items: readonly Value[], budget: Budget): boolean {
  return items.some((other) => deepEqual(item, other, budget));
}

function unique(items: readonly Value[], budget: Budget): Value[] {
  const scalars = new Set<Value>();
  const others: Value[] = [];
  return items.filter((item) => {
    budget.spend();
    if (typeof item === 'object' && item !== null) {
      if (has(item, others, budget)) return false;
      others.push(item);
    } else {
      if (typeof item === 'string') budget.spendOnScan(item.length);
      if (scalars.has(item ?? null)) return false;
      scalars.add(item ?? null);
    }
    return true;
  });
}

function range(start: number, stop: number, step: number, budget: Budget): bigint[] {
  const length = step === 0 ? 0 : Math.max(0, Math.ceil((stop - start) / step));
  budget.spend(length);
  return Array.from({ length }, (_, at) => BigInt(start + at * step));
}

function copy(value: Value, budget: Budget): Value {
  budget.spend();
  if (isList(value)) return budget.nested(() => value.map((item) => copy(item, budget)));
  if (!(value instanceof Dict)) return value;
  return budget.nested(() => new Dict(value.entries(budget).map(([key, item]) => [key, copy(item, budget)])));
}

function merge(target: Dict, sources: readonly Dict[], overwrites: boolean, budget: Budget): Dict {
  for (const source of sources) {
    for (const [key, value] of source.entries(budget)) {
      const present = target.get(key);
      if (present instanceof Dict && value instanceof Dict)
        budget.nested(() => merge(present, [value], overwrites, budget));
      else if (overwrites || !isTrue(present)) target.set(key, value);
    }
  }
  return target;
}

function dig(args: readonly Value[], budget: Budget): Value {
  if (args.length < 3) throw new GoError('give it one or more keys, a default and a map');
  const found = args.slice(0, -2).reduce((value, key) => dict(value).get(text(key, budget)), args.at(-1));
  return found === undefined ? args.at(-2) : found;
}

/** Sprig's functions on lists and maps. */
export const COLLECTIONS: Functions = {
  list: variadic([], anything, (items) => items.map((item) => item ?? null)),
  first: fixed([list], (items) => items[0]),
  last: fixed([list], (items) => items.at(-1)),
  rest: fixed([list], (items) => items.slice(1)),
  initial: fixed([list], (items) => items.slice(0, -1)),
  append: fixed([list, anything], (items, item) => [...items, item ?? null]),
  prepend: fixed([list, anything], (items, item) => [item ?? null, ...items]),
  concat: variadic([], list, (lists) => lists.flat()),
  reverse: fixed([list], (items) => items.toReversed()),
  uniq: fixed([list], unique),
  without: variadic([list], anything, (items, unwanted, budget) =>
    items.filter((item) => !has(item, unwanted, budget)),
  ),
  has: fixed([anything, anything], (item, items, budget) => has(item, list(items ?? [], budget), budget)),
  compact: fixed([list], (items) => items.filter(isTrue)),
  chunk: fixed([integer, list], (size, items, budget) => {
    if (size < 1) throw new GoError('the size must be 1 or more');
    budget.spend(items.length / size);
    return chunk(items, size);
  }),
  until: fixed([integer], (stop, budget) => range(0, stop, Math.sign(stop), budget)),
  untilStep: fixed([integer, integer, integer], range),

  dict: variadic([], anything, (args, budget) => {
    return new Dict(chunk(args, 2).map((pair) => [formatValue(pair[0], budget), pair.length === 2 ? pair[1] : '']));
  }),
  get: fixed([dict, text], (map, key) => (map.get(key) === undefined ? '' : map.get(key))),
  set: fixed([dict, text, anything], (map, key, value) => {
    map.set(key, value);
    return map;
  }),
  unset: fixed([dict, text], (map, key) => {
    map.delete(key);
    return map;
  }),
  hasKey: fixed([dict, text], (map, key) => map.get(key) !== undefined),
  keys: variadic([], dict, (maps, budget) => maps.flatMap((map) => map.entries(budget).map(([key]) => key))),
  values: fixed([dict], (map, budget) => map.entries(budget).map(([, value]) => value)),
  pluck: variadic([text], dict, (key, maps, budget) =>
    maps.map((map) => map.get(text(key, budget))).filter((value) => value !== undefined),
  ),
  pick: variadic([dict], text, (map, keys) => {
    return new Dict(keys.filter((key) => map.get(key) !== undefined).map((key) => [key, map.get(key)]));
  }),
  omit: variadic([dict], text, (map, keys, budget) => {
    const kept = new Dict(map.entries(budget));
    for (const key of keys) kept.delete(key);
    return kept;
  }),
  dig: variadic([], anything, dig),
  merge: variadic([dict], dict, (target, sources, budget) => merge(target, sources, false, budget)),
  mergeOverwrite: variadic([dict], dict, (target, sources, budget) => merge(target, sources, true, budget)),
  deepCopy: fixed([anything], copy),
  deepEqual: fixed([anything, anything], deepEqual),
};
