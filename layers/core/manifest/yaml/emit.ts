import { isJsonObject, type Json } from '#core/data';
import { blockText, inlineScalar, type Quote } from './emit-scalar.ts';
import { membersOf } from './tree.ts';

/** How block YAML is laid out. The writers here end lines with `\n` and leave the last line open. */
export interface BlockStyle {
  /** Columns from a key to the keys of the map under it. */
  mapIndent: number;
  /** Columns from a key to the dashes of the list under it. */
  listIndent: number;
  /** Columns from a dash to its item. */
  itemIndent: number;
  quote: Quote;
  /** Whether multi-line strings may be block scalars, which would take in any deep comment after them. */
  blocks: boolean;
}

export const KUBECTL_STYLE: BlockStyle = { mapIndent: 2, listIndent: 0, itemIndent: 2, quote: 'double', blocks: true };

const LONGEST_SIMPLE_KEY = 1000;

/** YAML looks only 1,024 characters ahead for a key's colon. A longer key needs a `?` before it. */
export function isLongKey(source: string): boolean {
  return source.length > LONGEST_SIMPLE_KEY / 3 && Buffer.byteLength(source) > LONGEST_SIMPLE_KEY;
}

/** Whether a value is written as entries of its own, rather than as a scalar, `[]` or `{}`. */
export function hasEntries(value: Json): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isJsonObject(value) && Object.values(value).some((item) => item !== undefined);
}

/** A value without entries, which belongs to a key or dash at `column`. */
function leaf(value: Json, column: number, style: BlockStyle): string {
  if (Array.isArray(value)) return '[]';
  if (isJsonObject(value)) return '{}';
  const block = typeof value === 'string' && style.blocks && value.includes('\n') && blockText(value);
  if (!block) return inlineScalar(value ?? null, style.quote);
  const indent = Math.min(style.mapIndent, 9);
  const lines = block.lines.map((line) => line && ' '.repeat(column + indent) + line);
  return [`|${block.needsIndicator ? indent : ''}${block.chomping}`, ...lines].join('\n');
}

/** The entries of a map or list at `column`, with no margin before the first. */
export function blockEntries(value: Json, column: number, style: BlockStyle): string {
  const entries = Array.isArray(value)
    ? value.map((item) => `-${afterDash(item, column, style)}`)
    : membersOf(isJsonObject(value) ? value : {}).map(([key, item]) => mapEntry(key, item, column, style));
  return entries.join(`\n${' '.repeat(column)}`);
}

function mapEntry(key: string, value: Json, column: number, style: BlockStyle): string {
  const source = inlineScalar(key, style.quote);
  const head = isLongKey(source) ? `? ${source}\n${' '.repeat(column)}` : source;
  return `${head}:${afterColon(value, column, style)}`;
}

/** What follows the colon of a key at `column`. */
export function afterColon(value: Json, column: number, style: BlockStyle): string {
  if (!hasEntries(value)) return ` ${leaf(value, column, style)}`;
  const inner = column + (Array.isArray(value) ? style.listIndent : style.mapIndent);
  return `\n${' '.repeat(inner)}${blockEntries(value, inner, style)}`;
}

/** What follows a dash at `column`. */
export function afterDash(value: Json, column: number, style: BlockStyle): string {
  const gap = ' '.repeat(style.itemIndent - 1);
  return gap + (hasEntries(value) ? blockEntries(value, column + style.itemIndent, style) : leaf(value, column, style));
}

/** A whole document, without its last line end. */
export function blockDocument(value: Json, style: BlockStyle): string {
  return hasEntries(value) ? blockEntries(value, 0, style) : leaf(value, 0, { ...style, blocks: false });
}

/**
 * One document in kubectl's style, with keys in the order given, multi-line strings as block scalars and no folding.
 * Kubernetes reads back the same value, except that half a surrogate pair becomes U+FFFD, as it does in JSON.
 *
 * However they are written, kustomize mishandles the key `<<`, keys of over 1,024 characters, and strings with
 * U+007F to U+009F, U+FFFE or U+FFFF.
 */
export function emitYaml(value: Json): string {
  return `${blockDocument(value, KUBECTL_STYLE)}\n`;
}
