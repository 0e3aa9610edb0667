/** A value; `true` for a name alone; `false` for `-name` and `!name`. */
export type AttributeState = string | boolean;
export type Assignment = readonly [name: string, state: AttributeState];

/** A line of a `.gitattributes` file. */
export interface AttributeLine {
  readonly line: number;
  /** A pattern, or `[attr]` and a macro's name. Git matches bytes, so this has one Latin-1 character for each. */
  readonly subject: string;
  readonly assignments: readonly Assignment[];
}

/** Git skips a line of this length or more. */
const MAX_LINE_BYTES = 2048;
const QUOTED = /^"((?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*)"/;
const ESCAPES: Readonly<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const ASSIGNMENT = /^([-!]?)([\w.][\w.-]*)(?:=(.*))?$/s;

/** One Latin-1 character for each byte of the text. */
export function asBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

function unquote(text: string): string {
  return text.replace(/\\(\d{3}|.)/g, (_, code: string) =>
    code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
  );
}

function parseLine(text: string, line: number): AttributeLine | undefined {
  const content = text.replace(/^[ \t\r]+/, '');
  if (text.length >= MAX_LINE_BYTES || content.startsWith('#')) return undefined;
  const [written = '', quoted] = QUOTED.exec(content) ?? /^[^ \t\r]*/.exec(content) ?? [];
  const assignments: Assignment[] = [];
  for (const word of content.slice(written.length).match(/[^ \t\r]+/g) ?? []) {
    const [, sign, name, value] = ASSIGNMENT.exec(word) ?? [];
    // One bad name makes Git drop the whole line.
    if (!name) return undefined;
    assignments.push([name, sign ? false : (value ?? true)]);
  }
  return { line, subject: quoted === undefined ? written : unquote(quoted), assignments };
}

/** The lines that Git accepts. */
export function attributeLines(text: string): AttributeLine[] {
  const lines = asBytes(text.replace(/^\ufeff/, '')).split(/\r?\n/);
  return lines.flatMap((line, index) => parseLine(line, index + 1) ?? []);
}
