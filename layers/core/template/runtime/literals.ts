import { GoError } from './errors.ts';

const NAMED: Readonly<Record<string, string>> = {
  a: '\x07',
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
  '\\': '\\',
};
const ESCAPE_NAMES = new Map(Object.entries(NAMED).map(([name, char]) => [char, name]));
const ESCAPE = /((?:\\x[\da-fA-F]{2}|\\[0-3][0-7]{2})+)|\\(?:u([\da-fA-F]{4})|U([\da-fA-F]{8})|(.))/gs;
const INTEGER = /^(?:0x(?:_?[\da-f])+|0o?(?:_?[0-7])+|0b(?:_?[01])+|0|[1-9](?:_?\d)*)$/i;
const FLOAT = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const LONGEST_NUMBER = 400;

export function isCharacter(code: number): boolean {
  return code >= 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

export function hex(code: number, width: number): string {
  return code.toString(16).padStart(width, '0');
}

/** The text of a Go string or character literal, given with its quotes. */
export function unquote(literal: string): string {
  const mark = literal.charAt(0);
  const body = literal.slice(1, -1);
  if (mark === '`') return body.replaceAll('\r', '');
  return body.replace(ESCAPE, (whole, bytes?: string, short?: string, long?: string, name: string = '') => {
    if (bytes) {
      const codes = bytes.slice(1).split('\\');
      const values = codes.map((code) => Number(code.startsWith('x') ? `0${code}` : `0o${code}`));
      return Buffer.from(values).toString(mark === "'" ? 'latin1' : 'utf8');
    }
    const code = Number.parseInt(short ?? long ?? '', 16);
    if (isCharacter(code)) return String.fromCodePoint(code);
    const char = name === mark ? mark : NAMED[name];
    if (char === undefined) throw new GoError(`unknown escape ${whole}; double the backslash or use \`backquotes\``);
    return char;
  });
}

/** A Go literal for a text, as `%q` writes it. */
export function quote(text: string, mark: '"' | "'" = '"'): string {
  const escaped = text.replace(/["'\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, (char) => {
    if (char === '"' || char === "'") return char === mark ? `\\${char}` : char;
    if (ESCAPE_NAMES.has(char)) return `\\${ESCAPE_NAMES.get(char)}`;
    const code = char.codePointAt(0) ?? 0;
    if (code < 0x80) return `\\x${hex(code, 2)}`;
    return code <= 0xffff ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  });
  return mark + escaped + mark;
}

/** A 64-bit integer in any of Go's bases. */
export function readInteger(text: string): bigint | undefined {
  const digits = text.replace(/^[+-]/, '');
  if (digits.length > LONGEST_NUMBER || !INTEGER.test(digits)) return undefined;
  const value = BigInt(digits.replaceAll('_', '').replace(/^0(?=\d)/, '0o')) * (text.startsWith('-') ? -1n : 1n);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

export function readFloat(text: string): number | undefined {
  return text.length <= LONGEST_NUMBER && FLOAT.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

/** The value of a number or character literal. */
export function readNumber(literal: string): bigint | number {
  if (literal.startsWith("'")) {
    const [char, more] = unquote(literal);
    if (!char || more) throw new GoError(`${literal} is not one character; write text in "double quotes"`);
    return BigInt(char.codePointAt(0) ?? 0);
  }
  const value = readInteger(literal) ?? (/[.e]/i.test(literal) ? readFloat(literal.replaceAll('_', '')) : undefined);
  if (value === undefined) throw new GoError(`${literal} is not a number that fits in 64 bits`);
  return value;
}
