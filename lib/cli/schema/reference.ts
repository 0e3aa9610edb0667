import { KIND_NAMES, KINDS, type Kind } from '#core/records';
import { INTRODUCTION } from './introduction.ts';
import { type JsonSchema, specSchemaOf } from './json-schema.ts';

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: 'text',
  boolean: 'true or false',
  integer: 'number',
  object: 'map',
};

/** The schema itself, or an empty one in place of a boolean or a list of schemas. */
function single(schema: unknown): JsonSchema {
  return typeof schema === 'object' && schema !== null && !Array.isArray(schema) ? { ...schema } : {};
}

function code(value: unknown): string {
  return `\`${typeof value === 'string' && value !== '' ? value : JSON.stringify(value)}\``;
}

function isSelector({ properties }: JsonSchema): boolean {
  return properties?.matchExpressions !== undefined;
}

/** `{name}` or `{name, namespace?}`, if the schema is a reference. */
function referenceShape({ properties = {} }: JsonSchema): string | undefined {
  const keys = Object.keys(properties).join();
  const isPlain = Object.values(properties).every((field) => single(field).description === undefined);
  return isPlain ? { name: '{name}', 'name,namespace': '{name, namespace?}' }[keys] : undefined;
}

function typeOf(schema: JsonSchema): string {
  const shape = referenceShape(schema);
  if (shape) return code(shape);
  if (isSelector(schema)) return 'selector';
  if (schema.enum || schema.const !== undefined) return (schema.enum ?? [schema.const]).map(code).join(', ');
  if (schema.anyOf) return [...new Set(schema.anyOf.map(typeOf))].join(' or ');
  if (schema.type === 'array') return `list of ${typeOf(single(schema.items)).replace(/^map$/, 'maps')}`;
  const values = single(schema.additionalProperties);
  if (values.type) return `map of ${typeOf(values)}`;
  return schema.type ? (TYPE_NAMES[String(schema.type)] ?? String(schema.type)) : 'any';
}

function rowsOf(schema: JsonSchema, prefix: string, immutable: readonly string[]): string[][] {
  if (schema.type === 'array') return rowsOf(single(schema.items), `${prefix}[]`, []);
  if (prefix && (isSelector(schema) || referenceShape(schema))) return [];
  return Object.entries(schema.properties ?? {}).flatMap(([name, value]) => {
    const field = single(value);
    const path = prefix ? `${prefix}.${name}` : name;
    const hasDefault = field.default !== undefined && JSON.stringify(field.default) !== '[]';
    const defaultText = hasDefault ? code(field.default) : '';
    const fallback = schema.required?.includes(name) ? 'required' : defaultText;
    const meaning = [field.description, immutable.includes(name) && 'Immutable.'].filter(Boolean).join(' ');
    const below = rowsOf(field, path, []);
    // A map that only groups its fields needs no row.
    return below.length > 0 && !meaning && !fallback && !field.required
      ? below
      : [[code(path), typeOf(field), fallback, meaning], ...below];
  });
}

/** One kind's fields, as Markdown. */
export function kindReference(kind: Kind): string {
  const schema = specSchemaOf(kind);
  const rows = [
    ['Field of `spec`', 'Type', 'Default', 'Meaning'],
    Array(4).fill('---'),
    ...rowsOf(schema, '', KINDS[kind].immutable),
  ];
  const table = rows.map((row) => `| ${row.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`).join('\n');
  return `${[`## ${kind}`, schema.description, table].filter(Boolean).join('\n\n')}\n`;
}

/** The text of docs/records.md. */
export function recordsReference(): string {
  const links = KIND_NAMES.map((kind) => `[${kind}](#${kind.toLowerCase()})`).join(',\n');
  return [`${INTRODUCTION}\n## Kinds\n\n${links}.\n`, ...KIND_NAMES.map(kindReference)].join('\n');
}
