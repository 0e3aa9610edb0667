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

const isWordAt = (text: string, at: number): boolean => /[A-Za-z0-9]/.test(text[at] ?? '');

/** What `part` of `from` became in `to`, if nothing else changed, and the text that leads up to it. */
export function replacementOf(part: string, from: string, to: string): { text: string; lead: string } | undefined {
  for (let at = from.indexOf(part); at !== -1 && part; at = from.indexOf(part, at + 1)) {
    const [lead, rest] = [from.slice(0, at), from.slice(at + part.length)];
    if (!to.startsWith(lead)) return undefined;
    // A unit may follow a number, and a `v` may stand before it.
    const isNumeric = /^\d/.test(part);
    const isWhole = isNumeric ? !/\d$/.test(lead) && !/^\d/.test(rest) : !isWordAt(from, at - 1) && !isWordAt(rest, 0);
    if (isWhole && to.endsWith(rest) && to.length >= lead.length + rest.length)
      return { text: to.slice(lead.length, to.length - rest.length), lead };
  }
  return undefined;
}

/** The values that equal a field's old value or are a part of it, and the unset ones that are named like it. */
export function guessScalars(
  index: ValueIndex,
  field: FieldWords,
  from: Json | undefined,
  to: Scalar | undefined,
): Guess[] {
  const guesses: Guess[] = [];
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
    } else if (typeof from === 'string' && typeof to === 'string') {
      const [whole, part] = [String(value), String(value).trim()];
      const found = replacementOf(part, from, to);
      if (!found) continue;
      // In `--log-level=info`, the words before the value name it.
      const own = wordsOf(found.lead.slice(found.lead.lastIndexOf('\n') + 1));
      const next = inTypeOf(
        value,
        whole.replace(part, () => found.text),
      );
      add(next, 3, own.length > 0 ? { own, around: field.around } : field);
    }
  }
  return guesses;
}
