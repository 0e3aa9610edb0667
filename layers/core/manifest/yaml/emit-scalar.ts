import { resolvePlain, type Scalar } from './resolve-scalar.ts';

export type Quote = 'single' | 'double';

const PLAIN = /^(?:[\w/.$(\p{L}]|-[!-~])[ -~\p{L}\p{M}\p{N}]*$/u;
const BREAKS_PLAIN = /: | #|[: ]$|^---|^\.\.\./;
const BREAKS_FLOW = /[,[\]{}?]/;
const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null|-?\.inf|\.nan)$/i;
// Wider than what Kubernetes resolves, so that readers of other YAML versions also see a string.
const NUMBER_LIKE =
  /^-?(?:\d*(?:\.\d*)?(?:e[-+]?\d+)?|0[xob][-+\da-f]*|\d+:[\d:]*(?:\.\d*)?)$|^\d{4}-\d\d?-\d\d?(?:$|[t ])/i;

/** Characters that YAML forbids, that YAML 1.1 takes for line ends, or that an editor would not keep. */
const UNPRINTABLE = /[^\t\n -~\u00a0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\u{10000}-\u{10ffff}]/u;
const ESCAPED = new RegExp(`["\\\\\\t\\n]|${UNPRINTABLE.source}`, 'gu');
const ESCAPES: Record<string, string> = { '"': '\\"', '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r' };

/** Whether every reader takes the unquoted text for the same string. */
export function canBePlain(text: string, inFlow: boolean = false): boolean {
  if (!PLAIN.test(text) || BREAKS_PLAIN.test(text) || KEYWORD.test(text)) return false;
  if (inFlow && BREAKS_FLOW.test(text)) return false;
  return !/^[-.\d]/.test(text) || (!NUMBER_LIKE.test(text.replaceAll('_', '')) && resolvePlain(text) === text);
}

function escapeCharacter(char: string): string {
  const code = char.charCodeAt(0);
  // Half a surrogate pair has no spelling that Go accepts; its JSON reader makes the same replacement.
  if (code >= 0xd800 && code <= 0xdfff) return '\ufffd';
  return ESCAPES[char] ?? `\\u${code.toString(16).padStart(4, '0')}`;
}

/** A quoted string on one line. Double quotes, which are also valid JSON, are used when it needs escapes. */
export function quoted(text: string, quote: Quote = 'double'): string {
  if (quote === 'single' && !/[\t\n]/.test(text) && !UNPRINTABLE.test(text)) return `'${text.replaceAll("'", "''")}'`;
  return `"${text.replace(ESCAPED, escapeCharacter)}"`;
}

function numberText(value: number): string {
  if (!Number.isFinite(value)) return 'null';
  const text = Number.isInteger(value) && !Number.isSafeInteger(value) ? value.toExponential() : String(value);
  // Strict YAML 1.1 needs a point in every float.
  return text.replace(/^(-?\d)e/, '$1.0e');
}

/** A scalar on one line, quoted only if it has to be. */
export function inlineScalar(value: Scalar, quote: Quote, inFlow: boolean = false): string {
  if (typeof value === 'string') return canBePlain(value, inFlow) ? value : quoted(value, quote);
  return typeof value === 'number' ? numberText(value) : String(value);
}

/** A string as the parts of a block scalar. */
export interface BlockText {
  lines: string[];
  chomping: '' | '-' | '+';
  /** The first line does not show the indentation, so the header must state it. */
  needsIndicator: boolean;
}

/** Undefined if a block scalar cannot hold the string safely. */
export function blockText(text: string): BlockText | undefined {
  // kustomize fails on a block whose text starts with a tab.
  if (UNPRINTABLE.test(text) || /^\n*\t/.test(text)) return undefined;
  const lines = text.split('\n');
  // Readers disagree on lines of nothing but white space at either end.
  const ends = [lines.find((line) => line !== ''), lines.findLast((line) => line !== '')];
  if (ends.some((line) => !line?.trim())) return undefined;
  let chomping: BlockText['chomping'] = '-';
  if (text.endsWith('\n')) {
    lines.pop();
    chomping = text.endsWith('\n\n') ? '+' : '';
  }
  return { lines, chomping, needsIndicator: /^\n* /.test(text) };
}
