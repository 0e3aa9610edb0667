import { createHash } from 'node:crypto';
import { GoError } from '../runtime/errors.ts';
import { formatValue } from '../runtime/format.ts';
import type { Budget } from '../runtime/limits.ts';
import { hex } from '../runtime/literals.ts';
import { Dict, isList, Struct, type Value } from '../runtime/values.ts';
import { anything, chars, type Functions, fixed, type TemplateFunction, text } from './signature.ts';

/** `margin` is the line break and indentation of the enclosing value, or empty for JSON on one line. */
function json(value: Value, margin: string, budget: Budget): string {
  if (typeof value === 'string') return JSON.stringify(chars(value, budget));
  if (typeof value !== 'object' || value === null) return String(value ?? null);
  const inner = margin && `${margin}  `;
  const enclose = <T>(open: string, items: readonly T[], close: string, textOf: (item: T) => string): string => {
    if (items.length === 0) return open + close;
    return open + inner + budget.nested(() => budget.join(items, `,${inner}`, textOf)) + margin + close;
  };
  if (isList(value)) return enclose('[', value, ']', (item) => json(item, inner, budget));
  const members = value instanceof Dict ? value.entries(budget) : value.fields();
  return enclose<readonly [Value, Value]>('{', members, '}', ([key, item]) => {
    if (key instanceof Struct) throw new GoError(`a map with ${key.type} keys has no JSON form; range over it`);
    return `${json(formatValue(key, budget), '', budget)}:${margin && ' '}${json(item, inner, budget)}`;
  });
}

function toJson(margin: string, escaped: RegExp): TemplateFunction {
  return fixed([anything], (value, budget) =>
    json(value, margin, budget).replace(escaped, (char) => `\\u${hex(char.charCodeAt(0), 4)}`),
  );
}

function checksum(algorithm: string): TemplateFunction {
  return fixed([text], (value) => createHash(algorithm).update(value).digest('hex'));
}

/** Sprig's encodings and checksums. */
export const ENCODING: Functions = {
  toJson: toJson('', /[<>&\u2028\u2029]/g),
  toPrettyJson: toJson('\n', /[<>&\u2028\u2029]/g),
  toRawJson: toJson('', /[\u2028\u2029]/g),
  b64enc: fixed([text], (value) => Buffer.from(value).toString('base64')),
  b64dec: fixed([text], (value) => {
    const bytes = Buffer.from(value, 'base64');
    if (bytes.toString('base64') !== value.replace(/[\r\n]/g, '')) throw new GoError('the text is not base64');
    return bytes.toString();
  }),
  sha1sum: checksum('sha1'),
  sha256sum: checksum('sha256'),
};
