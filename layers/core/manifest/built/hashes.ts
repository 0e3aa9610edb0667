import { isJsonObject, type Json, mapFromKeys, valueAt } from '#core/data';

// A generator's hash changes with its data, and every reference follows. So builds and live objects are compared with
// one constant in place of each hash.

const HASH = /-[2456789bcdfghkmt]{10}$/;
export const ANY_HASH = '-hhhhhhhhhh';

export function withoutHash(name: string): string {
  return name.replace(HASH, '');
}

export function mayBeGenerated({ kind, name }: { kind: string; name: string }): boolean {
  return kind === 'ConfigMap' && HASH.test(name);
}

/** A copy in which each text that ends in a hash is replaced. It shares the parts that stay. */
export function mapHashed<Value extends Json>(
  value: Value,
  replace: (stem: string, name: string) => string | undefined,
): Value;
export function mapHashed(value: Json, replace: (stem: string, name: string) => string | undefined): Json {
  if (typeof value === 'string')
    return (HASH.test(value.slice(-ANY_HASH.length)) && replace(withoutHash(value), value)) || value;
  if (Array.isArray(value)) {
    const items = value.map((item) => mapHashed(item, replace));
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (!isJsonObject(value)) return value;
  const keys = Object.keys(value);
  const map = mapFromKeys(keys, (key) => mapHashed(valueAt(value, [key]) ?? null, replace));
  return keys.every((key) => valueAt(map, [key]) === valueAt(value, [key])) ? value : map;
}
