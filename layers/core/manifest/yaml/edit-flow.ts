import type { FieldPath, Json } from '#core/data';
import { type EditContext, editsInPlace, scalarLike, textBefore } from './edit-context.ts';
import { isLongKey } from './emit.ts';
import type { Quote } from './emit-scalar.ts';
import { quoteOf, spansLines, usualQuote } from './file-style.ts';
import { columnOf, marginOf, splitLines } from './lines.ts';
import { type Piece, placeComments, planEntries } from './plan.ts';
import { type CollectionNode, type Entry, isCollection, membersOf, type Node } from './tree.ts';

/** How to write new values between brackets. */
export interface FlowLayout {
  /** The margin of the line that the value starts on, if each entry gets a line of its own. */
  margin?: string;
  /** What follows a comma or a colon on the same line. */
  space: string;
  quote?: Quote;
  keyQuote?: Quote;
}

function flowEntry(context: EditContext, key: string | undefined, value: Json, layout: FlowLayout): string {
  const text = flowValue(context, value, layout);
  if (key === undefined) return text;
  const source = scalarLike(context, key, true, undefined, layout.keyQuote);
  return `${!context.strictJson && isLongKey(source) ? '? ' : ''}${source}:${context.json ? layout.space : ' '}${text}`;
}

/** A new value in flow style, or in JSON. */
export function flowValue(context: EditContext, value: Json, layout: FlowLayout, old?: Node): string {
  if (typeof value !== 'object' || value === null) return scalarLike(context, value, true, old, layout.quote);
  const margin = layout.margin === undefined ? undefined : layout.margin + context.style().flowIndent;
  const inner = { ...layout, margin };
  const entries = Array.isArray(value)
    ? value.map((item) => flowEntry(context, undefined, item, inner))
    : membersOf(value).map(([key, item]) => flowEntry(context, key, item, inner));
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  if (margin === undefined || entries.length === 0) return `${open}${entries.join(`,${layout.space}`)}${close}`;
  const newLine = context.withLineEnds('\n');
  return `${open}${newLine}${margin}${entries.join(`,${newLine}${margin}`)}${newLine}${layout.margin}${close}`;
}

/** The text between two entries, or between an entry and a bracket, taken apart. */
interface Gap {
  text: string;
  hasComma: boolean;
  /** The comment on the line where the gap starts. */
  comment: string;
  /** Whole lines of comments. */
  lines: string;
  /** The line end, if any, and the white space before what follows. */
  space: string;
}

function gapOf(text: string): Gap {
  const bare = text.replace(/#.*|,/g, (found) => (found === ',' ? '' : found));
  const lines = splitLines(bare);
  const space = lines.pop() ?? '';
  const comment = lines.shift() ?? '';
  return { text, hasComma: bare !== text, comment, lines: lines.join(''), space };
}

function gapsOf(text: string, { start, end, entries }: CollectionNode): Gap[] {
  const ends = [...entries.map((entry) => entry.start), end - 1];
  return ends.map((to, index) => gapOf(text.slice(entries[index - 1]?.end ?? start + 1, to)));
}

function layoutOf(context: EditContext, node: CollectionNode, outer: FlowLayout): FlowLayout {
  const { text } = context;
  const [first, second] = node.entries;
  const between = first && second && text.slice(first.end, second.start);
  const afterColon = first?.indicator === undefined ? undefined : text.slice(first.indicator, first.node.start);
  let tight = !outer.space;
  if (context.json && afterColon !== undefined) tight = afterColon === '';
  else if (between) tight = between === ',';
  return {
    margin: first && spansLines(text, node) ? marginOf(text, first.start) : undefined,
    space: tight ? '' : ' ',
    quote: usualQuote(node),
    keyQuote: node.entries.every((entry) => quoteOf(entry.keyNode)) ? quoteOf(first?.keyNode) : undefined,
  };
}

function editEntry(context: EditContext, entry: Entry, wanted: Json, path: FieldPath, layout: FlowLayout): string {
  const { text, anchors } = context;
  const { node } = entry;
  if (editsInPlace(node, wanted))
    return text.slice(entry.start, node.start) + editFlow(context, node, wanted, path, layout);
  anchors.removeInside(node);
  const head =
    entry.keyNode && entry.indicator === undefined
      ? `${text.slice(entry.start, entry.end)}: `
      : textBefore(context, entry.start, node, wanted);
  return head + flowValue(context, wanted, { ...layout, quote: isCollection(node) ? layout.quote : undefined }, node);
}

/** Puts edited entries between the old brackets. Entries that stay neighbours keep the text between them. */
function joinPieces(context: EditContext, node: CollectionNode, pieces: Piece[], layout: FlowLayout): string {
  const { text } = context;
  const gaps = gapsOf(text, node);
  const last = node.entries.length;
  const comments = placeComments(
    pieces,
    gaps.slice(0, -1).map((gap) => gap.lines),
  );
  const usualSpace = last > 1 || layout.margin !== undefined ? (gaps[last - 1]?.space ?? '') : layout.space;
  const newLine = (): string =>
    context.withLineEnds(`\n${layout.margin ?? ' '.repeat(columnOf(text, node.start) + 1)}`);
  let result = text.charAt(node.start);
  // The gap after the previous piece, if that is an old entry or the opening bracket.
  let after: Gap | undefined = gaps[0];
  for (const [index, piece] of [...pieces, undefined].entries()) {
    const old = piece ? piece.old : last;
    const before = old === undefined ? undefined : gaps[old];
    const lines = (comments[index] ?? '') + (piece ? '' : (before?.lines ?? ''));
    if (after && after === before && lines === after.lines) result += after.text;
    else {
      const comma = piece ? index > 0 : before?.hasComma;
      const notes = (after?.comment ?? '') + lines;
      let space = usualSpace;
      if (index === 0) space = gaps[0]?.space ?? space;
      else if (before && old !== 0) space = before.space;
      result += `${comma ? ',' : ''}${notes}${notes.includes('#') && !space.includes('\n') ? newLine() : space}`;
    }
    if (!piece) break;
    if (piece.old === undefined) result += flowEntry(context, piece.key, piece.value, layout);
    else result += piece.text ?? text.slice(piece.entry.start, piece.entry.end);
    after = piece.old === undefined ? undefined : gaps[piece.old + 1];
  }
  return result + text.charAt(node.end - 1);
}

/** The new text of a map or list in brackets, which is all that JSON has. */
export function editFlow(
  context: EditContext,
  node: CollectionNode,
  wanted: Json,
  path: FieldPath,
  outer: FlowLayout = { space: ' ' },
): string {
  const layout = layoutOf(context, node, outer);
  const pieces = planEntries(context, node, wanted, path, (entry, value, at) =>
    editEntry(context, entry, value, at, layout),
  );
  return joinPieces(context, node, pieces, layout);
}
