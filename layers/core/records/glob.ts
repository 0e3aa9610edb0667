import { matchesGlob } from '#core/data';

// Tenants write these patterns, so none becomes a regular expression, whose backtracking could hang a shared function.

const ANY_SEGMENTS = '**';

/** The segments of a path or pattern, without empty ones and `.`. */
export function segmentsOf(path: string): string[] {
  return path.split('/').filter((segment) => segment !== '' && segment !== '.');
}

/** `*` matches any text within a segment, and a segment `**` any number of segments. Nothing else is special. */
export function matchesSegments(pattern: readonly string[], path: readonly string[]): boolean {
  const offsets = [...path.keys(), path.length];
  // The offsets in the path at which the pattern so far can end, in ascending order.
  let ends = [0];
  for (const part of pattern) {
    if (part === ANY_SEGMENTS) ends = offsets.slice(ends[0]);
    else ends = ends.filter((at) => at < path.length && matchesGlob(part, path[at] ?? '')).map((at) => at + 1);
    if (ends.length === 0) return false;
  }
  return ends.includes(path.length);
}

/** A warning for patterns that look like a richer syntax than this. */
export function globWarning(field: string, patterns: readonly string[]): string | undefined {
  const rich = patterns.find((pattern) => /^!|[?[{]/.test(pattern.replaceAll('{namespace}', '')));
  if (rich === undefined) return undefined;
  return `${field}: only * and ** are special in ${JSON.stringify(rich.slice(0, 100))}; list each alternative by itself`;
}
