import ignore, { type Ignore } from 'ignore';
import { isWithin, joinPath } from '#core/paths';
import type { Findings } from './findings.ts';
import { FileProblem } from './refusal.ts';

export const IGNORE_FILE = '.backflowignore';
const CHART_DIRECTORIES = ['templates', 'charts', 'crds'];

// `ignore` makes JavaScript regular expressions, which fail to compile when long and backtrack over each `**`.
const MAX_PATTERN_LENGTH = 1000;
const MAX_GLOBSTARS = 3;

/** Throws for a pattern past the limits: skipping it would let Backflow edit files that someone meant to protect. */
function rulesOf(directory: string, text: string): Ignore {
  const isCostly = (line: string): boolean =>
    !/^\ufeff?#/.test(line) && (line.length > MAX_PATTERN_LENGTH || line.split(/\*{2,}/).length - 1 > MAX_GLOBSTARS);
  const line = text.split('\n').findIndex(isCostly) + 1;
  if (line === 0) return ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
  const message = `a pattern has more than ${MAX_PATTERN_LENGTH} characters or ${MAX_GLOBSTARS} "**"; shorten it`;
  throw new FileProblem('UnreadableFile', { path: joinPath(directory, IGNORE_FILE), line, message });
}

/** The paths of a folder that Backflow leaves alone. */
export class Exclusions {
  readonly #rules: [directory: string, rules: Ignore][];
  readonly #chartDirectories: string[];

  constructor({ ignoreFiles, charts }: Pick<Findings, 'ignoreFiles' | 'charts'>) {
    this.#rules = ignoreFiles
      .toSorted(([a], [b]) => b.length - a.length)
      .map(([directory, text]) => [directory, rulesOf(directory, text)]);
    this.#chartDirectories = charts.flatMap((chart) => CHART_DIRECTORIES.map((name) => joinPath(chart, name)));
  }

  /** Why a path is left alone and how to change that, if it is. A directory's path ends with a slash. */
  reason(path: string): string | undefined {
    if (this.#chartDirectories.some((directory) => isWithin(directory, path))) {
      return 'it is part of a Helm chart; move the chart, or place the object elsewhere';
    }
    for (const [directory, rules] of this.#rules) {
      const relative = directory ? path.slice(directory.length + 1) : path;
      if (!relative || !isWithin(directory, path)) continue;
      const { ignored, unignored } = rules.test(relative);
      if (unignored) return undefined;
      if (ignored)
        return `${joinPath(directory, IGNORE_FILE)} excludes it; drop that rule, or stop mirroring the object`;
    }
    return undefined;
  }
}
