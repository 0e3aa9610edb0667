import { groupBy, isJsonObject, type Json, setKey, textAt, valueAt } from '#core/data';
import type { Policies } from '#core/images';
import {
  type CommentedScalar,
  type ListKey,
  type ManifestFile,
  readManifestFile,
  YamlError,
} from '#core/manifest/yaml';
import { MARKER_KEY, resolveMarker, type Setting } from './marker.ts';

/** What a document says it is. A field that it lacks, as a kustomization lacks a name, is empty. */
export interface ObjectIdentifier {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

export interface ValueChange extends Setting {
  readonly object: ObjectIdentifier;
  readonly oldValue: string;
}

interface PassedOver {
  readonly line: number;
  readonly why: string;
}

export interface UpdatedFile {
  readonly text: string;
  readonly changes: readonly ValueChange[];
  /** Markers that set nothing. */
  readonly passedOver: readonly PassedOver[];
}

interface Edit {
  readonly scalar: CommentedScalar;
  readonly change: ValueChange;
}

const ENCRYPTED =
  'the document is encrypted with SOPS, and an edit would break its MAC; move the value to a plain file';
const STRAY = 'the marker follows no value; put it at the end of the line that has the value';
const IN_TEXT =
  'the marker is inside a block scalar or other text, so it is no comment; move the value to a field of its own';
// Only the first comment of a line counts, so a line that is commented out has no marker.
const MARKER_COMMENT = /^[^#]*(?<!\S)#+\s*\{\s*["']?\$imagepolicy/;
const DOCUMENT_EDGE = /^(?:---|\.\.\.)(?:\s|$)/;

// A marker belongs to its place in a list, even when two items trade values.
const byPosition: ListKey = (_path, items) => items.map((_item, index) => String(index));

function identify(document: Json | undefined): ObjectIdentifier {
  const at = (...path: string[]): string => textAt(document, path) ?? '';
  return {
    apiVersion: at('apiVersion'),
    kind: at('kind'),
    namespace: at('metadata', 'namespace'),
    name: at('metadata', 'name'),
  };
}

function macCoversPlainValues(document: Json | undefined): boolean {
  return !!textAt(document, ['sops', 'mac']) && valueAt(document, ['sops', 'mac_only_encrypted']) !== true;
}

/** The markers in a text, without the quotes and spaces that escaping or folding may change. */
function markersIn(text: string): string[] {
  return [...text.matchAll(/\$imagepolicy[^}\n]{0,400}/g)].map(([marker]) => marker.replace(/["'\\\s]/g, ''));
}

function markersInValues(value: Json): string[] {
  if (typeof value === 'string') return markersIn(value);
  return Array.isArray(value) || isJsonObject(value) ? Object.values(value).flatMap(markersInValues) : [];
}

/** Lines with a marker that is no scalar's comment. */
function strayMarkers(text: string, file: ManifestFile, marked: readonly CommentedScalar[]): PassedOver[] {
  const known = new Set(marked.map(({ line }) => line));
  let inValues: Set<string | undefined> | undefined;
  return text.split('\n').flatMap((line, index) => {
    if (known.has(index + 1) || !MARKER_COMMENT.test(line)) return [];
    inValues ??= new Set(file.documents.flatMap(({ value }) => markersInValues(value)));
    return { line: index + 1, why: inValues.has(markersIn(line)[0]) ? IN_TEXT : STRAY };
  });
}

function withValues(document: Json, edits: readonly Edit[]): Json {
  const root = [structuredClone(document)];
  for (const { scalar, change } of edits) {
    const path = [0, ...scalar.path];
    const parent = valueAt(root, path.slice(0, -1));
    const last = path.at(-1);
    if (Array.isArray(parent)) parent[Number(last)] = change.value;
    else if (isJsonObject(parent)) setKey(parent, String(last), change.value);
  }
  return root[0] ?? null;
}

/** The document as it reads with the new values written in, so that each alias follows its marked anchor. */
function readSubstituted(lines: readonly string[], offset: number, edits: readonly Edit[]): ManifestFile {
  const edited = [...lines];
  for (const { scalar, change } of edits) {
    const index = scalar.line - 1 - offset;
    const line = lines[index] ?? '';
    const start = line.lastIndexOf(scalar.source, line.lastIndexOf(scalar.comment) - scalar.source.length - 1);
    if (start < 0 || scalar.source === '') continue;
    edited[index] = line.slice(0, start) + JSON.stringify(change.value) + line.slice(start + scalar.source.length);
  }
  return readManifestFile(edited.join(''), 'yaml');
}

/** Edits one document, whose lines start after `offset` others. */
function editDocument(lines: readonly string[], offset: number, edits: readonly Edit[], whole: ManifestFile): string {
  const file = readManifestFile(lines.join(''), 'yaml', whole);
  const splice = ({ documents }: ManifestFile): string =>
    file.splice(0, withValues(documents[0]?.value ?? null, edits), { listKey: byPosition });
  try {
    return splice(file);
  } catch (error) {
    if (error instanceof YamlError && error.reason === 'SharedAnchor')
      return splice(readSubstituted(lines, offset, edits));
    throw error;
  }
}

/** Each document is spliced alone, since a splice takes time for all of the text that it is given. */
function applyEdits(text: string, file: ManifestFile, edits: readonly Edit[]): string {
  const lines = text.split(/(?<=\n)/);
  const edited = [...lines];
  for (const own of groupBy(edits, ({ scalar }) => scalar.document).values()) {
    let from = (own[0]?.scalar.line ?? 1) - 1;
    let to = from + 1;
    while (from > 0 && !DOCUMENT_EDGE.test(lines[from] ?? '')) from--;
    while (to < lines.length && !DOCUMENT_EDGE.test(lines[to] ?? '')) to++;
    try {
      edited.fill('', from, to);
      edited[from] = editDocument(lines.slice(from, to), from, own, file);
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      throw new YamlError(error.reason, error.line + from, error.message.replace(/^line \d+: /, ''));
    }
  }
  return edited.join('');
}

/** Sets a file's marked values, and changes no other byte. Throws `YamlError`. */
export function updateFile(content: Buffer, policies: Policies): UpdatedFile {
  const file = readManifestFile(content, 'yaml');
  const text = content.toString();
  const marked = file.commentedScalars().filter(({ comment }) => comment.includes(MARKER_KEY));
  const passedOver = strayMarkers(text, file, marked);
  const edits: Edit[] = [];
  for (const scalar of marked) {
    const document = file.documents[scalar.document]?.value;
    const setting = macCoversPlainValues(document) ? ENCRYPTED : resolveMarker(scalar.comment, policies);
    const oldValue = typeof scalar.value === 'string' ? scalar.value : scalar.source;
    if (typeof setting === 'string') passedOver.push({ line: scalar.line, why: setting });
    else if (setting.value !== oldValue)
      edits.push({ scalar, change: { ...setting, oldValue, object: identify(document) } });
  }
  return {
    text: applyEdits(text, file, edits),
    changes: edits.map(({ change }) => change),
    passedOver: passedOver.sort((a, b) => a.line - b.line),
  };
}
