import { GoError } from '../runtime/errors.ts';
import { sprint, sprintf, sprintln } from '../runtime/format.ts';
import type { Budget } from '../runtime/limits.ts';
import { hex } from '../runtime/literals.ts';
import { compare, Dict, deepEqual, isList, isNil, isTrue, kindOf, typeOf, type Value } from '../runtime/values.ts';
import { anything, type Functions, fixed, integer, type TemplateFunction, text, variadic } from './signature.ts';

const HTML: Readonly<Record<string, string>> = { '"': '&#34;', "'": '&#39;', '&': '&amp;', '<': '&lt;', '>': '&gt;' };

const upperHex = (code: number, width: number): string => hex(code, width).toUpperCase();

function incompatible(a: Value, b: Value): GoError {
  return new GoError(`incompatible types for comparison: ${typeOf(a)} and ${typeOf(b)}`);
}

function equal(a: Value, b: Value, budget: Budget): boolean {
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (kindOf(a) !== kindOf(b)) throw incompatible(a, b);
  if (isList(a) || a instanceof Dict) throw new GoError(`a ${kindOf(a)} cannot be compared; use deepEqual`);
  return deepEqual(a, b, budget);
}

function comparison(holds: (difference: number) => boolean): TemplateFunction {
  return fixed([anything, anything], (a, b, budget) => {
    if (kindOf(a) !== kindOf(b) || !['int', 'float64', 'string'].includes(kindOf(a))) throw incompatible(a, b);
    return holds(compare(a, b, budget));
  });
}

function itemAt(container: Value, key: Value): Value {
  if (container instanceof Dict && !isNil(key)) {
    const value = container.get(key);
    return value === undefined ? container.zero : value;
  }
  const items = typeof container === 'string' ? Buffer.from(container) : container;
  if (!(items instanceof Buffer) && !Array.isArray(items)) {
    throw new GoError(`can't index ${typeOf(container)} with ${typeOf(key)}`);
  }
  const at = integer(key);
  if (at < 0 || at >= items.length) throw new GoError(`index ${at} is out of range: the length is ${items.length}`);
  return items instanceof Buffer ? BigInt(items.readUInt8(at)) : items[at];
}

function lengthOf(value: Value): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (isList(value)) return value.length;
  if (value instanceof Dict) return value.size;
  throw new GoError(`${typeOf(value)} has no length`);
}

/** Part of a string, counted in bytes, or of a list. */
export function sliceOf(value: Value, start: number = 0, end: number = lengthOf(value)): Value {
  if (typeof value !== 'string' && !isList(value)) throw new GoError(`can't slice ${typeOf(value)}`);
  if (start < 0 || start > end || end > lengthOf(value)) {
    throw new GoError(`the bounds ${start}:${end} are out of range: the length is ${lengthOf(value)}`);
  }
  return typeof value === 'string' ? Buffer.from(value).toString('utf8', start, end) : value.slice(start, end);
}

function escaper(escapeText: (plain: string) => string): TemplateFunction {
  return variadic([], anything, (values, budget) => {
    const shown = values.map((value) => value ?? '<no value>');
    const plain = sprint(shown, budget);
    budget.spend(plain.length);
    return escapeText(plain);
  });
}

/** `and` and `or` get here only if no argument decided the result: the executor stops at one that does. */
const lastArgument = variadic([anything], anything, (first, others) => [first, ...others].at(-1));

/** The functions that text/template itself defines. */
export const BUILTINS: Functions = {
  and: lastArgument,
  or: lastArgument,
  not: fixed([anything], (value) => !isTrue(value)),
  eq: variadic([anything, anything], anything, (a, b, others, budget) =>
    [b, ...others].some((other) => equal(a, other, budget)),
  ),
  ne: fixed([anything, anything], (a, b, budget) => !equal(a, b, budget)),
  lt: comparison((difference) => difference < 0),
  le: comparison((difference) => difference <= 0),
  gt: comparison((difference) => difference > 0),
  ge: comparison((difference) => difference >= 0),
  len: fixed([anything], (value) => BigInt(lengthOf(value))),
  index: variadic([anything], anything, (container, keys) => keys.reduce(itemAt, container)),
  slice: variadic([anything], integer, (value, [start, end]) => sliceOf(value, start, end)),
  print: variadic([], anything, sprint),
  printf: variadic([text], anything, sprintf),
  println: variadic([], anything, sprintln),
  html: escaper((plain) => plain.replace(/["'&<>\0]/g, (char) => HTML[char] ?? '\ufffd')),
  js: escaper((plain) =>
    plain
      .replace(/["'\\]/g, '\\$&')
      .replace(/[<>&=]|[^\p{L}\p{M}\p{N}\p{P}\p{S} \x7f]/gu, (char) => `\\u${upperHex(char.codePointAt(0) ?? 0, 4)}`),
  ),
  urlquery: escaper((plain) =>
    Buffer.from(plain)
      .toString('latin1')
      .replace(/[^\w.~-]/g, (char) => (char === ' ' ? '+' : `%${upperHex(char.charCodeAt(0), 2)}`)),
  ),
};
