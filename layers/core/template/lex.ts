import { TemplateError } from './runtime/errors.ts';

type TokenKind = 'text' | 'open' | 'close' | 'string' | 'number' | 'field' | 'variable' | 'word' | 'mark' | 'eof';

export interface Token {
  readonly kind: TokenKind;
  readonly text: string;
  readonly line: number;
  /** White space came before it, which tells `.a .b` from `.a.b`. */
  readonly spaced: boolean;
}

const SPACE = /[ \t\r\n]+/y;
const OPEN = /\{\{(?:-[ \t\r\n])?/y;
const CLOSE = /\}\}|[ \t\r\n]+-\}\}[ \t\r\n]*/y;
const COMMENT = /\/\*.*?\*\//sy;
const PATTERNS: readonly (readonly [TokenKind, RegExp])[] = [
  ['string', /"(?:[^"\\\n]|\\.)*"|`[^`]*`/y],
  ['number', /'(?:[^'\\\n]|\\.)*'|[+-]?\.?\d(?:[eE][+-]|[\w.])*/y],
  ['field', /\.[\p{L}_][\p{L}\p{Nd}_]*/uy],
  ['variable', /\$[\p{L}\p{Nd}_]*/uy],
  ['word', /[\p{L}_][\p{L}\p{Nd}_]*/uy],
  ['mark', /:=|[=,|().]/y],
];

function trimEnd(text: string): string {
  let end = text.length;
  while (end > 0 && ' \t\r\n'.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

/** Splits a template into tokens, with comments dropped and trim marks applied. */
export class Lexer {
  readonly #source: string;
  readonly #tokens: Token[] = [];
  #at = 0;
  #line = 1;

  constructor(source: string) {
    this.#source = source;
  }

  run(): Token[] {
    while (this.#at < this.#source.length) {
      const found = this.#source.indexOf('{{', this.#at);
      const text = this.#source.slice(this.#at, found === -1 ? undefined : found);
      const textLine = this.#line;
      this.#advance(text);
      const line = this.#line;
      const open = this.#take(OPEN);
      const kept = open?.includes('-') ? trimEnd(text) : text;
      if (kept) this.#add('text', kept, textLine);
      if (open && this.#source.startsWith('/*', this.#at)) this.#comment(line);
      else if (open) this.#action(line);
    }
    return this.#tokens;
  }

  #comment(line: number): void {
    if (!this.#take(COMMENT) || !this.#take(CLOSE)) throw new TemplateError(line, 'a comment must end with */}}');
  }

  #action(line: number): void {
    this.#add('open', '{{', line);
    while (!this.#take(CLOSE)) {
      if (this.#at === this.#source.length) throw new TemplateError(line, 'unclosed action; add }}');
      const spaced = this.#take(SPACE) !== undefined;
      if (this.#at < this.#source.length && !this.#source.startsWith('}}', this.#at)) this.#token(spaced);
    }
    this.#add('close', '}}', this.#tokens.at(-1)?.line ?? line);
  }

  #token(spaced: boolean): void {
    const line = this.#line;
    for (const [kind, pattern] of PATTERNS) {
      const text = this.#take(pattern);
      if (text === undefined) continue;
      this.#add(kind, text, line, spaced);
      return;
    }
    const char = this.#source.charAt(this.#at);
    if ('"`\''.includes(char)) throw new TemplateError(line, `unterminated quoted text; add the closing ${char}`);
    const fix = char === '-' ? 'reach a key with a dash by index . "a-b"' : 'an action ends with }}';
    throw new TemplateError(line, `unexpected ${JSON.stringify(char)} in an action; ${fix}`);
  }

  #add(kind: TokenKind, text: string, line: number, spaced: boolean = false): void {
    this.#tokens.push({ kind, text, line, spaced });
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const text = pattern.exec(this.#source)?.[0];
    if (text !== undefined) this.#advance(text);
    return text;
  }

  #advance(text: string): void {
    this.#at += text.length;
    this.#line += text.split('\n').length - 1;
  }
}
