import { matchesGlob } from '#core/data';

// Tenants write these patterns, so none becomes a regular expression, whose backtracking could hang a shared function.

const ANY_SEGMENTS = '**';

/** The segments of a path or pattern, without empty ones and `.`. */
export function segmentsOf(path: string): string[] {
  return path.split('/').filter((segment) => segment !== '' && segment !== '.');
}

/** `*` matches any text within a segment, and a segment `**` any number of segments. Nothing else is special. */
export function matchesSegments(pattern: readonly string[], path: readonly string[]): boolean {
  let at = 0;
  let segment = 0;
  // Where matching resumes if the latest `**` takes one more segment. Earlier ones never need to, so this is quadratic.
  let retry: { at: number; segment: number } | undefined;
  while (segment < path.length) {
    const part = pattern[at];
    if (part === ANY_SEGMENTS) {
      at++;
      retry = { at, segment };
    } else if (part !== undefined && matchesGlob(part, path[segment] ?? '')) {
      at++;
      segment++;
    } else if (retry) {
      retry.segment++;
      at = retry.at;
      segment = retry.segment;
    } else return false;
  }
  return pattern.slice(at).every((part) => part === ANY_SEGMENTS);
}

/** A warning for patterns that look like a richer syntax than this. */
export function globWarning(field: string, patterns: readonly string[]): string | undefined {
  const rich = patterns.find((pattern) => /^!|[?[{]/.test(pattern.replaceAll('{namespace}', '')));
  if (rich === undefined) return undefined;
  return `${field}: only * and ** are special in ${JSON.stringify(rich.slice(0, 100))}; list each alternative by itself`;
}
