import { GoMap, GoStruct, type TemplateData } from './data.ts';
import { GoError } from './errors.ts';
import type { Budget } from './limits.ts';

/** A value during a render. `bigint` is Go's int, `number` its float64, `null` its nil, `undefined` a missing key. */
export type Value = undefined | null | boolean | bigint | number | string | readonly Value[] | Dict | Struct;

type Kind = 'invalid' | 'bool' | 'int' | 'float64' | 'string' | 'slice' | 'map' | 'struct';

export function isList(value: Value | TemplateData): value is readonly Value[] {
  return Array.isArray(value);
}

export function isNil(value: Value): value is null | undefined {
  return value === null || value === undefined;
}

export function kindOf(value: Value): Kind {
  if (isNil(value)) return 'invalid';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'number') return 'float64';
  if (typeof value === 'string') return 'string';
  if (value instanceof Dict) return 'map';
  return value instanceof Struct ? 'struct' : 'slice';
}

/** For messages. */
export function typeOf(value: Value): string {
  if (isNil(value)) return 'nil';
  return value instanceof Struct ? value.type : kindOf(value);
}

/** Text that is equal for equal keys. */
function identity(key: Value): string {
  if (key instanceof Struct) return key.identity();
  if (isList(key) || key instanceof Dict) throw new GoError(`a ${kindOf(key)} cannot be compared or used as a key`);
  return `${kindOf(key)}:${key ?? ''}`;
}

export class Dict {
  readonly zero: Value;
  readonly #entries = new Map<string, readonly [Value, Value]>();

  constructor(entries: Iterable<readonly [Value, Value]> = [], zero: Value = null) {
    this.zero = zero;
    for (const [key, value] of entries) this.set(key, value);
  }

  get size(): number {
    return this.#entries.size;
  }

  /** `undefined` only for a missing key. */
  get(key: Value): Value {
    return this.#entries.get(identity(key))?.[1];
  }

  set(key: Value, value: Value): void {
    this.#entries.set(identity(key), [key, value ?? null]);
  }

  delete(key: Value): void {
    this.#entries.delete(identity(key));
  }

  /** In key order, as Go ranges and prints a map. */
  entries(budget: Budget): (readonly [Value, Value])[] {
    for (const key of this.#entries.keys()) budget.spendOnScan(key.length);
    return [...this.#entries.values()].sort(([a], [b]) => compare(a, b, budget));
  }
}

/** Converts its members when they are first used. */
export class Struct {
  readonly type: string;
  readonly text: string | undefined;
  readonly #source: GoStruct;
  readonly #members = new Map<string, Value>();
  #fields: (readonly [string, Value])[] | undefined;
  #identity: string | undefined;

  constructor(source: GoStruct) {
    this.type = source.type;
    this.text = source.options.text;
    this.#source = source;
  }

  /** The result of a method, or a field. `undefined` if there is neither. */
  member(name: string): Value {
    const value = this.#members.has(name) ? this.#members.get(name) : this.#find(name);
    this.#members.set(name, value);
    return value;
  }

  fields(): readonly (readonly [string, Value])[] {
    this.#fields ??= Object.keys(this.#source.fields).map((name) => [name, this.member(name)]);
    return this.#fields;
  }

  /** The fields and methods that a template can name. */
  names(): string[] {
    const { fields, options } = this.#source;
    const own = Object.keys({ ...fields, ...options.methods }).filter((name) => !options.embedded?.includes(name));
    return [...this.#embedded().flatMap((inner) => inner.names()), ...own];
  }

  identity(): string {
    this.#identity ??= JSON.stringify([this.type, this.text, ...this.fields().map(([, value]) => identity(value))]);
    return this.#identity;
  }

  #embedded(): Struct[] {
    return (this.#source.options.embedded ?? []).map((name) => this.member(name)).filter((v) => v instanceof Struct);
  }

  #find(name: string): Value {
    const { fields, options } = this.#source;
    if (options.methods && Object.hasOwn(options.methods, name)) return toValue(options.methods[name]?.());
    if (Object.hasOwn(fields, name)) return toValue(fields[name]);
    if (name === 'String' && this.text !== undefined) return this.text;
    return this.#embedded()
      .map((inner) => inner.member(name))
      .find((value) => value !== undefined);
  }
}

/** A copy, so that `set` and `merge` never change the caller's data. */
export function toValue(data: TemplateData): Value {
  if (typeof data === 'number') return Number.isSafeInteger(data) ? BigInt(data) : data;
  if (typeof data !== 'object' || data === null) return data ?? null;
  if (data instanceof GoStruct) return new Struct(data);
  if (Array.isArray(data)) return data.map(toValue);
  const { entries, zero } = data instanceof GoMap ? data : new GoMap(Object.entries(data));
  const converted = entries.map(([key, value]) => [toValue(key), toValue(value)] as const);
  return new Dict(converted, toValue(zero));
}

export function isTrue(value: Value): boolean {
  if (isList(value)) return value.length > 0;
  return value instanceof Dict ? value.size > 0 : Boolean(value);
}

/** Go's order of map keys: strings by their bytes, structs field by field. */
export function compare(a: Value, b: Value, budget: Budget): number {
  budget.spendOnScan(1);
  if (typeof a === 'string' && typeof b === 'string') {
    let at = 0;
    while (at < a.length && a[at] === b[at]) at++;
    budget.spendOnScan(at / 4);
    return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
  }
  if (a instanceof Struct && b instanceof Struct) {
    for (const [name, value] of a.fields()) {
      const difference = compare(value, b.member(name), budget);
      if (difference !== 0) return difference;
    }
    return compare(a.text, b.text, budget);
  }
  if (typeof a === 'bigint' && typeof b === 'bigint') return Number(a - b);
  return typeof a === 'object' || typeof b === 'object' ? 0 : Number(a) - Number(b) || 0;
}

export function deepEqual(a: Value, b: Value, budget: Budget): boolean {
  budget.spend();
  if (typeof a === 'string') budget.spendOnScan(a.length);
  if (isList(a) && isList(b)) {
    return a.length === b.length && budget.nested(() => a.every((item, at) => deepEqual(item, b[at], budget)));
  }
  if (a instanceof Dict && b instanceof Dict) {
    return a.size === b.size && deepEqual(a.entries(budget), b.entries(budget), budget);
  }
  if (a instanceof Struct && b instanceof Struct) {
    return a.type === b.type && a.text === b.text && deepEqual(a.fields(), b.fields(), budget);
  }
  return (a ?? null) === (b ?? null);
}
