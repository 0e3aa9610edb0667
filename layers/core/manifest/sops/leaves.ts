import { isJsonObject, type Json, type JsonObject, mapFromKeys } from '#core/data';
import type { Plaintext } from './cipher.ts';

export type Leaf = string | number | bigint | boolean;

/** The keys that lead to a value. As in SOPS, list indexes are no part of it. */
export type KeyPath = readonly string[];

/** Gives a leaf's replacement, or undefined to leave it out. */
type Visitor = (leaf: Leaf, path: KeyPath) => Json | undefined;

function mapValue(value: Json | undefined, path: KeyPath, visit: Visitor): Json | undefined {
  if (value === null || value === undefined) return value;
  if (isJsonObject(value)) return mapLeaves(value, visit, path);
  if (!Array.isArray(value)) return visit(value, path);
  return value.map((item) => mapValue(item, path, visit)).filter((item) => item !== undefined);
}

/** A copy with every leaf replaced, in the order in which SOPS hashes them. SOPS passes over nulls. */
export function mapLeaves(object: JsonObject, visit: Visitor, path: KeyPath = []): JsonObject {
  return mapFromKeys(Object.keys(object), (key) => mapValue(object[key], [...path, key], visit));
}

/** A number's shortest digits, with no exponent. */
function decimal(value: number): string {
  return value.toLocaleString('en-US', { useGrouping: false, maximumSignificantDigits: 21 });
}

/** What SOPS encrypts and hashes for a leaf, and the name of its type. */
export function encodeLeaf(leaf: Leaf): Plaintext {
  if (typeof leaf === 'string') return { text: leaf, type: 'str' };
  if (typeof leaf === 'boolean') return { text: leaf ? 'True' : 'False', type: 'bool' };
  const isInt = typeof leaf === 'bigint' ? BigInt.asIntN(64, leaf) === leaf : Number.isSafeInteger(leaf);
  return isInt ? { text: String(leaf), type: 'int' } : { text: decimal(Number(leaf)), type: 'float' };
}

/** The inverse of `encodeLeaf`; undefined if the text is not of that type. Times and bytes become strings. */
export function decodeLeaf(text: string, type: string): Leaf | undefined {
  if (type === 'bool') return /^(?:true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined;
  if (type !== 'int' && type !== 'float') return text;
  if (!/^-?\d+(?:\.\d+)?$/.test(text)) return undefined;
  return type === 'float' || text.includes('.') || Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
}
