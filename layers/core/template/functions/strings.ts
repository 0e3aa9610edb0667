import { posix } from 'node:path';
import { GoError } from '../runtime/errors.ts';
import { formatValue } from '../runtime/format.ts';
import type { Budget } from '../runtime/limits.ts';
import { quote } from '../runtime/literals.ts';
import { compare, Dict, isList, isNil, type Value } from '../runtime/values.ts';
import { sliceOf } from './builtins.ts';
import { anything, chars, type Functions, fixed, integer, text, variadic } from './signature.ts';

function trimAll(cutset: string, value: string): string {
  const trimmed = new Set(cutset);
  const all = [...value];
  const start = all.findIndex((char) => !trimmed.has(char));
  return start === -1 ? '' : all.slice(start, all.findLastIndex((char) => !trimmed.has(char)) + 1).join('');
}

/** At worst, a substring search compares most of `part` at every position of `value`. */
function chargeForSearch(part: string, value: string, budget: Budget): void {
  budget.spendOnScan((value.length * part.length) / 64);
}

function split(separator: string, value: string, budget: Budget): string[] {
  chargeForSearch(separator, value, budget);
  const parts = separator === '' ? [...value] : value.split(separator);
  budget.spend(parts.length);
  return parts;
}

/** Applies Go's limit on the number of parts: the last one holds the rest. */
function splitAtMost(separator: string, most: number, value: string, budget: Budget): string[] {
  const parts = most === 0 ? [] : split(separator, value, budget);
  return most > 0 && parts.length > most ? [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)] : parts;
}

function numbered(parts: readonly string[]): Dict {
  const entries = parts.map((part, at) => [`_${at}`, part] as const);
  return new Dict(entries, '');
}

function repeat(count: number, value: string, budget: Budget): string {
  if (count < 0) throw new GoError('the count is negative');
  budget.checkLength(count * value.length);
  return value.repeat(count);
}

function replace(old: string, replacement: string, value: string, budget: Budget): string {
  const parts = split(old, value, budget);
  return budget.join(old === '' ? ['', ...parts, ''] : parts, replacement);
}

function indent(width: number, value: string, budget: Budget): string {
  const margin = repeat(width, ' ', budget);
  return margin + replace('\n', `\n${margin}`, value, budget);
}

function truncate(count: number, value: string): Value {
  const length = Buffer.byteLength(value);
  return count < 0 ? sliceOf(value, Math.max(0, length + count)) : sliceOf(value, 0, Math.min(count, length));
}

function wrap(width: number, newline: string, value: string, cutsWords: boolean, budget: Budget): string {
  const limit = Math.max(width, 1);
  const lines: string[] = [];
  let at = 0;
  while (value.length - at > limit) {
    if (value[at] === ' ') {
      at++;
      continue;
    }
    const lastSpace = value.slice(at, at + limit + 1).lastIndexOf(' ');
    if (lastSpace === -1 && cutsWords) {
      lines.push(value.slice(at, at + limit));
      at += limit;
      continue;
    }
    const end = lastSpace === -1 ? value.indexOf(' ', at + limit) : at + lastSpace;
    if (end === -1) break;
    lines.push(value.slice(at, end));
    at = end + 1;
  }
  return budget.join([...lines, value.slice(at)], newline || '\n');
}

function toStrings(value: Value, budget: Budget): string[] {
  const items = (isList(value) ? value : [value]).filter((item) => !isNil(item));
  budget.spend(isList(value) ? value.length : 1);
  return items.map((item) => formatValue(item, budget));
}

/** Go maps each character to one character, so `ß` stays. */
function recase(value: string, change: (char: string) => string): string {
  return Array.from(value, (char) => (change(char).length === char.length ? change(char) : char)).join('');
}

const upper = (value: string): string => recase(value, (char) => char.toUpperCase());
const lower = (value: string): string => recase(value, (char) => char.toLowerCase());

function joinWords(value: string, joint: string): string {
  const spaced = value
    .replace(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/gu, ' ')
    .replace(/(\p{L})(\p{N}+\p{Ll}[\p{Ll}\p{N}]*)/gu, '$1 $2');
  return lower(spaced.replace(/[\s_-]/g, joint));
}

function camelCase(value: string): string {
  const start = Math.max(0, value.search(/[^\s_-]/));
  const words = value
    .slice(start)
    .replace(/(?:^|[\s_-])(?:(\p{Lu})(\p{Lu}*)|([^\s_-]))/gu, (_all, first = '', capitals = '', other = '') => {
      return first + lower(capitals) + upper(other);
    });
  return value.slice(0, start) + words;
}

function cleanPath(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/s, '');
}

/** Sprig's functions on strings and slash-separated paths. */
export const STRINGS: Functions = {
  trim: fixed([text], (value) => value.trim()),
  trimAll: fixed([chars, chars], trimAll),
  trimPrefix: fixed([text, text], (prefix, value) => (value.startsWith(prefix) ? value.slice(prefix.length) : value)),
  trimSuffix: fixed([text, text], (suffix, value) =>
    value.endsWith(suffix) ? value.slice(0, value.length - suffix.length) : value,
  ),
  upper: fixed([chars], upper),
  lower: fixed([chars], lower),
  title: fixed([chars], (value) => value.replace(/(?<=^|\s|[^\w\P{ASCII}])\p{L}/gu, upper)),
  untitle: fixed([chars], (value) => value.replace(/(?<=^|\s)\p{L}/gu, lower)),
  snakecase: fixed([chars], (value) => joinWords(value, '_')),
  kebabcase: fixed([chars], (value) => joinWords(value, '-')),
  camelcase: fixed([chars], camelCase),
  initials: fixed([chars], (value) => (value.match(/(?<=^|\s)\S/gu) ?? []).join('')),
  nospace: fixed([chars], (value) => value.replace(/\s/g, '')),
  repeat: fixed([integer, text], repeat),
  substr: fixed([integer, integer, text], (start, end, value) => {
    if (start < 0) return sliceOf(value, 0, end);
    return end < 0 || end > Buffer.byteLength(value) ? sliceOf(value, start) : sliceOf(value, start, end);
  }),
  trunc: fixed([integer, text], truncate),
  abbrev: fixed([integer, text], (width, value) =>
    width < 4 || Buffer.byteLength(value) <= width ? value : `${truncate(width - 3, value)}...`,
  ),
  wrap: fixed([integer, chars], (width, value, budget) => wrap(width, '\n', value, false, budget)),
  wrapWith: fixed([integer, text, chars], (width, newline, value, budget) => wrap(width, newline, value, true, budget)),
  contains: fixed([text, text], (part, value, budget) => {
    chargeForSearch(part, value, budget);
    return value.includes(part);
  }),
  hasPrefix: fixed([text, text], (prefix, value) => value.startsWith(prefix)),
  hasSuffix: fixed([text, text], (suffix, value) => value.endsWith(suffix)),
  quote: variadic([], anything, (values, budget) =>
    budget.join(toStrings(values, budget), ' ', (value) => quote(chars(value, budget))),
  ),
  squote: variadic([], anything, (values, budget) =>
    budget.join(toStrings(values, budget), ' ', (value) => `'${value}'`),
  ),
  cat: variadic([], anything, (values, budget) => budget.join(toStrings(values, budget), ' ')),
  indent: fixed([integer, text], indent),
  nindent: fixed([integer, text], (width, value, budget) => `\n${indent(width, value, budget)}`),
  replace: fixed([text, text, text], replace),
  plural: fixed([text, text, integer], (one, many, count) => (count === 1 ? one : many)),
  split: fixed([text, text], (separator, value, budget) => numbered(split(separator, value, budget))),
  splitn: fixed([text, integer, text], (...args) => numbered(splitAtMost(...args))),
  splitList: fixed([text, text], split),
  join: fixed([text, anything], (separator, items, budget) => budget.join(toStrings(items, budget), separator)),
  sortAlpha: fixed([anything], (items, budget) => toStrings(items, budget).sort((a, b) => compare(a, b, budget))),
  toString: fixed([anything], formatValue),
  toStrings: fixed([anything], toStrings),
  base: fixed([text], (path) => posix.basename(path) || (path ? '/' : '.')),
  dir: fixed([chars], (path) => cleanPath(path.slice(0, path.lastIndexOf('/') + 1))),
  ext: fixed([text], (path) =>
    path.lastIndexOf('.') > path.lastIndexOf('/') ? path.slice(path.lastIndexOf('.')) : '',
  ),
  clean: fixed([chars], cleanPath),
  isAbs: fixed([text], (path) => path.startsWith('/')),
};
