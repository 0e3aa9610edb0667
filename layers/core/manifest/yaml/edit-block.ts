import type { FieldPath, Json } from '#core/data';
import { editBlockScalar } from './edit-block-scalar.ts';
import { type EditContext, editsInPlace, scalarLike, textBefore } from './edit-context.ts';
import { editFlow, flowValue } from './edit-flow.ts';
import { afterColon, afterDash, blockEntries, hasEntries } from './emit.ts';
import type { Quote } from './emit-scalar.ts';
import { quoteOf, usualQuote } from './file-style.ts';
import { columnOf, lineEnd, lineStart, ownLinesEnd, splitLines } from './lines.ts';
import { type Piece, placeComments, planEntries } from './plan.ts';
import { type CollectionNode, type Entry, isBlockCollection, isBlockScalar, lastNode, type Node } from './tree.ts';

/** Marks the end of a block scalar that would take in blank lines after it. No file can hold this character. */
const BLOCK_END = '\0';
const KEEPS_BLANK_LINES = /^[|>]\d?\+/;

/** Removes the marks from edited text, and the blank lines that would otherwise join a block scalar. */
export function closeBlocks(text: string): string {
  const [first, ...rest] = text.split(BLOCK_END);
  return first + rest.map((part) => part.replace(/^(?:\r?\n[ \t]*(?=\r?\n))+/, '')).join('');
}

/** New text, which ends with a line end only if it ends with a `|+` scalar. */
function written(context: EditContext, text: string): string {
  return context.withLineEnds(text) + (text.endsWith('\n') ? BLOCK_END : '');
}

/** Where a block collection's own lines end. */
export function blockEnd(text: string, node: CollectionNode): number {
  return ownLinesEnd(text, node.end, columnOf(text, node.start));
}

/** The whole lines between two offsets, each after its line end. */
function linesBetween(text: string, from: number, to: number): string {
  return splitLines(text.slice(from, to)).slice(1, -1).join('');
}

/** The comment lines above each entry. */
function linesAbove(text: string, node: CollectionNode, from: number): string[] {
  const column = columnOf(text, node.start);
  return node.entries.map((entry, index) => {
    const previous = node.entries[index - 1];
    return linesBetween(text, previous ? ownLinesEnd(text, previous.end, column) : from, entry.start);
  });
}

/** The comments that stay when a value is replaced: that on its first line, and those outside its entries. */
function survivingComments(
  text: string,
  indicator: number,
  node: Node,
  end: number,
): { comment: string; lines: string } {
  const commentIn = (from: number): string =>
    /(?<![ \t])[ \t]+#.*/.exec(text.slice(from, lineEnd(text, from)))?.[0] ?? '';
  const startsBelow = lineEnd(text, indicator) < node.start;
  const opening = startsBelow ? commentIn(indicator) : '';
  const closing = isBlockCollection(node) ? '' : commentIn(isBlockScalar(node) ? node.start : node.end);
  const lines = isBlockCollection(node)
    ? linesAbove(text, node, indicator).join('') + text.slice(blockEnd(text, node), end)
    : linesBetween(text, indicator, node.start) + text.slice(lineEnd(text, node.end), end);
  return {
    comment: opening + closing,
    lines: splitLines(lines)
      .filter((line) => /^\s*#/.test(line))
      .join(''),
  };
}

/** Writes an entry's value anew, when it changes between a line, a block scalar, a map and a list. */
function replaceValue(context: EditContext, entry: Entry, wanted: Json, column: number, end: number): string {
  const { text } = context;
  const { node, indicator = entry.end } = entry;
  const { comment, lines } = survivingComments(text, indicator, node, end);
  const style = { ...context.style(), blocks: lines === '' && !context.cautious };
  const anchor = node.anchor ? ` ${text.slice(node.anchor.start, node.anchor.end)}` : '';
  // An item with an anchor starts below its dash. On the same line, the anchor would belong to its first key.
  const belowDash = { ...style, mapIndent: style.itemIndent, listIndent: style.itemIndent };
  let value: string;
  if (entry.keyNode) value = afterColon(wanted, column, style);
  else if (anchor && hasEntries(wanted)) value = afterColon(wanted, column, belowDash);
  else value = afterDash(wanted, column, style);
  const colon = entry.indicator === undefined ? `\n${' '.repeat(column)}:` : '';
  const firstLine = lineEnd(value, 0);
  const replacement = colon + anchor + value.slice(0, firstLine) + comment + value.slice(firstLine);
  return text.slice(entry.start, indicator) + written(context, replacement) + lines;
}

/** The text that takes the place of a one-line value, or undefined if the new value needs lines of its own. */
function inlineValue(context: EditContext, node: Node, wanted: Json): string | undefined {
  if (isBlockCollection(node) || isBlockScalar(node) || hasEntries(wanted)) return undefined;
  if (typeof wanted === 'object' && wanted !== null) return flowValue(context, wanted, { space: ' ' });
  const staysQuoted = quoteOf(node) && node.value !== '';
  if (typeof wanted === 'string' && wanted.includes('\n') && !staysQuoted) return undefined;
  return scalarLike(context, wanted, false, node);
}

/** The new text of a block entry, from its key or dash to the end of its own lines. */
function editEntry(context: EditContext, entry: Entry, wanted: Json, path: FieldPath, column: number): string {
  const { text, anchors } = context;
  const { node, start, indicator } = entry;
  const end = ownLinesEnd(text, entry.end, column);
  if (editsInPlace(node, wanted)) {
    if (node.style === 'flow') {
      return text.slice(start, node.start) + editFlow(context, node, wanted, path) + text.slice(node.end, end);
    }
    const opening = Math.max(indicator ?? start, node.anchor?.end ?? 0, node.tag?.end ?? 0);
    const from = Math.min(lineEnd(text, opening), node.start);
    return (
      text.slice(start, from) + editBlock(context, node, wanted, path, from) + text.slice(blockEnd(text, node), end)
    );
  }
  anchors.removeInside(node);
  const block = isBlockScalar(node) && typeof wanted === 'string' && editBlockScalar(context, node, wanted, column);
  const value = block || inlineValue(context, node, wanted);
  if (value === undefined || indicator === undefined) return replaceValue(context, entry, wanted, column, end);
  const mark = block && (context.cautious || KEEPS_BLANK_LINES.test(block)) ? BLOCK_END : '';
  return textBefore(context, start, node, wanted) + value + mark + text.slice(node.end, end);
}

function newEntry(
  context: EditContext,
  node: CollectionNode,
  key: string | undefined,
  value: Json,
  quote: Quote | undefined,
): string {
  const style = { ...context.style(), blocks: !context.cautious };
  const entryOf = (item: Json): string =>
    blockEntries(key === undefined ? [item] : { [key]: item }, columnOf(context.text, node.start), style);
  if (!quote || typeof value !== 'string' || value.includes('\n')) return written(context, entryOf(value));
  return written(context, entryOf(null).slice(0, -'null'.length) + scalarLike(context, value, false, undefined, quote));
}

/** `BLOCK_END` for an old entry that ends with a block scalar and is now followed by something else. */
function markIfExposed({ text, cautious }: EditContext, node: CollectionNode, old: number, next?: Piece): string {
  const entry = node.entries[old];
  if (!entry || (next ? next.old : node.entries.length) === old + 1) return '';
  const last = lastNode(entry.node);
  const keeps = KEEPS_BLANK_LINES.test(text.slice(last.start, last.start + 3));
  return isBlockScalar(last) && (keeps || cautious) ? BLOCK_END : '';
}

/**
 * The new text of a block map or list, from `from` to `blockEnd`. `from` is the end of the line that introduces it,
 * or its first entry if that shares a line with a dash or starts the document.
 */
export function editBlock(
  context: EditContext,
  node: CollectionNode,
  wanted: Json,
  path: FieldPath,
  from: number,
): string {
  const { text } = context;
  const column = columnOf(text, node.start);
  const pieces = planEntries(context, node, wanted, path, (entry, value, at) =>
    editEntry(context, entry, value, at, column),
  );
  const comments = placeComments(pieces, linesAbove(text, node, from));
  const margin = ' '.repeat(column);
  const quote = usualQuote(node);
  const parts = pieces.map((piece, index) => {
    if (piece.old === undefined)
      return context.withLineEnds(`\n${margin}`) + newEntry(context, node, piece.key, piece.value, quote);
    const { start, end } = piece.entry;
    const edited = piece.text ?? text.slice(start, ownLinesEnd(text, end, column));
    const ownEnding = text[lineStart(text, start) - 2] === '\r' ? '\r\n' : '\n';
    const opening = (start === from ? context.withLineEnds('\n') : ownEnding) + margin;
    return comments[index] + opening + edited + markIfExposed(context, node, piece.old, pieces[index + 1]);
  });
  const result = parts.join('') + comments.at(-1);
  return from === node.start ? result.replace(/^[ \t\r\n]+/, '') : result;
}
