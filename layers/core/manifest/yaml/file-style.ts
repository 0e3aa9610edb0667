import { groupBy } from '#core/data';
import { type BlockStyle, KUBECTL_STYLE } from './emit.ts';
import { canBePlain, type Quote } from './emit-scalar.ts';
import { columnOf, marginOf } from './lines.ts';
import type { Section } from './sections.ts';
import { type CollectionNode, isCollection, type Node } from './tree.ts';

/** The layout of a file, which new values follow. */
export interface FileStyle extends BlockStyle {
  /** One level of indentation inside brackets that span lines. */
  flowIndent: string;
}

type Votes = { [Setting in Exclude<keyof FileStyle, 'blocks'>]: FileStyle[Setting][] };

/** How many sections are looked at, for a setting that the document itself does not show. */
const MAX_SECTIONS = 5;

function commonest<Choice>(choices: Choice[]): Choice | undefined {
  return [...groupBy(choices, (choice) => choice)].sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
}

/** The quotes that a node is written in, if any. */
export function quoteOf(node: Node | undefined): Quote | undefined {
  return node?.kind === 'scalar' && (node.style === 'single' || node.style === 'double') ? node.style : undefined;
}

/** Whether a collection's first entry is on a later line than its bracket. */
export function spansLines(text: string, node: CollectionNode): boolean {
  return text.slice(node.start, node.entries[0]?.start ?? node.start).includes('\n');
}

function collectVotes(text: string, node: Node, votes: Votes): void {
  const quote = quoteOf(node);
  if (quote) votes.quote.push(quote);
  if (!isCollection(node)) return;
  const [first] = node.entries;
  if (first && node.style === 'flow' && spansLines(text, node)) {
    const step = marginOf(text, first.start).slice(marginOf(text, node.start).length);
    if (step) votes.flowIndent.push(step);
  }
  for (const { start, node: child } of node.entries) {
    if (node.style === 'block' && isCollection(child) && child.style === 'block') {
      const step = columnOf(text, child.start) - columnOf(text, start);
      if (node.kind === 'list') votes.itemIndent.push(Math.max(step, 2));
      else if (child.kind === 'list') votes.listIndent.push(Math.max(step, 0));
      else votes.mapIndent.push(Math.max(step, 1));
    }
    collectVotes(text, child, votes);
  }
}

/** Takes each setting from the first section that shows it, and from kubectl if none does. */
export function detectStyle(sections: Section[]): FileStyle {
  const tallies = sections.slice(0, MAX_SECTIONS).map(({ text, root }) => {
    const votes: Votes = { mapIndent: [], listIndent: [], itemIndent: [], quote: [], flowIndent: [] };
    if (root) collectVotes(text, root, votes);
    return votes;
  });
  const setting = <Choice>(read: (votes: Votes) => Choice[]): Choice | undefined =>
    commonest(tallies.map(read).find((choices) => choices.length > 0) ?? []);
  const mapIndent = setting((votes) => votes.mapIndent) ?? KUBECTL_STYLE.mapIndent;
  return {
    mapIndent,
    listIndent: setting((votes) => votes.listIndent) ?? KUBECTL_STYLE.listIndent,
    itemIndent: setting((votes) => votes.itemIndent) ?? KUBECTL_STYLE.itemIndent,
    quote: setting((votes) => votes.quote) ?? KUBECTL_STYLE.quote,
    blocks: true,
    flowIndent: setting((votes) => votes.flowIndent) ?? ' '.repeat(mapIndent),
  };
}

/** The quotes for a new string in a collection whose author quotes every string, needed or not. */
export function usualQuote(collection: CollectionNode): Quote | undefined {
  const strings = collection.entries.map(({ node }) => node).filter(({ value }) => typeof value === 'string');
  if (!strings.every(quoteOf)) return undefined;
  return quoteOf(strings.find(({ value }) => canBePlain(String(value), collection.style !== 'block')));
}
