import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { messageOf } from '#core/data';
import { GoError } from '../runtime/errors.ts';
import type { Budget } from '../runtime/limits.ts';
import type { Value } from '../runtime/values.ts';
import { chars, type Functions, fixed, integer, text } from './signature.ts';

const MAX_PATTERN = 500;
const MAX_PROGRAM = 5000;
/** Compiling is slow for two things: folding the case of a range, and copying a large class for each repeat of it. */
const STEPS_PER_UNICODE_CLASS = 40;
const IGNORES_CASE = /\(\?[msU]*i/;
const WIDE_RANGE = /-(?:\\x\{|[^\0-\xff])|\\p/gi;
const STEPS_PER_WIDE_RANGE = 20_000;
const REFERENCE = /\$(?:\$|\{(\w+)\}|(\w+))|[^$]+|\$/g;

const compiled = new LRUCache<string, RE2JS>({ max: 16 });

interface Match {
  readonly start: number;
  readonly end: number;
  readonly group: (name: string) => string;
}

/** RE2 has Go's syntax and never backtracks. A cached pattern costs as many steps, so that renders are repeatable. */
function pattern(value: Value, budget: Budget): RE2JS {
  const source = chars(value, budget);
  if (source.length > MAX_PATTERN)
    throw new GoError(`the pattern is longer than ${MAX_PATTERN} characters; shorten it`);
  if (IGNORES_CASE.test(source)) {
    budget.spend(4 * source.length + (source.match(WIDE_RANGE)?.length ?? 0) * STEPS_PER_WIDE_RANGE);
  }
  let regex = compiled.get(source);
  try {
    regex ??= RE2JS.compile(source);
  } catch (error) {
    throw new GoError(`${messageOf(error)}; patterns have RE2's syntax`);
  }
  if (regex.programSize() > MAX_PROGRAM)
    throw new GoError('the pattern repeats too much; use * or + for a large count');
  compiled.set(source, regex);
  const classes = source.match(/\\p/gi)?.length ?? 0;
  budget.spend(regex.programSize() * (2 + source.length / 16 + classes * STEPS_PER_UNICODE_CLASS));
  return regex;
}

/** As in Go, an empty match right after another match does not count. */
function* matchesOf(regex: RE2JS, value: string, most: number, budget: Budget): Generator<Match> {
  const matcher = regex.matcher(value);
  const group = (name: string): string => {
    const index = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : regex.namedGroups()[name];
    return typeof index === 'number' && index <= regex.groupCount() ? (matcher.group(index) ?? '') : '';
  };
  let found = 0;
  let lastEnd = -1;
  for (let at = 0; found !== most && at <= value.length; ) {
    // One search may run every instruction at every character that is left.
    budget.spend(2 + (regex.programSize() * (1 + regex.groupCount() / 8) * (value.length - at)) / 32);
    if (!matcher.find(at)) return;
    const start = matcher.start();
    const end = matcher.end();
    if (end > start || start !== lastEnd) {
      found++;
      yield { start, end, group };
    }
    lastEnd = end;
    const charLength = (value.codePointAt(end) ?? 0) > 0xffff ? 2 : 1;
    at = end > start ? end : end + charLength;
  }
}

function findAll(regex: RE2JS, value: string, most: number, budget: Budget): string[] {
  return Array.from(matchesOf(regex, value, most, budget), ({ start, end }) => value.slice(start, end));
}

function replaceAll(regex: RE2JS, value: string, textOf: (match: Match) => string, budget: Budget): string {
  let copied = 0;
  const replaced = budget.join(matchesOf(regex, value, -1, budget), '', (match) => {
    const before = value.slice(copied, match.start);
    copied = match.end;
    return before + textOf(match);
  });
  return replaced + value.slice(copied);
}

/** Fills in `$1`, `${1}` and `${name}`. */
function expand(replacement: string, match: Match, budget: Budget): string {
  return budget.join(replacement.matchAll(REFERENCE), '', ([literal, braced, name = braced]) => {
    return name ? match.group(name) : literal.replace('$$', '$');
  });
}

function split(regex: RE2JS, value: string, most: number, budget: Budget): string[] {
  if (most === 0) return [];
  if (value === '' && regex.pattern() !== '') return [''];
  const parts: string[] = [];
  let from = 0;
  let lastStart = 0;
  for (const { start, end } of matchesOf(regex, value, most, budget)) {
    if (parts.length === most - 1) break;
    if (end !== 0) parts.push(value.slice(from, start));
    from = end;
    lastStart = start;
  }
  return lastStart === value.length ? parts : [...parts, value.slice(from)];
}

/** Sprig's regular expressions. */
export const REGEX: Functions = {
  regexMatch: fixed([pattern, text], (regex, value, budget) => findAll(regex, value, 1, budget).length > 0),
  regexFind: fixed([pattern, text], (regex, value, budget) => findAll(regex, value, 1, budget)[0] ?? ''),
  regexFindAll: fixed([pattern, text, integer], findAll),
  regexReplaceAll: fixed([pattern, text, text], (regex, value, replacement, budget) =>
    replaceAll(regex, value, (match) => expand(replacement, match, budget), budget),
  ),
  regexReplaceAllLiteral: fixed([pattern, text, text], (regex, value, replacement, budget) =>
    replaceAll(regex, value, () => replacement, budget),
  ),
  regexSplit: fixed([pattern, text, integer], split),
  regexQuoteMeta: fixed([chars], (value) => value.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')),
};
