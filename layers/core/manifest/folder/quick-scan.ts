import type { JsonObject } from '#core/data';
import { type Identity, identityOf } from '#core/manifest/kustomize';

const LINE = /^( *)(- )?(?:([\w][\w./-]*):(?: +|$))?(.*)$/;
const CLOSED_VALUE = /^(?:"[^"\\]*"|'[^']*'|\{\}|\[\])?(?: +#.*)?$/;
const PLAIN_START = /^(?:[\w/$.]|-\S)/;
const NOT_PLAIN = /#|:(?!\S)/;
const BLOCK_HEADER = /^[|>][+-]?$/;
const CERTAINLY_TEXT = /^(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][\w./:-]*$/i;
const UNUSUAL_CHARACTER = /[^\n\x20-\x7e]/;

/** Several tests, since one pattern would backtrack over its spaces and run out of stack on a long value. */
function isOneLineValue(value: string): boolean {
  const [plain = ''] = value.split(' #', 1);
  return CLOSED_VALUE.test(value) || (PLAIN_START.test(plain) && !NOT_PLAIN.test(plain));
}

/** An open map or list: the column of its entries, and the keys seen if it is a map. */
interface Level {
  column: number;
  keys: Set<string> | undefined;
}

/** Moves to the map or list that an entry belongs to, and says if it is valid there. A list's item has no `key`. */
function enter(levels: Level[], column: number, key: string | undefined, mayOpen: boolean): boolean {
  const top = levels.at(-1);
  if (mayOpen && (!top || column > top.column || (column === top.column && top.keys && key === undefined))) {
    levels.push({ column, keys: key === undefined ? undefined : new Set() });
  }
  for (let level = levels.at(-1); level && level.column >= column; level = levels.at(-1)) {
    if (level.column === column && (key === undefined) === (level.keys === undefined)) {
      if (key === undefined) return true;
      if (level.keys?.has(key)) return false;
      level.keys?.add(key);
      return true;
    }
    levels.pop();
  }
  return false;
}

/** One at a time: an array of a large file's lines lives long enough to make the heap grow. */
function* linesIn(text: string): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const end = text.indexOf('\n', start) + 1 || text.length + 1;
    yield text.slice(start, end - 1);
    start = end;
  }
}

/** The identifying fields of a document, or `undefined` if it is not in the simple block style. */
function scanDocument(lines: Iterable<string>): JsonObject | undefined {
  const metadata: JsonObject = {};
  const fields: JsonObject = { metadata };
  const levels: Level[] = [];
  let mayOpen = true;
  let section = '';
  let block: { parent: number; column?: number } | undefined;
  for (const line of lines) {
    const [, indent = '', dash, key, value = ''] = LINE.exec(line) ?? [];
    if (indent.length === line.length) continue;
    if (block && indent.length > block.parent) {
      block.column ??= indent.length;
      if (indent.length < block.column) return undefined;
      continue;
    }
    block = undefined;
    if (line[indent.length] === '#') continue;
    const column = indent.length + (dash ? 2 : 0);
    if ((!dash && !key) || (levels.length === 0 && column > 0)) return undefined;
    if (dash && !enter(levels, indent.length, undefined, mayOpen)) return undefined;
    if (key && !enter(levels, column, key, mayOpen || Boolean(dash))) return undefined;
    mayOpen = value === '';
    if (BLOCK_HEADER.test(value)) block = { parent: key ? column : indent.length };
    else if (!isOneLineValue(value)) return undefined;
    if (column === 0) section = key ?? '';
    const atTop = column === 0 && (key === 'apiVersion' || key === 'kind');
    const inMetadata = section === 'metadata' && levels.length === 2 && (key === 'name' || key === 'namespace');
    if (section === 'items' || ((atTop || inMetadata) && !CERTAINLY_TEXT.test(value))) return undefined;
    if (atTop) fields[key] = value;
    if (inMetadata) metadata[key] = value;
  }
  return fields;
}

/**
 * The identities in a YAML file of the plain block style that most manifests have, found many times faster than by
 * parsing. `undefined` for anything else, which the parser must then read.
 */
export function quickScan(content: Buffer): Identity[] | undefined {
  const text = content.toString('latin1').replaceAll('\r\n', '\n');
  if (UNUSUAL_CHARACTER.test(text)) return undefined;
  const identities: Identity[] = [];
  for (const document of text.split(/^---$/m)) {
    const fields = scanDocument(linesIn(document));
    if (!fields) return undefined;
    const identity = identityOf(fields);
    if (identity && identity.group !== 'kustomize.config.k8s.io') identities.push(identity);
  }
  return identities;
}
