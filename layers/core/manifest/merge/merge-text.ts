import { keyed, mergeKeyed } from './merge-keyed.ts';
import { mergeSequence } from './merge-sequence.ts';
import { allSides, changedSide, conflict, type Merge, mapSides, type Sides } from './sides.ts';

const ASSIGNMENT = /^\s*([\w.-]+)=/;
const BLANK_OR_COMMENT = /^\s*(#|$)/;
const BOM = '\ufeff';

function linesOf(text: string): string[] {
  const body = text.startsWith(BOM) ? text.slice(1) : text;
  return body === '' ? [] : body.replace(/\r?\n$/, '').split(/\r?\n/);
}

/** The lines of an env file by variable, so that two additions at its end are no conflict. */
function mergeVariables(merge: Merge, sides: Sides<string[]>): string[] {
  const byName = mapSides(sides, (lines) => keyed(lines, (line) => ASSIGNMENT.exec(line)?.[1] ?? line));
  const merged = mergeKeyed(byName, (line, name) => {
    const side = changedSide(line, Object.is);
    return side ? line[side] : conflict(merge, line, name);
  });
  return [...merged.values()];
}

function mergeLines(merge: Merge, sides: Sides<string[]>): string[] {
  const { items, conflicts } = mergeSequence(sides, merge.prefer);
  for (const index of conflicts) merge.conflicts.push(`line ${index + 1}`);
  return items;
}

/** Merges by line. The result has our line ends and byte order mark. */
export function mergeText(merge: Merge, sides: Sides<string>): string {
  const lines = mapSides(sides, linesOf);
  const isEnv = allSides(lines).every((all) => all.every((one) => ASSIGNMENT.test(one) || BLANK_OR_COMMENT.test(one)));
  const merged = isEnv ? mergeVariables(merge, lines) : mergeLines(merge, lines);
  const ending = /\r?\n/.exec(sides.ours)?.[0] ?? '\n';
  const ended = mapSides(sides, (text) => text === '' || text.endsWith('\n'));
  const isEnded = merged.length > 0 && ended[changedSide(ended, Object.is) ?? 'ours'];
  return (sides.ours.startsWith(BOM) ? BOM : '') + merged.join(ending) + (isEnded ? ending : '');
}

/** `undefined` if any line is in conflict. */
export function mergeTextCleanly(sides: Sides<string>): string | undefined {
  const merge: Merge = { prefer: 'ours', conflicts: [] };
  const text = mergeText(merge, sides);
  return merge.conflicts.length === 0 ? text : undefined;
}
