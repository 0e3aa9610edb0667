import { isJsonObject, type Json, type JsonObject, textAt, typeName, valueAt } from '#core/data';
import { type ApiResource, addressOf, apiVersionOf, describeCall } from './api-path.ts';
import { KubeError, OversizeError } from './kube-error.ts';
import type { Transport } from './transport.ts';

const DEFAULT_PAGE_SIZE = 500;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export interface ListedType extends ApiResource {
  readonly kind: string;
}

export interface ListOptions {
  /** Default: all namespaces. */
  readonly namespace?: string;
  readonly metadataOnly?: boolean;
  readonly labelSelector?: string;
  /** Default: 500. A page may hold fewer, even none, and still not be the last. */
  readonly limit?: number;
  readonly continue?: string;
}

export interface ListPage {
  readonly items: JsonObject[];
  /** Absent on the last page. */
  readonly continue?: string;
}

export function isNamedObject(value: Json): value is JsonObject & { metadata: JsonObject } {
  return Boolean(textAt(value, ['metadata', 'name']));
}

/** kubectl's annotation holds a copy of the whole Secret, values included. */
function withoutLastAppliedSecret(type: ListedType, metadata: JsonObject): JsonObject {
  const { annotations } = metadata;
  if (typeName(type) === 'secrets' && isJsonObject(annotations)) {
    delete annotations['kubectl.kubernetes.io/last-applied-configuration'];
  }
  return metadata;
}

async function fetchPage(transport: Transport, type: ListedType, options: ListOptions): Promise<ListPage> {
  const { namespace = '', metadataOnly, labelSelector, limit } = options;
  const address = addressOf('list', type, namespace);
  // With no resourceVersion, the read is consistent. In metadata, only managedFields can be deep enough to be cut.
  const list = await transport.call({
    ...address,
    query: { limit, labelSelector, continue: options.continue },
    ...(metadataOnly && { accept: METADATA_ONLY, allowTruncated: true }),
  });
  const listed = list.items === null && textAt(list, ['kind'])?.endsWith('List') ? [] : list.items;
  const next = valueAt(list, ['metadata', 'continue']) ?? '';
  if (!Array.isArray(listed) || !listed.every(isNamedObject) || typeof next !== 'string') {
    throw new KubeError('BadResponse', `cannot ${describeCall(address)}: the response is not a list of objects`);
  }
  if (next && next === options.continue) {
    throw new KubeError('BadResponse', `cannot ${describeCall(address)}: the server repeats its continue token`);
  }
  const header = { apiVersion: apiVersionOf(type), kind: type.kind };
  // `header` is spread twice, so that its keys come first and its values win.
  const items = listed.map((item) =>
    metadataOnly
      ? { ...header, metadata: withoutLastAppliedSecret(type, item.metadata) }
      : { ...header, ...item, ...header },
  );
  return next ? { items, continue: next } : { items };
}

/** One page, and the limit that made it small enough to receive. */
export async function readPage(
  transport: Transport,
  type: ListedType,
  options: ListOptions,
): Promise<{ page: ListPage; limit: number }> {
  for (let limit = options.limit || DEFAULT_PAGE_SIZE; ; limit = Math.ceil(limit / 5)) {
    try {
      return { page: await fetchPage(transport, type, { ...options, limit }), limit };
    } catch (error) {
      if (!(error instanceof OversizeError) || limit <= 1) throw error;
    }
  }
}
