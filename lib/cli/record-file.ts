import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import * as z from 'zod';
import {
  isJsonObject,
  type Json,
  type JsonObject,
  jsonObjectSchema,
  messageOf,
  Problem,
  textAt,
  valueAt,
} from '#core/data';
import { readManifestFile } from '#core/manifest/yaml';
import {
  API_VERSION,
  choice,
  fields,
  KIND_NAMES,
  matchChoice,
  namespaceName,
  PLATFORM,
  parseInput,
  parseSpec,
  type RecordRef,
  recordName,
  specMap,
  text,
  textMap,
  typedDocuments,
  withTypedText,
} from '#core/records';
import { PRUNE_MODES } from '#core/state';

export interface RecordDocument {
  readonly ref: RecordRef;
  readonly spec: JsonObject;
  readonly metadata: JsonObject;
}

export interface SecretDocument {
  readonly namespace: string;
  readonly name: string;
  readonly data: Record<string, string>;
}

export interface RecordFile {
  readonly records: RecordDocument[];
  readonly secrets: SecretDocument[];
}

const MAX_SECRET_BYTES = 65_536;
const ignored = z.unknown().optional();

// What `get -o yaml` and kubectl print besides is accepted and ignored, so that their output can be applied.
export const metadataSchema = fields({
  name: recordName,
  namespace: z.union([z.literal(PLATFORM), namespaceName]).optional(),
  labels: textMap.optional(),
  annotations: z.record(z.string(), z.string()).optional(),
  generation: ignored,
  creationTimestamp: ignored,
  resourceVersion: ignored,
  uid: ignored,
});

const recordSchema = fields({
  apiVersion: text,
  kind: choice(KIND_NAMES),
  metadata: metadataSchema,
  spec: z.union([jsonObjectSchema, z.string()], 'must be a map').optional(),
  status: ignored,
});

const secretValues = z.record(z.string(), z.string('must be text; put it in quotes')).default({});
export const secretSchema = fields({
  apiVersion: z.literal('v1', 'must be v1 for a Secret'),
  kind: ignored,
  type: ignored,
  immutable: ignored,
  metadata: metadataSchema,
  stringData: secretValues,
  data: secretValues,
});

function namespaceOf(written: string | undefined, fallback: string | undefined): string {
  return parseInput(namespaceName, written ?? fallback ?? 'default', 'metadata.namespace');
}

function readSecret(value: Json, fallback: string | undefined): SecretDocument {
  const { metadata, stringData, data: encoded } = parseInput(secretSchema, value, '');
  const decoded = Object.entries(encoded).map(([key, base64]) => {
    if (!z.base64().safeParse(base64.replace(/\s/g, '')).success) {
      throw new Problem('InvalidSpec', `data.${key}: is not base64; encode it, or move it to stringData`);
    }
    return [key, Buffer.from(base64, 'base64').toString()];
  });
  const data: Record<string, string> = { ...Object.fromEntries(decoded), ...stringData };
  if (Buffer.byteLength(JSON.stringify(data)) > MAX_SECRET_BYTES) {
    throw new Problem('InvalidSpec', `stringData: is over the ${MAX_SECRET_BYTES} bytes that Secrets Manager takes`);
  }
  return { namespace: namespaceOf(metadata.namespace, fallback), name: metadata.name, data };
}

/** A stored mode must be exact, so its letter case is corrected here and anything else is refused. */
function withExactPruneMode(spec: JsonObject): JsonObject {
  const mode = valueAt(spec, ['prune', 'mode']) ?? '';
  if (mode === '' || !isJsonObject(spec.prune)) return spec;
  return { ...spec, prune: { ...spec.prune, mode: parseInput(choice(PRUNE_MODES), mode, 'spec.prune.mode') } };
}

function readRecord(value: Json, fallback: string | undefined): RecordDocument {
  // Under a wrong kind, every other complaint would mislead.
  parseInput(choice([...KIND_NAMES, 'Secret']), valueAt(value, ['kind']), 'kind');
  const { apiVersion, kind, metadata, spec: written } = parseInput(recordSchema, value, '');
  if (apiVersion !== API_VERSION && !(kind === 'Namespace' && apiVersion === 'v1')) {
    throw new Problem('InvalidSpec', `apiVersion: must be ${API_VERSION}`);
  }
  const { name, labels, annotations } = metadata;
  const ref = { kind, name, namespace: kind === 'Namespace' ? PLATFORM : namespaceOf(metadata.namespace, fallback) };
  let spec = specMap(written);
  if (kind === 'GitTarget') spec = withExactPruneMode(spec);
  if (kind === 'Namespace')
    spec = { ...spec, labels: { ...(isJsonObject(spec.labels) ? spec.labels : {}), ...labels } };
  parseSpec(ref, spec);
  return { ref, spec, metadata: { ...(labels && { labels }), ...(annotations && { annotations }) } };
}

function isSecret(document: Json): boolean {
  return matchChoice(['Secret'], valueAt(document, ['kind'])) !== undefined;
}

/** What a document parses to, for comparing two readings of it. Throws if it is invalid. */
function parsedForm(document: Json): unknown {
  if (isSecret(document)) return readSecret(document, undefined);
  const { ref, spec, metadata } = readRecord(document, undefined);
  return [ref, parseSpec(ref, spec), metadata];
}

function itemsOf(value: Json): Json[] {
  if (Array.isArray(value)) return value;
  return isJsonObject(value) && value.kind === 'List' && Array.isArray(value.items) ? value.items : [value];
}

/**
 * Reads YAML or JSON documents, and checks each against its schema. Throws one `Problem` that lists every fault with
 * its line. `namespace` is for documents that name none.
 */
export function readRecordFile(source: string, content: Buffer | string, namespace?: string): RecordFile {
  const file: RecordFile = { records: [], secrets: [] };
  const faults: string[] = [];
  const decoded = typeof content === 'string' ? content : legacyHookDecode(content);
  let documents: readonly { value: Json; line: number }[];
  try {
    if (/^\s*```/.test(decoded.slice(0, 100))) throw new Error('it is in a Markdown fence; remove the ``` lines');
    // U+FFFD stands for bytes that did not decode. Given the bytes, the YAML reader refuses them with their line.
    documents = readManifestFile(decoded.includes('\uFFFD') ? content : decoded, 'yaml').documents;
  } catch (error) {
    throw new Problem('InvalidSpec', `${source}: ${messageOf(error)}`);
  }
  const typed = typedDocuments(decoded);
  for (const { value, line } of documents) {
    // `typed` has an entry only for each map or list.
    const isCollection = Array.isArray(value) || isJsonObject(value);
    const typedItems = isCollection ? itemsOf(typed.shift() ?? null) : [];
    for (const [index, written] of itemsOf(value).entries()) {
      const item = withTypedText(written, typedItems[index], parsedForm);
      const kind = textAt(item, ['kind']);
      try {
        if (!isJsonObject(item)) throw new Error('a document must be a map with apiVersion, kind, metadata and spec');
        if (isSecret(item)) file.secrets.push(readSecret(item, namespace));
        else file.records.push(readRecord(item, namespace));
      } catch (error) {
        const label = [kind, textAt(item, ['metadata', 'name'])]
          .filter(Boolean)
          .join(' ')
          .replace(/\p{Cc}/gu, '?')
          .slice(0, 100);
        faults.push(`${source}:${line}: ${label && `${label}: `}${messageOf(error)}`);
      }
    }
  }
  if (faults.length > 0) throw new Problem('InvalidSpec', faults.join('\n'));
  if (file.records.length + file.secrets.length === 0) throw new Problem('InvalidSpec', `${source} holds no records`);
  return file;
}

/** The `List` in which kubectl prints several objects. */
export function listDocument(items: JsonObject[]): JsonObject {
  return { apiVersion: 'v1', kind: 'List', items };
}

/** A record as it is written in a file. */
export function recordDocument({ ref, spec, metadata }: Omit<RecordDocument, 'spec'> & { spec: Json }): JsonObject {
  const { kind, namespace, name } = ref;
  const place: JsonObject = kind === 'Namespace' ? { name } : { namespace, name };
  return { apiVersion: API_VERSION, kind, metadata: { ...place, ...metadata }, spec };
}
