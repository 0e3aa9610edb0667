import { type Json, parseJson, stringifyJson } from '#core/data';
import { emitYaml } from '#core/manifest/yaml';
import { UNPRINTABLE } from './terminal.ts';

export type Format = 'json' | 'yaml';

function escapeUnits(char: string): string {
  return char.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** JSON on one line, with nothing in it that a terminal acts on. */
export function inlineJson(value: Json): string {
  return stringifyJson(value).replace(UNPRINTABLE, escapeUnits);
}

/** Members that are `undefined` are left out. */
export function formatted(value: unknown, format: Format): string {
  if (format === 'yaml') return emitYaml(parseJson(stringifyJson(value), Number.POSITIVE_INFINITY));
  const lines = stringifyJson(value, { indent: 2 }).split('\n');
  return lines.map((line) => `${line.replace(UNPRINTABLE, escapeUnits)}\n`).join('');
}

export function yamlStream(documents: readonly Json[]): string {
  return documents.map((document) => `---\n${emitYaml(document)}`).join('');
}
