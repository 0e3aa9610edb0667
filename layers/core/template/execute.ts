import { FUNCTIONS } from './functions/table.ts';
import { GoError, TemplateError } from './runtime/errors.ts';
import { formatValue } from './runtime/format.ts';
import type { Budget } from './runtime/limits.ts';
import { Dict, isList, isNil, isTrue, Struct, typeOf, type Value } from './runtime/values.ts';
import type { Command, Control, Node, Operand, Pipeline, Term, Tree } from './syntax.ts';

type Jump = 'break' | 'continue' | undefined;

interface Variable {
  readonly name: string;
  value: Value;
}

function fieldOf(receiver: Value, name: string): Value {
  if (receiver === undefined) return undefined;
  if (receiver instanceof Dict) return receiver.get(name);
  const value = receiver instanceof Struct ? receiver.member(name) : undefined;
  if (value !== undefined) return value;
  const known = receiver instanceof Struct ? `; it has ${receiver.names().join(', ')}` : '';
  throw new GoError(`can't evaluate field ${name} in type ${typeOf(receiver)}${known}`);
}

function* itemsOf(value: Value, budget: Budget): Generator<readonly [Value, Value]> {
  if (value instanceof Dict) yield* value.entries(budget);
  else if (isList(value)) for (const [index, item] of value.entries()) yield [BigInt(index), item];
  else if (typeof value === 'bigint') for (let index = 0n; index < value; index++) yield [index, index];
  else if (!isNil(value)) throw new GoError(`range can't iterate over a ${typeOf(value)}; give it a list or a map`);
}

/** One render of a template. `run` throws `TemplateError`. */
export class Execution {
  readonly #tree: Tree;
  readonly #budget: Budget;
  #variables: Variable[] = [];
  #output = '';
  #line = 1;

  constructor(tree: Tree, budget: Budget) {
    this.#tree = tree;
    this.#budget = budget;
  }

  run(data: Value): string {
    try {
      this.#enter(this.#tree.root, data);
      return this.#output;
    } catch (error) {
      throw error instanceof GoError ? new TemplateError(this.#line, error.message) : error;
    }
  }

  /** Runs a template, which sees none of its caller's variables. */
  #enter(nodes: readonly Node[], data: Value): void {
    const outer = this.#variables;
    const dot = data ?? undefined;
    this.#variables = [{ name: '$', value: dot }];
    this.#list(nodes, dot);
    this.#variables = outer;
  }

  #list(nodes: readonly Node[], dot: Value): Jump {
    return this.#budget.nested(() => {
      for (const node of nodes) {
        this.#line = node.line;
        this.#budget.spend();
        const jump = this.#node(node, dot);
        if (jump) return jump;
      }
      return undefined;
    });
  }

  #node(node: Node, dot: Value): Jump {
    switch (node.type) {
      case 'break':
      case 'continue':
        return node.type;
      case 'text':
        this.#write(node.text);
        return undefined;
      case 'action': {
        const value = this.#pipeline(node.pipeline, dot);
        if (node.pipeline.variables.length === 0)
          this.#write(isNil(value) ? '<no value>' : formatValue(value, this.#budget));
        return undefined;
      }
      case 'template': {
        this.#budget.spendOnScan(node.name.length);
        const nodes = this.#tree.definitions.get(node.name);
        if (!nodes) throw new GoError(`template ${JSON.stringify(node.name)} not defined; add a {{define}} for it`);
        this.#enter(nodes, node.pipeline && this.#pipeline(node.pipeline, dot));
        return undefined;
      }
      default:
        return this.#control(node, dot);
    }
  }

  #control(node: Control, dot: Value): Jump {
    const outerVariables = this.#variables.length;
    const value = this.#pipeline(node.pipeline, dot);
    let jump: Jump;
    if (node.type === 'range') {
      if (!this.#range(node, value)) jump = this.#list(node.otherwise, dot);
    } else if (isTrue(value)) {
      jump = this.#list(node.body, node.type === 'with' ? value : dot);
    } else {
      jump = this.#list(node.otherwise, dot);
    }
    this.#variables.length = outerVariables;
    return jump;
  }

  /** `false` if there was nothing to range over. */
  #range({ pipeline: { variables }, body }: Control, value: Value): boolean {
    if (typeof value === 'bigint' && variables.length > 1) throw new GoError('a range over a number has one variable');
    const outerVariables = this.#variables.length;
    const [item, key] = variables.map((name) => this.#variable(name)).reverse();
    let ran = false;
    for (const entry of itemsOf(value, this.#budget)) {
      ran = true;
      this.#budget.spend();
      if (key) key.value = entry[0];
      if (item) item.value = entry[1];
      const jump = this.#list(body, entry[1]);
      this.#variables.length = outerVariables;
      if (jump === 'break') break;
    }
    return ran;
  }

  #pipeline({ commands, variables, assigns }: Pipeline, dot: Value): Value {
    let piped: Value[] = [];
    // Go unwraps an interface after each command, which makes a nil the same as a missing key.
    for (const command of commands) piped = [this.#command(command, piped, dot) ?? undefined];
    const [value] = piped;
    for (const name of variables) {
      if (assigns) this.#variable(name).value = value;
      else this.#variables.push({ name, value });
    }
    return value;
  }

  #command({ head, args }: Command, piped: readonly Value[], dot: Value): Value {
    const { term, fields } = head;
    this.#line = head.line;
    if (term.type === 'function' && fields.length === 0) return this.#call(term.name, args, piped, dot);
    if (args.length + piped.length > 0) throw new GoError('only a function takes arguments; put its name first');
    if (term.type === 'constant' && term.value === null) throw new GoError('nil is not a command');
    return this.#operand(head, dot);
  }

  #operand({ term, fields, line }: Operand, dot: Value): Value {
    this.#line = line;
    this.#budget.spend();
    for (const name of fields) this.#budget.spendOnScan(name.length + 4);
    return fields.reduce(fieldOf, this.#term(term, dot));
  }

  #term(term: Term, dot: Value): Value {
    if (term.type === 'dot') return dot;
    if (term.type === 'constant') return term.value;
    if (term.type === 'group') return this.#budget.nested(() => this.#pipeline(term.pipeline, dot));
    return term.type === 'variable' ? this.#variable(term.name).value : this.#call(term.name, [], [], dot);
  }

  #call(name: string, args: readonly Operand[], piped: readonly Value[], dot: Value): Value {
    const line = this.#line;
    const values: Value[] = [];
    for (const arg of args) {
      const value = this.#operand(arg, dot);
      if ((name === 'and' && !isTrue(value)) || (name === 'or' && isTrue(value))) return value;
      values.push(value);
    }
    this.#line = line;
    try {
      return FUNCTIONS.get(name)?.([...values, ...piped], this.#budget);
    } catch (error) {
      throw error instanceof GoError ? new GoError(`error calling ${name}: ${error.message}`) : error;
    }
  }

  #variable(name: string): Variable {
    this.#budget.spendOnScan(this.#variables.length + name.length);
    const variable = this.#variables.findLast((candidate) => candidate.name === name);
    if (!variable) throw new GoError(`undefined variable ${name}; declare it with ${name} := …`);
    return variable;
  }

  #write(text: string): void {
    this.#budget.checkLength(this.#output.length + text.length);
    this.#budget.spendOnScan(text.length);
    this.#output += text;
  }
}
