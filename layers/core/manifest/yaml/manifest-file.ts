import { type FieldPath, type Json, sameField, sameJson } from '#core/data';
import { decodeText } from './decode.ts';
import { countLines, TOO_LONG, TOO_MANY, YAML_LIMITS, YamlError } from './errors.ts';
import { lineEnding, matchAt } from './lines.ts';
import { type ManifestFormat, readSections, type Section } from './sections.ts';
import { newDocument, type SpliceOptions, spliceSection } from './splice.ts';
import { copyOf, isBlockScalar, isCollection, lastNode, type Node, type Tree } from './tree.ts';

export interface ManifestDocument {
  /** A copy: changing it does not affect the file. */
  readonly value: Json;
  /** The line where its content starts, counted from 1. */
  readonly line: number;
}

type DocumentSection = Section & { root: Node };

/** At most what a `---` line adds. */
const SEPARATOR_TOKENS = 4;
const BOM = '\ufeff';
const NOT_EDITABLE = 'the change cannot be made safely in the way this document is written; make it by hand';
const MOVES_ANCHOR = 'the change would part an alias from its anchor; write the aliases out in full';
const AFTER_SCALAR = /[ \t]*(?:,[ \t]*)?#.*/y;
const AFTER_BLOCK_HEADER = /[|>][-+\d]*[ \t]+#.*/y;

function hasDocument(section: Section): section is DocumentSection {
  return section.root !== undefined && section.root.value !== null;
}

function documentOf({ root, text, firstLine }: DocumentSection): ManifestDocument {
  let copy: Json | undefined;
  return {
    line: firstLine + countLines(text, 0, root.start),
    get value(): Json {
      copy ??= copyOf(root.value);
      return copy;
    },
  };
}

/** A file of manifests. It never changes: each edit returns the text of a new file. */
export class ManifestFile {
  /** Empty documents are left out. */
  readonly documents: ManifestDocument[];
  readonly #format: ManifestFormat;
  readonly #original: string;
  readonly #bom: string;
  /** As kubectl does, reading gives the last line an end if it has none. */
  readonly #addedEnding: string;
  readonly #sections: Section[];
  readonly #documentSections: DocumentSection[];
  /** Each section's tree by its text, and those of the edits made here, for the file that is read next. */
  readonly #trees = new Map<string, Tree>();

  constructor(text: string, format: ManifestFormat, previous?: ManifestFile) {
    this.#format = format;
    this.#original = text;
    this.#bom = text.startsWith(BOM) ? BOM : '';
    const body = text.slice(this.#bom.length);
    const ended = body === '' || body.endsWith('\n') || (format === 'json' && body.endsWith('\r'));
    this.#addedEnding = ended ? '' : lineEnding(body);
    const known = previous && previous.#format === format ? previous.#trees : this.#trees;
    this.#sections = readSections(body + this.#addedEnding, format, known);
    for (const section of this.#sections) this.#trees.set(section.text, section);
    this.#documentSections = this.#sections.filter(hasDocument);
    this.documents = this.#documentSections.map(documentOf);
  }

  /**
   * Makes a document equal to `wanted` by changing only the values that differ. Key order is no difference.
   * Throws `YamlError`: `SharedAnchor` if an alias or merge key would carry the change elsewhere, and `EditFailed` if
   * the result does not read back. A plain or quoted scalar that spans lines is put on one line when it changes.
   */
  splice(index: number, wanted: Json, options: SpliceOptions = {}): string {
    const section = this.#section(index);
    if (sameJson(section.root.value, wanted)) return this.#original;
    const request = { ...options, format: this.#format, section, siblings: this.#documentSections };
    for (const cautious of [false, true]) {
      const text = spliceSection({ ...request, cautious }, section.root, wanted);
      const root = this.#readBack(text, wanted, section);
      if (!root) continue;
      // Unlike kubectl, kustomize would drop the line end from a block scalar that ends the file without one.
      const before = lastNode(section.root);
      const after = lastNode(root);
      const needsEnding = isBlockScalar(after) && !(isBlockScalar(before) && before.value === after.value);
      const body = this.#sections.map((other) => (other === section ? text : other.text)).join('');
      return this.#finish(body, needsEnding && section === this.#sections.at(-1));
    }
    const line = this.documents[index]?.line ?? 1;
    if (section.aliasBytes > 0) throw new YamlError('SharedAnchor', line, MOVES_ANCHOR);
    throw new YamlError('EditFailed', line, NOT_EDITABLE);
  }

  /** Adds a document at the end, in the file's style. A JSON file takes one only if it is empty. */
  append(value: Json): string {
    const last = this.#sections.at(-1) ?? { text: '', root: undefined, tokens: 0, aliasBytes: 0, firstLine: 1 };
    const line = last.firstLine + countLines(last.text);
    if (this.#format === 'json' && this.#documentSections.length > 0) {
      throw new YamlError('EditFailed', line, 'a JSON file holds one document; use a .yaml file for several');
    }
    if (this.#sections.length >= YAML_LIMITS.documents) throw new YamlError('LimitExceeded', line, TOO_MANY);
    const text = newDocument({ format: this.#format, section: last, siblings: this.#documentSections }, value);
    if (!this.#readBack(text, value, { firstLine: line, tokens: -SEPARATOR_TOKENS }))
      throw new YamlError('EditFailed', line, NOT_EDITABLE);
    // A last section without a document can take this one, if it is the first or has its own `---`, and has no `...`.
    const isOpen = !last.root && (this.#sections.length <= 1 || /^---/m.test(last.text)) && !/^\.\.\./m.test(last.text);
    const separator = this.#format === 'yaml' && !isOpen ? `---${lineEnding(last.text)}` : '';
    return decodeText(this.#original + this.#addedEnding + separator + text);
  }

  /**
   * Takes out a document with its separator and comments, or returns undefined if it was the only one. A comment
   * that opens the file and is followed by a blank line stays, since it is about the file.
   */
  remove(index: number): string | undefined {
    const section = this.#section(index);
    if (this.#documentSections.length === 1) return undefined;
    const position = this.#sections.indexOf(section);
    const texts = this.#sections.map(({ text }) => text);
    const before = texts.slice(0, position).join('');
    let after = texts.slice(position + 1).join('');
    if (this.#format === 'yaml') {
      const opening = section.text.slice(0, section.root.start);
      if (position === 0 && !/^(?:---|%)/m.test(opening)) {
        const header = /^[\s\S]*\n[ \t]*\r?\n/.exec(opening)?.[0] ?? '';
        after = (header.includes('#') ? header : '') + after.replace(/^---\r?\n\ufeff?/, '');
      } else if (/^\.\.\.(?=\s)/m.test(section.text) && before && !after.startsWith('---') && after) {
        // The next document relied on this one's `...` to part it from the one before.
        after = `...${lineEnding(section.text)}${after}`;
      }
    }
    const left = readSections(before + after, this.#format, this.#trees).filter(hasDocument);
    const valuesOf = (sections: DocumentSection[]): Json[] => sections.map(({ root }) => root.value);
    if (!sameJson(valuesOf(left), valuesOf(this.#documentSections.toSpliced(index, 1)))) {
      throw new YamlError('EditFailed', section.firstLine, NOT_EDITABLE);
    }
    return this.#finish(before + after, section === this.#sections.at(-1));
  }

  /** The scalars that have a comment on the same line, such as image markers. Set them through `splice`. */
  commentedScalars(): CommentedScalar[] {
    return this.#documentSections.flatMap(commentedScalarsOf);
  }

  #section(index: number): DocumentSection {
    const section = this.#documentSections[index];
    if (!section) throw new RangeError(`no document ${index} in a file of ${this.#documentSections.length}`);
    return section;
  }

  /** The tree of the text that replaces `old`, if it is one document equal to `wanted`. The file must stay readable. */
  #readBack(text: string, wanted: Json, old: Pick<Section, 'firstLine' | 'tokens'>): Node | undefined {
    try {
      const [section, ...more] = readSections(text, this.#format, this.#trees, old.firstLine);
      if (!section || more.length > 0 || !sameField(section.root?.value, wanted)) return undefined;
      const tokens = this.#sections.reduce((sum, other) => sum + other.tokens, section.tokens - old.tokens);
      if (tokens > YAML_LIMITS.tokens) throw new YamlError('LimitExceeded', old.firstLine, TOO_LONG);
      this.#trees.set(text, section);
      return section.root;
    } catch (error) {
      if (error instanceof YamlError && error.reason !== 'LimitExceeded') return undefined;
      throw error;
    }
  }

  #finish(body: string, keepEnding: boolean): string {
    const trimmed = this.#addedEnding && !keepEnding ? body.replace(/(?<=[^\r\n])\r?\n$/, '') : body;
    return decodeText(this.#bom + trimmed);
  }
}

/**
 * Reads a file as Kubernetes would, within `YAML_LIMITS`. Throws `YamlError`.
 *
 * Pass the file that an edit was made to as `previous`, and no document is parsed a second time.
 *
 * It is stricter than Kubernetes in two ways: it refuses duplicate keys, and raw U+0085, U+2028 and U+2029 in YAML.
 * It takes some valid YAML that kubectl does not, such as directives, and a block scalar that starts with a tab.
 */
export function readManifestFile(
  content: Buffer | string,
  format: ManifestFormat,
  previous?: ManifestFile,
): ManifestFile {
  return new ManifestFile(decodeText(content), format, previous);
}

/** A scalar with a comment after it on the same line. For a block scalar, that is the line of its `|` or `>`. */
export interface CommentedScalar {
  /** An index into `documents`. */
  document: number;
  path: FieldPath;
  line: number;
  /** Without the `#` and the white space around the text. */
  comment: string;
  value: Json;
  /** The scalar as written, quotes included: `2.30` where the value is 2.3. */
  source: string;
}

/** The commented scalars of one document, in the order of the file. Aliases and merges are not followed. */
function commentedScalarsOf({ text, root, firstLine }: Section, document: number): CommentedScalar[] {
  const found: CommentedScalar[] = [];
  let line = firstLine;
  let counted = 0;
  function visit(node: Node, path: FieldPath): void {
    for (const [index, entry] of isCollection(node) ? node.entries.entries() : []) {
      const step = node.kind === 'list' ? index : entry.key;
      if (step !== undefined) visit(entry.node, [...path, step]);
    }
    if (node.kind !== 'scalar') return;
    const at = isBlockScalar(node) ? node.start : node.end;
    const rest = matchAt(isBlockScalar(node) ? AFTER_BLOCK_HEADER : AFTER_SCALAR, text, at);
    if (!rest) return;
    line += countLines(text, counted, at);
    counted = at;
    const comment = rest.slice(rest.indexOf('#') + 1).trim();
    found.push({ document, path, line, comment, value: node.value, source: text.slice(node.start, node.end) });
  }
  if (root && text.includes('#')) visit(root, []);
  return found;
}
