import { RE2JS } from 're2js';
import { tryReading } from '#core/data';
import { baseName, parentOf } from '#core/paths';
import type { ChartBudget } from './chart-budget.ts';

// Helm's rules look like Git's, but have no `**`, and a `!` ignores all that does not match.

const MAX_BYTES = 16 * 1024;
const DEFAULT_RULE = 'templates/.?*';
const WILDCARDS: Readonly<Record<string, string>> = { '*': '[^/]*', '?': '[^/]' };

type Rule = (path: string, isDirectory: boolean) => boolean;

function ruleOf(line: string): Rule | undefined {
  const [, negation, glob = '', slash] = /^(!?)(.*?)(\/?)$/s.exec(line) ?? [];
  const source = glob
    .replace(/^\//, '')
    .replace(/\[[^\]]+\]|\\?./gsu, (token) =>
      token.startsWith('[') ? token : (WILDCARDS[token] ?? RE2JS.quote(token.replace(/^\\/, ''))),
    );
  const pattern = glob.includes('**') ? undefined : tryReading(() => RE2JS.compile(source));
  if (!pattern) return undefined;
  return (path, isDirectory) => {
    const matches = (isDirectory || !slash) && pattern.matcher(glob.includes('/') ? path : baseName(path)).matches();
    return negation ? !matches : matches;
  };
}

/** Tells whether Helm leaves a file out when it loads a chart's folder. */
export function helmIgnores(helmignore: Buffer | undefined, budget: ChartBudget): (path: string) => boolean {
  if (helmignore && helmignore.length > MAX_BYTES) {
    throw budget.refuse(`has a .helmignore of more than ${MAX_BYTES / 1024} KiB; shorten it`);
  }
  const lines = [...(helmignore?.toString().split('\n') ?? []), DEFAULT_RULE].map((line) => line.trim());
  const rules = lines.flatMap((line, index) => {
    const rule = line === '' || line.startsWith('#') ? [] : ruleOf(line);
    if (!rule) throw budget.refuse(`has a pattern that Helm refuses in line ${index + 1} of .helmignore; correct it`);
    return rule;
  });
  const ignores: Rule = (path, isDirectory) =>
    path !== '' && (rules.some((rule) => rule(path, isDirectory)) || ignores(parentOf(path), true));
  return (path) => ignores(path, false);
}
