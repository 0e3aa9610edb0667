import { FUNCTIONS } from './functions/table.ts';
import { Lexer, type Token } from './lex.ts';
import { GoError, TemplateError } from './runtime/errors.ts';
import { TEMPLATE_LIMITS } from './runtime/limits.ts';
import { readNumber, unquote } from './runtime/literals.ts';
import type { Command, Control, Node, Operand, Pipeline, Term, Tree } from './syntax.ts';

function isBlank(nodes: readonly Node[]): boolean {
  return nodes.every((node) => node.type === 'text' && node.text.trim() === '');
}

class Parser {
  readonly #tokens: readonly Token[];
  readonly #definitions = new Map<string, readonly Node[]>();
  #at = 0;
  #depth = 0;
  #variables = ['$'];
  #inRange = false;

  constructor(tokens: readonly Token[]) {
    this.#tokens = tokens;
  }

  run(): Tree {
    try {
      const root = this.#list();
      if (this.#peek().kind !== 'eof')
        throw new GoError(`{{${this.#peek(1).text}}} has no if, range or with before it`);
      return { root, definitions: this.#definitions };
    } catch (error) {
      throw error instanceof GoError ? new TemplateError(this.#peek().line, error.message) : error;
    }
  }

  /** The nodes up to an `else`, an `end` or the end of the text. */
  #list(): Node[] {
    const nodes: Node[] = [];
    while (this.#peek().kind !== 'eof' && !this.#atKeyword('else') && !this.#atKeyword('end')) {
      const { kind, text, line } = this.#next();
      if (kind === 'text') nodes.push({ type: 'text', text, line });
      else if (this.#depth === 0 && this.#accept('define')) this.#define(this.#name(), 'define', line);
      else nodes.push(this.#action(line));
    }
    return nodes;
  }

  #action(line: number): Node {
    const type = this.#peek().text;
    if (type === 'if' || type === 'with' || type === 'range') return this.#control(type, line);
    if (type === 'break' || type === 'continue') {
      if (!this.#inRange) throw new GoError(`{{${type}}} belongs inside a {{range}}`);
      this.#at++;
      this.#expect('}}');
      return { type, line };
    }
    if (this.#accept('template') || this.#accept('block')) {
      const name = this.#name();
      const pipeline = type === 'template' && this.#peek().kind === 'close' ? undefined : this.#pipeline();
      if (type === 'block') this.#define(name, type, line);
      else this.#expect('}}');
      return { type: 'template', name, pipeline, line };
    }
    const pipeline = this.#pipeline();
    this.#expect('}}');
    return { type: 'action', pipeline, line };
  }

  #control(type: Control['type'], line: number): Node {
    const outerVariables = this.#variables.length;
    const inRange = this.#inRange;
    this.#at++;
    const pipeline = this.#pipeline(type === 'range');
    this.#expect('}}');
    this.#inRange ||= type === 'range';
    const body = this.#nested(() => this.#list());
    this.#inRange = inRange;
    const otherwise = this.#nested(() => this.#otherwise(type, line));
    this.#variables.length = outerVariables;
    return { type, pipeline, body, otherwise, line };
  }

  #otherwise(type: Control['type'], line: number): Node[] {
    let nodes: Node[] = [];
    if (this.#atKeyword('else')) {
      this.#at += 2;
      if (type !== 'range' && this.#peek().text === type) return [this.#control(type, this.#peek().line)];
      this.#expect('}}');
      nodes = this.#list();
    }
    this.#end(type, line);
    return nodes;
  }

  #define(name: string, keyword: string, line: number): void {
    this.#expect('}}');
    const outer = { variables: this.#variables, inRange: this.#inRange };
    this.#variables = ['$'];
    this.#inRange = false;
    const body = this.#nested(() => this.#list());
    this.#variables = outer.variables;
    this.#inRange = outer.inRange;
    this.#end(keyword, line);
    if (isBlank(this.#definitions.get(name) ?? [])) this.#definitions.set(name, body);
    else if (!isBlank(body)) throw new TemplateError(line, `the template ${JSON.stringify(name)} is defined twice`);
  }

  #end(keyword: string, line: number): void {
    if (this.#atKeyword('else')) throw new GoError(`unexpected {{else}}; close the {{${keyword}}} with {{end}} first`);
    if (!this.#atKeyword('end')) throw new TemplateError(line, `this {{${keyword}}} has no {{end}}`);
    this.#at += 2;
    this.#expect('}}');
  }

  #name(): string {
    if (this.#peek().kind !== 'string') throw this.#unexpected("a template's name in double quotes");
    return unquote(this.#next().text);
  }

  #pipeline(ranges: boolean = false): Pipeline {
    const count = ranges && this.#peek(1).text === ',' ? 2 : 1;
    const names = [this.#peek(), this.#peek(2)].slice(0, count);
    const operator = this.#peek(2 * count - 1).text;
    const declares = names.every(({ kind }) => kind === 'variable') && (operator === ':=' || operator === '=');
    const variables = declares ? names.map(({ text }) => text) : [];
    this.#at += 2 * variables.length;
    this.#variables.push(...variables);
    const commands = [this.#command()];
    while (this.#accept('|') && !this.#endsPipeline()) commands.push(this.#command());
    const constant = commands.slice(1).find(({ head }) => head.term.type === 'constant');
    if (constant) throw new TemplateError(constant.head.line, 'only a function can follow |');
    return { variables, assigns: operator === '=', commands };
  }

  #command(): Command {
    const head = this.#operand();
    const args: Operand[] = [];
    while (!this.#endsPipeline() && this.#peek().text !== '|') {
      if (!this.#peek().spaced) throw this.#unexpected('a space or }}');
      args.push(this.#operand());
    }
    return { head, args };
  }

  #operand(): Operand {
    const { kind, line } = this.#peek();
    const term: Term = kind === 'field' ? { type: 'dot' } : this.#term();
    const fields = kind === 'field' ? [this.#next().text.slice(1)] : [];
    const chains = kind === 'field' || (term.type !== 'constant' && term.type !== 'dot');
    while (chains && this.#peek().kind === 'field' && !this.#peek().spaced) fields.push(this.#next().text.slice(1));
    return { term, fields, line };
  }

  #term(): Term {
    if (this.#accept('.')) return { type: 'dot' };
    if (this.#accept('(')) {
      const pipeline = this.#nested(() => this.#pipeline());
      this.#expect(')');
      return { type: 'group', pipeline };
    }
    const term = this.#simpleTerm(this.#peek());
    this.#at++;
    return term;
  }

  #simpleTerm({ kind, text }: Token): Term {
    if (kind === 'string') return { type: 'constant', value: unquote(text) };
    if (kind === 'number') return { type: 'constant', value: readNumber(text) };
    if (kind === 'variable') {
      if (!this.#variables.includes(text))
        throw new GoError(`undefined variable ${text}; declare it with ${text} := …`);
      return { type: 'variable', name: text };
    }
    if (kind !== 'word') throw this.#unexpected('a value');
    if (text === 'true' || text === 'false') return { type: 'constant', value: text === 'true' };
    if (text === 'nil') return { type: 'constant', value: null };
    if (FUNCTIONS.has(text)) return { type: 'function', name: text };
    throw new GoError(
      `function "${text}" not defined; see the list in docs/templates.md, or write .${text} for a field`,
    );
  }

  #nested<T>(step: () => T): T {
    if (++this.#depth > TEMPLATE_LIMITS.depth)
      throw new GoError(`nested more than ${TEMPLATE_LIMITS.depth} levels deep`);
    const result = step();
    this.#depth--;
    return result;
  }

  #endsPipeline(): boolean {
    return this.#peek().kind === 'close' || this.#peek().text === ')';
  }

  #atKeyword(keyword: string): boolean {
    return this.#peek().kind === 'open' && this.#peek(1).text === keyword;
  }

  #peek(ahead: number = 0): Token {
    const line = this.#tokens.at(-1)?.line ?? 1;
    return this.#tokens[this.#at + ahead] ?? { kind: 'eof', text: '', line, spaced: false };
  }

  #next(): Token {
    const token = this.#peek();
    this.#at++;
    return token;
  }

  #accept(text: string): boolean {
    const found = this.#peek().text === text;
    if (found) this.#at++;
    return found;
  }

  #expect(text: string): void {
    if (!this.#accept(text)) throw this.#unexpected(text);
  }

  #unexpected(wanted: string): GoError {
    return new GoError(`expected ${wanted} but found ${this.#peek().text}`);
  }
}

/** Throws `TemplateError`. */
export function parse(source: string): Tree {
  if (source.length > TEMPLATE_LIMITS.source) {
    throw new TemplateError(1, `the template is longer than ${TEMPLATE_LIMITS.source} characters; shorten it`);
  }
  return new Parser(new Lexer(source).run()).run();
}
