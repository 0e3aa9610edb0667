import { alignByDiff } from './align.ts';
import type { EditContext } from './edit-context.ts';
import { blockText } from './emit-scalar.ts';
import { splitLines } from './lines.ts';
import type { Node } from './tree.ts';

/** A line that folding joins to its neighbours: not empty, and not indented further. */
function folds(line: string | undefined): boolean {
  return line !== undefined && /^[^ \t]/.test(line);
}

/** kustomize adds a line end before an indented line of a folded scalar, and after trailing blank ones. */
function suitsFolding(lines: string[]): boolean {
  return lines.at(-1) !== '' && lines.every((line) => line === '' || folds(line));
}

function words(text: string): string[] {
  return text.split(/(?<=[ \n])/);
}

/** The lines of a folded scalar that reads as `lines`, broken after the same words as `oldLines`. */
function refold(oldLines: string[], lines: string[]): string[] {
  const oldWords: string[] = [];
  const breaks: number[] = [];
  for (const [index, line] of oldLines.entries()) {
    const joined = folds(line) && folds(oldLines[index + 1]);
    for (const word of words(line + (joined ? ' ' : '\n'))) oldWords.push(word);
    if (joined) breaks.push(oldWords.length - 1);
  }
  const newWords: { word: string; canBreak: boolean }[] = [];
  let previous: string | undefined;
  for (const line of lines) {
    // One line end between two such lines would read as a space.
    if (folds(line) && folds(previous)) newWords.push({ word: '\n', canBreak: false });
    if (line !== '') previous = line;
    const parts = words(`${line}\n`);
    for (const [index, word] of parts.entries()) {
      newWords.push({ word, canBreak: folds(line) && /\S $/.test(word) && /^\S/.test(parts[index + 1] ?? '') });
    }
  }
  const alignment = alignByDiff(
    oldWords,
    newWords.map(({ word }) => word),
  );
  const newIndexes = new Map(alignment.map((old, position) => [old, position]));
  const unchanged = (old: number): boolean => newWords[newIndexes.get(old) ?? -1]?.word === oldWords[old];
  // A break stays after its word; if that changed, before the next one.
  const breakAfter = new Set(
    breaks.map((old) =>
      unchanged(old) || !unchanged(old + 1) ? newIndexes.get(old) : (newIndexes.get(old + 1) ?? 0) - 1,
    ),
  );
  const text = newWords.map(({ word, canBreak }, position) =>
    canBreak && breakAfter.has(position) ? `${word.slice(0, -1)}\n` : word,
  );
  return text.join('').split('\n').slice(0, -1);
}

/**
 * A block scalar with a new value, in the same style and with its unchanged lines as they were. `column` is that of
 * its key or dash. Undefined if no block scalar can hold the value. A folded one becomes literal if kustomize
 * would misread its new lines.
 */
export function editBlockScalar(context: EditContext, node: Node, wanted: string, column: number): string | undefined {
  const block = blockText(wanted);
  const [header = '', ...written] = splitLines(context.text.slice(node.start, node.end));
  const [, oldStyle, flags = '', comment] = /^([|>])([-+\d]*)(.*)$/.exec(header) ?? [];
  const bodies = written.map((line) => line.replace(/^\r?\n/, ''));
  const stated = /\d/.exec(flags)?.[0];
  const margin = stated ? column + Number(stated) : bodies.find((line) => /[^ ]/.test(line))?.search(/[^ ]/);
  if (!block || margin === undefined || margin <= column || (block.needsIndicator && margin - column > 9))
    return undefined;

  const oldLines = bodies.map((line) => line.slice(margin));
  const style = suitsFolding(block.lines) || !suitsFolding(oldLines) ? oldStyle : '|';
  const lines = style === '>' ? refold(oldLines, block.lines) : block.lines;
  const body = alignByDiff(oldLines, lines).map((old, index) => {
    if (old !== undefined && oldLines[old] === lines[index]) return written[old];
    return context.withLineEnds(lines[index] ? `\n${' '.repeat(margin)}${lines[index]}` : '\n');
  });
  const oldChomping = flags.replace(/\d/, '');
  const chomping = oldChomping === '+' && block.chomping === '' ? '+' : block.chomping;
  const indicator = stated ?? (block.needsIndicator ? String(margin - column) : '');
  const newFlags = chomping === oldChomping && indicator === (stated ?? '') ? flags : indicator + chomping;
  return `${style}${newFlags}${comment}${body.join('')}`;
}
