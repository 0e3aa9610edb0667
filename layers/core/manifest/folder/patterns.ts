import ignore, { type Ignore } from 'ignore';
import { FileProblem } from './refusal.ts';

// `ignore` makes JavaScript regular expressions, which fail to compile when long and backtrack over each `**`.
const MAX_PATTERN_LENGTH = 1000;
const MAX_GLOBSTARS = 3;

/** An empty set of gitignore patterns. */
export function patternSet(): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true });
}

/** Throws for a pattern past the limits: skipping it would let Backflow edit files that someone meant to protect. */
export function checkPattern(pattern: string, path: string, line: number): void {
  if (pattern.length <= MAX_PATTERN_LENGTH && pattern.split(/\*{2,}/).length - 1 <= MAX_GLOBSTARS) return;
  const message = `a pattern has more than ${MAX_PATTERN_LENGTH} characters or ${MAX_GLOBSTARS} "**"; shorten it`;
  throw new FileProblem('UnreadableFile', { path, line, message });
}
