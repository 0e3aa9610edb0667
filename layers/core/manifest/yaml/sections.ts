import { checkYamlCharacters } from './decode.ts';
import { countLines, refuser, TOO_ALIASED, TOO_LONG, TOO_MANY, YAML_LIMITS, YamlError } from './errors.ts';
import { jsonTree } from './json-tree.ts';
import { matchAt } from './lines.ts';
import type { Tree } from './tree.ts';
import { yamlTree } from './yaml-tree.ts';

export type ManifestFormat = 'yaml' | 'json';

/** A stretch of a file with at most one document: from its `---` or directives to the next. Offsets are its own. */
export interface Section extends Tree {
  text: string;
  firstLine: number;
}

const MARKER = /(?<=^|\n)(?:%|(?:---|\.\.\.)(?=[ \t\r\n]))/g;

/** Where each section ends. A marker at the start of a line is one even inside a scalar, so no parsing is needed. */
function* yamlBoundaries(text: string): Generator<number> {
  let inDirectives = false;
  for (const { 0: marker, index } of text.matchAll(MARKER)) {
    if (marker === '...') yield text.indexOf('\n', index) + 1;
    else if (!inDirectives) yield index;
    inDirectives = marker === '%';
  }
  yield text.length;
}

/** Each section of a YAML text, after a check on their number that needs no parsing. */
function* yamlSections(text: string, firstLine: number, known: Map<string, Tree>): Generator<Section> {
  checkYamlCharacters(text);
  const ends: number[] = [];
  for (const end of yamlBoundaries(text)) {
    if (end > (ends.at(-1) ?? 0)) ends.push(end);
    if (ends.length > YAML_LIMITS.documents) refuser(text)(end, TOO_MANY, 'LimitExceeded');
  }
  let line = firstLine;
  for (const [index, end] of ends.entries()) {
    const part = text.slice(ends[index - 1] ?? 0, end);
    yield { ...(known.get(part) ?? yamlTree(part, refuser(part, line))), text: part, firstLine: line };
    line += countLines(part);
  }
}

/** Each value of a JSON text with the rest of its line. Like kubectl, it takes several values in a row. */
function* jsonSections(text: string, firstLine: number, known: Map<string, Tree>): Generator<Section> {
  for (let rest = text, line = firstLine, count = 1; rest !== ''; count++) {
    if (count > YAML_LIMITS.documents) throw new YamlError('LimitExceeded', line, TOO_MANY);
    const tree = known.get(rest) ?? jsonTree(rest, refuser(rest, line));
    const end = tree.root?.end ?? rest.length;
    const part = rest.slice(0, end + matchAt(/[ \t\r]*\n?/y, rest, end).length);
    yield { ...tree, text: part, firstLine: line };
    line += countLines(part);
    rest = rest.slice(part.length);
  }
}

/** Reads a text that ends with a line end. Sections found in `known`, by their text, are not parsed again. */
export function readSections(
  text: string,
  format: ManifestFormat,
  known: Map<string, Tree>,
  firstLine: number = 1,
): Section[] {
  const sections: Section[] = [];
  let tokens = 0;
  let aliasBytes = 0;
  for (const section of (format === 'yaml' ? yamlSections : jsonSections)(text, firstLine, known)) {
    tokens += section.tokens;
    aliasBytes += section.aliasBytes;
    if (tokens > YAML_LIMITS.tokens) throw new YamlError('LimitExceeded', section.firstLine, TOO_LONG);
    if (aliasBytes > YAML_LIMITS.aliasBytes) throw new YamlError('LimitExceeded', section.firstLine, TOO_ALIASED);
    sections.push(section);
  }
  return sections;
}
