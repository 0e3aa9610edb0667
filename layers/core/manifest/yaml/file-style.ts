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

type Votes = { [Setting in keyof FileStyle]?: FileStyle[Setting][] };

/** How many sections are looked at, for a setting that the document itself does not show. */
const MAX_SECTIONS = 5;

function vote<Setting extends keyof FileStyle>(votes: Votes, setting: Setting, choice: FileStyle[Setting]): void {
  const choices: FileStyle[Setting][] = votes[setting] ?? [];
  choices.push(choice);
  Object.assign(votes, { [setting]: choices });
}

function commonest<Choice>(choices: Choice[] = []): Choice | undefined {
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

function collectVotes(text: string, node: Node, votes: Votes): Votes {
  const quote = quoteOf(node);
  if (quote) vote(votes, 'quote', quote);
  if (!isCollection(node)) return votes;
  const [first] = node.entries;
  if (first && node.style === 'flow' && spansLines(text, node)) {
    const step = marginOf(text, first.start).slice(marginOf(text, node.start).length);
    if (step) vote(votes, 'flowIndent', step);
  }
  for (const { start, node: child } of node.entries) {
    if (node.style === 'block' && isCollection(child) && child.style === 'block') {
      const step = columnOf(text, child.start) - columnOf(text, start);
      if (node.kind === 'list') vote(votes, 'itemIndent', Math.max(step, 2));
      else if (child.kind === 'list') vote(votes, 'listIndent', Math.max(step, 0));
      else vote(votes, 'mapIndent', Math.max(step, 1));
    }
    collectVotes(text, child, votes);
  }
  return votes;
}

/** Takes each setting from the first section that shows it, and from kubectl if none does. */
export function detectStyle(sections: Section[]): FileStyle {
  const tallies = sections.slice(0, MAX_SECTIONS).map(({ text, root }) => (root ? collectVotes(text, root, {}) : {}));
  const setting = <Setting extends keyof FileStyle>(name: Setting): FileStyle[Setting] | undefined =>
    commonest<FileStyle[Setting]>(tallies.find((votes) => votes[name])?.[name]);
  const mapIndent = setting('mapIndent') ?? KUBECTL_STYLE.mapIndent;
  return {
    mapIndent,
    listIndent: setting('listIndent') ?? KUBECTL_STYLE.listIndent,
    itemIndent: setting('itemIndent') ?? KUBECTL_STYLE.itemIndent,
    quote: setting('quote') ?? KUBECTL_STYLE.quote,
    blocks: true,
    flowIndent: setting('flowIndent') ?? ' '.repeat(mapIndent),
  };
}

/** The quotes for a new string in a collection whose author quotes every string, needed or not. */
export function usualQuote(collection: CollectionNode): Quote | undefined {
  const strings = collection.entries.map(({ node }) => node).filter(({ value }) => typeof value === 'string');
  if (!strings.every(quoteOf)) return undefined;
  return quoteOf(strings.find(({ value }) => canBePlain(String(value), collection.style !== 'block')));
}
