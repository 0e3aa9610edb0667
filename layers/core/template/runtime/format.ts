import { GoError } from './errors.ts';
import { formatFloat } from './format-float.ts';
import type { Budget } from './limits.ts';
import { isCharacter, quote } from './literals.ts';
import { Dict, isList, isNil, kindOf, Struct, type Value } from './values.ts';

interface Directive {
  readonly verb: string;
  readonly flags: string;
  readonly width?: number | undefined;
  readonly precision?: number | undefined;
}

const PLAIN: Directive = { verb: 'v', flags: '' };
const BASES: Readonly<Record<string, readonly [number, string]>> = {
  v: [10, ''],
  d: [10, ''],
  b: [2, '0b'],
  o: [8, '0'],
  x: [16, '0x'],
  X: [16, '0x'],
};
const DIRECTIVE = /([^%]+)|%([-+# 0]*)(?:\[(\d+)\])?(\*|\d+)?(?:\.(\*|\d*))?(?:\[(\d+)\])?(.?)/gsu;

function pad(text: string, { flags, width }: Directive, sign: string = ''): string {
  const missing = width ? Math.max(0, width - sign.length - [...text].length) : 0;
  if (flags.includes('-')) return sign + text + ' '.repeat(missing);
  return flags.includes('0') ? sign + '0'.repeat(missing) + text : ' '.repeat(missing) + sign + text;
}

function signOf(negative: boolean, { flags, verb }: Directive): string {
  if (negative) return '-';
  if (flags.includes('+') && verb !== 'v') return '+';
  return flags.includes(' ') ? ' ' : '';
}

function formatText(text: string, directive: Directive): string | undefined {
  const { verb, precision } = directive;
  if (verb === 'x' || verb === 'X') {
    const hex = Buffer.from(text).subarray(0, precision).toString('hex');
    return pad(verb === 'X' ? hex.toUpperCase() : hex, directive);
  }
  const kept = precision === undefined ? text : [...text].slice(0, precision).join('');
  return 'vsq'.includes(verb) ? pad(verb === 'q' ? quote(kept) : kept, directive) : undefined;
}

function formatInteger(value: bigint, directive: Directive): string | undefined {
  const { verb, flags, precision } = directive;
  if (verb === 'c' || verb === 'q') {
    const char = isCharacter(Number(value)) ? String.fromCodePoint(Number(value)) : '\ufffd';
    return pad(verb === 'q' ? quote(char, "'") : char, directive);
  }
  const [base, prefix] = BASES[verb] ?? [];
  if (!base) return undefined;
  const digits = (value < 0n ? -value : value).toString(base).padStart(precision ?? 0, '0');
  const padding = precision === undefined ? directive : { ...directive, flags: flags.replaceAll('0', '') };
  const text = pad(digits, padding, signOf(value < 0n, directive) + (flags.includes('#') ? prefix : ''));
  return verb === 'X' ? text.toUpperCase() : text;
}

function formatNumber(value: number, directive: Directive): string | undefined {
  const { verb, precision } = directive;
  if (!'veEfFgG'.includes(verb)) return undefined;
  const digits = formatFloat(Math.abs(value), verb === 'v' ? 'g' : verb.toLowerCase(), precision);
  return pad('EFG'.includes(verb) ? digits.toUpperCase() : digits, directive, signOf(value < 0, directive));
}

function withType(value: Value, directive: Directive, budget: Budget): string {
  return isNil(value) ? '<nil>' : `${kindOf(value)}=${format(value, { ...directive, verb: 'v' }, budget)}`;
}

function formatScalar(value: Value, directive: Directive): string | undefined {
  if (typeof value === 'string') return formatText(value, directive);
  if (typeof value === 'bigint') return formatInteger(value, directive);
  if (typeof value === 'number') return formatNumber(value, directive);
  if (typeof value === 'boolean') return 'vt'.includes(directive.verb) ? pad(String(value), directive) : undefined;
  return directive.verb === 'v' ? pad('<nil>', directive) : undefined;
}

function format(value: Value, directive: Directive, budget: Budget): string {
  const inner = (item: Value): string => (isNil(item) ? '<nil>' : format(item, directive, budget));
  const members = <T>(items: readonly T[], textOf: (item: T) => string): string =>
    budget.nested(() => budget.join(items, ' ', textOf));
  if (isList(value)) return `[${members(value, inner)}]`;
  if (value instanceof Dict) return `map[${members(value.entries(budget), (entry) => entry.map(inner).join(':'))}]`;
  if (value instanceof Struct) {
    if (value.text !== undefined) return inner(value.text);
    const named = directive.verb === 'v' && directive.flags.includes('+');
    return `{${members(value.fields(), ([name, field]) => (named ? `${name}:` : '') + inner(field))}}`;
  }
  if (directive !== PLAIN) budget.spend(typeof value === 'string' ? value.length / 4 : 4);
  return formatScalar(value, directive) ?? `%!${directive.verb}(${withType(value, directive, budget)})`;
}

/** A value as Go's `%v` prints it. */
export function formatValue(value: Value, budget: Budget): string {
  return format(value, PLAIN, budget);
}

/** Go's `fmt.Sprint`: a space goes between two values when neither is a string. */
export function sprint(values: readonly Value[], budget: Budget): string {
  return budget.join(values, '', (value, at) => {
    const spaced = at > 0 && typeof value !== 'string' && typeof values[at - 1] !== 'string';
    return (spaced ? ' ' : '') + formatValue(value, budget);
  });
}

export function sprintln(values: readonly Value[], budget: Budget): string {
  return `${budget.join(values, ' ', (value) => formatValue(value, budget))}\n`;
}

/** Go's `fmt.Sprintf`, which reports a wrong verb or count in its output. */
export function sprintf(pattern: string, values: readonly Value[], budget: Budget): string {
  let next = 0;
  let indexed = false;
  const sizeOf = (text: string | undefined): number | undefined => {
    if (text === undefined) return undefined;
    const size = text === '*' ? values[next++] : Number(text);
    if (text === '*' && typeof size !== 'bigint') throw new GoError('a * in the format needs an integer');
    budget.checkLength(Math.abs(Number(size)));
    return Number(size);
  };
  const text = budget.join(pattern.matchAll(DIRECTIVE), '', (match) => {
    const [, literal, flags = '', firstIndex, widthText, precisionText, lastIndex, verb] = match;
    if (literal) return literal;
    if (firstIndex) next = Number(firstIndex) - 1;
    const width = sizeOf(widthText) ?? 0;
    const precision = sizeOf(precisionText) ?? -1;
    if (lastIndex) next = Number(lastIndex) - 1;
    indexed ||= Boolean(firstIndex ?? lastIndex);
    if (!verb || verb === '%') return verb || '%!(NOVERB)';
    if (next < 0 || next >= values.length) return `%!${verb}(${(firstIndex ?? lastIndex) ? 'BADINDEX' : 'MISSING'})`;
    const value = values[next++];
    const directive = {
      verb,
      flags: [...new Set(width < 0 ? `${flags}-` : flags)].join(''),
      width: Math.abs(width),
      precision: precision < 0 ? undefined : precision,
    };
    return verb === 'T' ? pad(isNil(value) ? '<nil>' : kindOf(value), directive) : format(value, directive, budget);
  });
  if (indexed || next >= values.length) return text;
  return `${text}%!(EXTRA ${budget.join(values.slice(next), ', ', (value) => withType(value, PLAIN, budget))})`;
}
