import { GoError } from '../runtime/errors.ts';
import type { Budget } from '../runtime/limits.ts';
import { Dict, isList, isNil, typeOf, type Value } from '../runtime/values.ts';

export type TemplateFunction = (args: readonly Value[], budget: Budget) => Value;
export type Functions = Readonly<Record<string, TemplateFunction>>;

/** Checks an argument's type, and counts the work of reading it once. */
type Parameter<T> = (value: Value, budget: Budget) => T;
type Parameters<Args> = { readonly [At in keyof Args]: Parameter<Args[At]> };

function wrongType(wanted: string, value: Value): GoError {
  const fix = value === undefined ? '; give the missing value a default' : '';
  return new GoError(`expected ${wanted} but got ${typeOf(value)}${fix}`);
}

export function anything(value: Value, budget: Budget): Value {
  if (typeof value === 'string') budget.spendOnScan(value.length);
  return value;
}

export function text(value: Value, budget: Budget): string {
  if (typeof value !== 'string') throw wrongType('a string', value);
  budget.spendOnScan(value.length);
  return value;
}

/** A string for a function that works character by character, which costs a whole step for each. */
export function chars(value: Value, budget: Budget): string {
  const checked = text(value, budget);
  budget.spend(checked.length);
  return checked;
}

export function integer(value: Value): number {
  if (typeof value !== 'bigint') throw wrongType('an integer', value);
  return Number(value);
}

export function bool(value: Value): boolean {
  if (typeof value !== 'boolean') throw wrongType('true or false', value);
  return value;
}

export function list(value: Value, budget: Budget): readonly Value[] {
  if (!isList(value)) throw wrongType('a list', value);
  budget.spendOnScan(value.length);
  return value;
}

export function dict(value: Value): Dict {
  if (value instanceof Dict) return value;
  if (isNil(value)) return new Dict();
  throw wrongType('a map', value);
}

function read<Args extends unknown[]>(parameters: Parameters<[...Args]>, args: readonly Value[], budget: Budget): Args {
  // Each parameter checks its own argument; `map` only forgets that the result is a tuple.
  return parameters.map((parameter, at) => parameter(args[at], budget)) as Args;
}

function chargeForResult(result: Value, budget: Budget): Value {
  budget.spend();
  if (typeof result === 'string') budget.checkLength(result.length);
  if (typeof result === 'string' || isList(result)) budget.spendOnScan(result.length);
  return result;
}

function wrongCount(wanted: string, got: number): GoError {
  return new GoError(`wrong number of arguments: want ${wanted}, got ${got}`);
}

/** A function with a fixed number of arguments. The budget is passed after them. */
export function fixed<Args extends unknown[]>(
  parameters: Parameters<[...Args]>,
  body: NoInfer<(...args: [...Args, Budget]) => Value>,
): TemplateFunction {
  return (args, budget) => {
    if (args.length !== parameters.length) throw wrongCount(String(parameters.length), args.length);
    return chargeForResult(body(...read<Args>(parameters, args, budget), budget), budget);
  };
}

/** A function whose last parameter takes any number of arguments, as a list. The budget is passed after it. */
export function variadic<Args extends unknown[], Rest>(
  parameters: Parameters<[...Args]>,
  rest: Parameter<Rest>,
  body: NoInfer<(...args: [...Args, Rest[], Budget]) => Value>,
): TemplateFunction {
  return (args, budget) => {
    if (args.length < parameters.length) throw wrongCount(`at least ${parameters.length}`, args.length);
    const others = args.slice(parameters.length).map((value) => rest(value, budget));
    return chargeForResult(body(...read<Args>(parameters, args, budget), others, budget), budget);
  };
}
