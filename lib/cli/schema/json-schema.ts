import * as z from 'zod';
import { isJsonObject, sameJson } from '#core/data';
import { API_VERSION, KIND_NAMES, KINDS, type Kind } from '#core/records';
import { PRUNE_MODES } from '#core/state';
import { metadataSchema, secretSchema } from '../record-file.ts';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** A field with `prefault(undefined)` accepts anything and parses it itself. Zod cannot convert it, so it is a string. */
function describeLenientFields(value: unknown, seen: Set<unknown>): void {
  if (typeof value !== 'object' || value === null || seen.has(value)) return;
  seen.add(value);
  if (value instanceof z.ZodPrefault && value.def.defaultValue === undefined) {
    value._zod.processJSONSchema = (_context, json) => Object.assign(json, { type: 'string' });
    // `describe` makes a copy, and the original is converted too.
    describeLenientFields(value._zod.parent, seen);
  }
  for (const part of Object.values(value instanceof z.ZodType ? value.def : value)) describeLenientFields(part, seen);
}

/** Describes each value's usual form. The zod schemas also accept others, such as a number written as text. */
function convert(schema: z.ZodType): JsonSchema {
  describeLenientFields(schema, new Set());
  const { $schema: _dialect, ...converted } = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema, path }) {
      // Zod drops the default of anything that is preprocessed, as it might not be valid input.
      if (zodSchema instanceof z.ZodDefault) {
        const { defaultValue } = zodSchema.def;
        if (sameJson(zodSchema.safeParse(defaultValue).data, defaultValue)) jsonSchema.default = defaultValue;
      }
      // It also takes some preprocessed fields for optional.
      if (zodSchema instanceof z.ZodObject) {
        const required = Object.keys(zodSchema.shape).filter(
          (key) => !zodSchema.shape[key].safeParse(undefined).success,
        );
        if (required.length > 0) jsonSchema.required = required;
      }
      if (isJsonObject(jsonSchema.default) && Object.keys(jsonSchema.default).length === 0) delete jsonSchema.default;
      if (path.join('.') === 'properties.prune.properties.mode') jsonSchema.enum = [...PRUNE_MODES];
      // A selector may be text in kubectl's syntax.
      if (jsonSchema.properties?.matchExpressions) Object.assign(jsonSchema, { type: ['object', 'string'] });
    },
  });
  return converted;
}

export function specSchemaOf(kind: Kind): JsonSchema {
  return convert(KINDS[kind].spec);
}

function recordSchemaOf(kind: Kind): JsonSchema {
  const spec = specSchemaOf(kind);
  return {
    title: kind,
    type: 'object',
    properties: {
      apiVersion: { enum: kind === 'Namespace' ? [API_VERSION, 'v1'] : [API_VERSION] },
      kind: { const: kind },
      metadata: { $ref: '#/definitions/Metadata' },
      spec,
      status: { description: 'Written by Backflow, and ignored by `apply`.' },
    },
    required: ['apiVersion', 'kind', 'metadata', ...(spec.required ? ['spec'] : [])],
    additionalProperties: false,
  };
}

/** A JSON Schema for one document of a record file. */
export function recordFileSchema(): JsonSchema {
  const secret = convert(secretSchema);
  const properties = { ...secret.properties, kind: { const: 'Secret' }, metadata: { $ref: '#/definitions/Metadata' } };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'A Backflow record or secret',
    anyOf: [...KIND_NAMES, 'Secret'].map((kind) => ({ $ref: `#/definitions/${kind}` })),
    definitions: {
      ...Object.fromEntries(KIND_NAMES.map((kind) => [kind, recordSchemaOf(kind)])),
      Secret: { title: 'Secret', ...secret, properties, required: ['apiVersion', 'kind', 'metadata'] },
      Metadata: convert(metadataSchema),
    },
  };
}
