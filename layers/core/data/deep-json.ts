import { endOfString, type Json, MAX_JSON_DEPTH, parseJson } from './json.ts';

/** How deep a cluster's object may nest. The rest of `MAX_JSON_DEPTH` is room for the records that wrap it. */
export const MAX_OBJECT_DEPTH = MAX_JSON_DEPTH - 20;

/**
 * Visits each bracket and comma outside strings, in text that need not be complete. `depth` is that of the map or list
 * to which the mark belongs, 1 for the outermost.
 */
export function scanPunctuation(text: string, visit: (mark: string, at: number, depth: number) => void): void {
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (char === '"') at = endOfString(text, at);
    else if (char === ',') visit(char, at, depth);
    else if (char === '{' || char === '[') visit(char, at, ++depth);
    else if (char === '}' || char === ']') visit(char, at, depth--);
  }
}

/**
 * Like `parseJson`, but a map or list below `maxDepth` becomes an empty list instead of failing the whole text. If
 * `cut`, `nestsDeeperThan` tells which parts were affected.
 */
export function parseJsonCutting(text: string, maxDepth: number): { value: Json; cut: boolean } {
  try {
    return { value: parseJson(text, maxDepth), cut: false };
  } catch (error) {
    let kept = '';
    let from = 0;
    scanPunctuation(text, (mark, at, depth) => {
      if (depth !== maxDepth + 1 || mark === ',') return;
      if (mark === '{' || mark === '[') {
        kept += `${text.slice(from, at)}[]`;
        // Nothing more is kept unless this map or list is closed.
        from = text.length;
      } else from = at + 1;
    });
    if (kept === '') throw error;
    return { value: parseJson(kept + text.slice(from), maxDepth + 1), cut: true };
  }
}

export function nestsDeeperThan(value: Json, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => nestsDeeperThan(item, depth - 1));
}
