import type * as z from 'zod';
import {
  digest,
  isJsonObject,
  type Json,
  type JsonObject,
  listSome,
  messageOf,
  Problem,
  stringifyJson,
  tryReading,
} from '#core/data';
import { readManifestFile } from '#core/manifest/yaml';
import { namespaceName, recordName } from './kinds/fields.ts';
import { KINDS, type Kind, type SpecOf } from './kinds.ts';
import { PLATFORM, type RecordRef } from './record-ref.ts';
import { typedDocuments, withTypedText } from './typed-text.ts';

// An accepted spec is copied into the state table, and shares its own item with the status.
const MAX_SPEC_BYTES = 128 * 1024;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  object: 'a map',
  record: 'a map',
  array: 'a list',
  string: 'text',
  boolean: 'true or false',
  number: 'a number',
};

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'too_big') return `is over the limit of ${issue.maximum}`;
  if (issue.code === 'too_small') return `must be above ${issue.minimum}`;
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === undefined) return 'is required';
  const quote = issue.expected === 'string' && typeof issue.input === 'number' ? '; put it in quotes' : '';
  return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}${quote}`;
}

/** Shared functions read every tenant's spec, so even a check that throws must stop only its own record. */
function check<T>(schema: z.ZodType<T, unknown>, input: unknown, root: string): z.ZodSafeParseResult<T> {
  try {
    return schema.safeParse(input, { error: explain });
  } catch (error) {
    throw new Problem('InvalidSpec', `${root}: cannot be checked (${messageOf(error)}); undo the last edit`);
  }
}

/** Parses what a person wrote. Throws a `Problem` that names each wrong field, starting from `root`. */
export function parseInput<T>(schema: z.ZodType<T, unknown>, input: unknown, root: string): T {
  const result = check(schema, input, root);
  if (result.success) return result.data;
  // An unknown field is often the cause of a missing one, so it comes first.
  const issues = result.error.issues.toSorted(
    (a, b) => Number(b.code === 'unrecognized_keys') - Number(a.code === 'unrecognized_keys'),
  );
  const lines = issues.map(({ path, message }) => {
    const field = path.reduce<string>(
      (at, step) => (typeof step === 'number' ? `${at}[${step}]` : `${at}.${String(step)}`),
      root,
    );
    return field ? `${field.replace(/^\./, '')}: ${message}` : message;
  });
  throw new Problem('InvalidSpec', listSome(lines, 5, '; ').slice(0, 4000));
}

function checkSize(spec: Json): void {
  if (Buffer.byteLength(stringifyJson(spec)) <= MAX_SPEC_BYTES) return;
  throw new Problem('InvalidSpec', `spec: is over the limit of ${MAX_SPEC_BYTES} bytes; split the record`);
}

/** The map that a stored `spec` stands for: itself, or the YAML or JSON in its text. Throws a `Problem`. */
export function specMap(stored: Json | undefined): JsonObject {
  checkSize(stored ?? null);
  let value = stored ?? {};
  if (typeof value === 'string') {
    try {
      const { documents } = readManifestFile(value, 'yaml');
      if (documents.length > 1) throw new Error('it holds more than one document');
      value = documents[0]?.value ?? {};
    } catch (error) {
      throw new Problem('InvalidSpec', `spec: is text, but not one YAML or JSON map: ${messageOf(error)}`);
    }
    // Aliases can make a short text stand for much more.
    checkSize(value);
  }
  if (!isJsonObject(value)) throw new Problem('InvalidSpec', 'spec: must be a map, or the YAML or JSON text of one');
  // People paste a whole record, or a spec with its heading.
  return isJsonObject(value.spec) ? value.spec : value;
}

/** Equal for two stored specs that say the same, however they are stored. */
export function specHash(stored: Json | undefined): string {
  return digest(tryReading(() => specMap(stored)) ?? stored);
}

/** Throws a `Problem` that names the field. */
export function parseSpec<K extends Kind>(ref: RecordRef<K>, input: JsonObject): SpecOf<K> {
  if (ref.kind !== 'Namespace') parseInput(namespaceName, ref.namespace, 'metadata.namespace');
  else if (ref.namespace !== PLATFORM) {
    throw new Problem('InvalidSpec', `A Namespace record counts only in the partition ${PLATFORM}; move it there`);
  }
  parseInput(ref.kind === 'Namespace' ? namespaceName : recordName, ref.name, 'metadata.name');
  return parseInput(KINDS[ref.kind].spec, input, 'spec');
}

// Each respelled value has the spec parsed three more times, in functions that all tenants share.
const RESPELLING_BYTES = 256 * 1024;

/** Like `specMap`, but in stored text a field that takes text keeps `no`, `010` or `1.0` as it was typed. */
export function writtenSpec(ref: RecordRef, stored: Json | undefined): JsonObject {
  const map = specMap(stored);
  if (typeof stored !== 'string') return map;
  const [document] = typedDocuments(stored);
  const typed = isJsonObject(document) && isJsonObject(document.spec) ? document.spec : document;
  const most = Math.floor(RESPELLING_BYTES / stringifyJson(map).length);
  return specMap(withTypedText(map, typed, (variant) => parseSpec(ref, specMap(variant)), most));
}
