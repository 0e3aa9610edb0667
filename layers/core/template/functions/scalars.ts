import { GoError } from '../runtime/errors.ts';
import { readFloat, readInteger } from '../runtime/literals.ts';
import { isTrue, kindOf, type Value } from '../runtime/values.ts';
import { anything, bool, type Functions, fixed, text, variadic } from './signature.ts';

/** Sprig's arithmetic takes anything, and counts what is no number as 0. */
function toInt(value: Value): bigint {
  if (typeof value === 'string') return (value.length < 100 && readInteger(value.replace(/\.0+$/, ''))) || 0n;
  if (typeof value === 'number') return int64(BigInt(Math.trunc(value)));
  return typeof value === 'bigint' ? value : BigInt(value === true);
}

function int64(value: bigint): bigint {
  return BigInt.asIntN(64, value);
}

function ascending(values: readonly bigint[]): BigInt64Array {
  return BigInt64Array.from(values).sort();
}

function divisor(value: Value): bigint {
  if (toInt(value) === 0n) throw new GoError('division by zero');
  return toInt(value);
}

/** Sprig's defaults, conversions and integer arithmetic. */
export const SCALARS: Functions = {
  default: variadic([anything], anything, (fallback, [value]) => (isTrue(value) ? value : fallback)),
  empty: fixed([anything], (value) => !isTrue(value)),
  coalesce: variadic([], anything, (values) => values.find(isTrue)),
  all: variadic([], anything, (values) => values.every(isTrue)),
  any: variadic([], anything, (values) => values.some(isTrue)),
  ternary: fixed([anything, anything, bool], (yes, no, condition) => (condition ? yes : no)),
  fail: fixed([text], (message) => {
    throw new GoError(message);
  }),
  kindOf: fixed([anything], kindOf),
  kindIs: fixed([text, anything], (kind, value) => kindOf(value) === kind),

  int: fixed([toInt], (value) => value),
  atoi: fixed([text], (value) => (/^[+-]?\d+$/.test(value) ? toInt(value.replace(/(?<=^[+-]?)0+(?=\d)/, '')) : 0n)),
  float64: fixed([anything], (value) => {
    if (typeof value === 'string') return readFloat(value) ?? 0;
    return typeof value === 'number' ? value : Number(toInt(value));
  }),
  add: variadic([], toInt, (terms) => terms.reduce((sum, term) => int64(sum + term), 0n)),
  add1: fixed([toInt], (value) => int64(value + 1n)),
  sub: fixed([toInt, toInt], (a, b) => int64(a - b)),
  mul: variadic([toInt], toInt, (first, others) => others.reduce((product, next) => int64(product * next), first)),
  div: fixed([toInt, divisor], (a, b) => int64(a / b)),
  mod: fixed([toInt, divisor], (a, b) => a % b),
  max: variadic([toInt], toInt, (first, others) => ascending([first, ...others]).at(-1)),
  min: variadic([toInt], toInt, (first, others) => ascending([first, ...others])[0]),
};
