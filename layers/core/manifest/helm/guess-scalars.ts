import { type Json, parameterValue } from '#core/data';
import { type FieldWords, type Guess, type ValueIndex, wordsOf } from './value-index.ts';

export type Scalar = string | number | bigint | boolean;

export const isScalar = (value: Json | undefined): value is Scalar => value !== undefined && typeof value !== 'object';
export const isUnset = (value: Json | undefined): boolean => (value ?? '') === '';

/** A template prints a number from here on as `1e+06`. */
const LARGEST_PLAIN_NUMBER = 999_999;

/** `to` in the type that a value has now, if it reads the same in that type. So `1.10` never becomes a number. */
export function inTypeOf(now: Json | undefined, to: Scalar): Scalar {
  if (isUnset(now)) return to;
  if (typeof now === 'string') return String(to);
  if (typeof now === 'boolean') return typeof parameterValue(String(to)) === 'boolean' ? String(to) === 'true' : to;
  return String(Number(to)) === to && Math.abs(Number(to)) <= LARGEST_PLAIN_NUMBER ? Number(to) : to;
}

/** What a part of `from` became in `to`, if nothing else changed, and the text on its line before it. */
export function replacements(from: string, to: string): (part: string) => { text: string; lead: string } | undefined {
  const shorter = Math.min(from.length, to.length);
  let [start, end] = [0, 0];
  while (start < shorter && from[start] === to[start]) start++;
  while (end < shorter && from.at(-1 - end) === to.at(-1 - end)) end++;
  return (part) => {
    for (let at = Math.max(0, from.length - end - part.length); part && at <= start; at++) {
      const [after, growth] = [at + part.length, to.length - from.length];
      if (!from.startsWith(part, at) || after + growth < at) continue;
      // A unit may follow a number, and a `v` may stand before it.
      const joins = /^\d/.test(part) ? /\d/ : /[A-Za-z0-9]/;
      if (joins.test(from[at - 1] ?? '') || joins.test(from[after] ?? '')) continue;
      return { text: to.slice(at, after + growth), lead: from.slice(from.lastIndexOf('\n', at) + 1, at) };
    }
    return undefined;
  };
}

/** The values that equal a field's old value or are a part of it, and the unset ones that are named like it. */
export function guessScalars(
  index: ValueIndex,
  field: FieldWords,
  from: Json | undefined,
  to: Scalar | undefined,
): Guess[] {
  const guesses: Guess[] = [];
  const replacementOf = typeof from === 'string' && typeof to === 'string' ? replacements(from, to) : undefined;
  for (const { path, value } of index.spots) {
    const add = (next: Json | undefined, weight: number, words: FieldWords = field): void => {
      guesses.push({ edits: [{ path, to: next }], score: weight + index.score(path, words) });
    };
    if (isUnset(value)) {
      if (to !== undefined && index.likeness(path, field) >= 0.5) add(to, 0);
    } else if (!isScalar(value) || !isScalar(from)) continue;
    else if (String(value) === String(from)) {
      add(to === undefined ? undefined : inTypeOf(value, to), 5);
      if (to === undefined && typeof value === 'string') add('', 4);
    } else {
      const [whole, part] = [String(value), String(value).trim()];
      const found = replacementOf?.(part);
      if (!found) continue;
      // In `--log-level=info`, the words before the value name it.
      const own = wordsOf(found.lead);
      const next = inTypeOf(
        value,
        whole.replace(part, () => found.text),
      );
      add(next, 3, own.length > 0 ? { own, around: field.around } : field);
    }
  }
  return guesses;
}
