import { isJsonObject, type Json } from '#core/data';
import { hasEntries } from './emit.ts';
import { inlineScalar, type Quote, quoted } from './emit-scalar.ts';
import { type FileStyle, quoteOf } from './file-style.ts';
import type { Planner } from './plan.ts';
import type { Scalar } from './resolve-scalar.ts';
import { type CollectionNode, isCollection, type Node } from './tree.ts';

/** What every step of one edit needs. */
export interface EditContext extends Planner {
  /** The section's text before the edit. */
  text: string;
  /** Gives new text the file's line ends. */
  withLineEnds(text: string): string;
  /** Worked out on first use, because most edits change only a scalar. */
  style(): FileStyle;
  /** New values must be JSON: it is a JSON file, or JSON in a YAML file. */
  json: boolean;
  /** A JSON file, which only a JSON reader reads. */
  strictJson: boolean;
  /** Set on a second try: writes no new block scalar, and drops blank lines that an old one could take in. */
  cautious: boolean;
}

/** Whether a node can become the wanted value by editing its entries. */
export function editsInPlace(node: Node, wanted: Json): node is CollectionNode {
  if (!isCollection(node) || node.style === 'pair' || node.entries.length === 0 || !hasEntries(wanted)) return false;
  return node.kind === 'list' ? Array.isArray(wanted) : isJsonObject(wanted);
}

/** A scalar on one line, in the quotes of the node that it replaces, or in `usual` if it is new. */
export function scalarLike(context: EditContext, value: Scalar, inFlow: boolean, old?: Node, usual?: Quote): string {
  if (typeof value !== 'string') return inlineScalar(value, 'double');
  const quote = quoteOf(old) ?? usual ?? (context.json ? 'double' : undefined);
  if (quote) return quoted(value, quote);
  return inlineScalar(value, 'double', inFlow) === value ? value : quoted(value, context.style().quote);
}

/** The text from `from` up to a node that is being replaced. Its tag goes, unless it is `!!str` before a string. */
export function textBefore({ text }: EditContext, from: number, node: Node, wanted: Json): string {
  const { tag } = node;
  const keepsTag = !tag || (typeof wanted === 'string' && text.slice(tag.start, tag.end) === '!!str');
  const before = keepsTag
    ? text.slice(from, node.start)
    : text.slice(from, tag.start) + text.slice(tag.end, node.start).replace(/^[ \t]+/, '');
  return node.start === node.end && !before.endsWith(' ') ? `${before} ` : before;
}
