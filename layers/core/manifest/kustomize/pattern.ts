import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { tryReading } from '#core/data';

const MAX_LENGTH = 2000;
/** RE2 never backtracks, but it is slow to compile a counted group, many counted repeats, or ranges in either case. */
const SLOW_TO_COMPILE = /\)\{|(\{[^{]*){4}|\(\?\w*i/;

// Used through `matcher`, since `testExact` would keep up to 8 MB of states for each pattern.
const compiled = new LRUCache<string, RE2JS>({ max: 200, memoMethod: (pattern) => RE2JS.compile(pattern) });

/** Thrown where kustomize's result cannot be told. The message names what is not modelled. */
export class NotModelled extends Error {}

/** Matches the whole text against a regular expression in Go's syntax, as kustomize does. */
export function matchesPattern(pattern: string, text: string): boolean {
  if (/^[\w/:-]*$/.test(pattern)) return pattern === text;
  const isAffordable = pattern.length <= MAX_LENGTH && !SLOW_TO_COMPILE.test(pattern);
  const regex = isAffordable && tryReading(() => compiled.memo(pattern));
  if (regex) return regex.matcher(text).matches();
  throw new NotModelled(`the pattern ${JSON.stringify(pattern)}`);
}
