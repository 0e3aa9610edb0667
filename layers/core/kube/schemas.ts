import { LRUCache } from 'lru-cache';
import { isJsonObject, itemsAt, type Json, type JsonObject, keysOf, mapFromKeys, textAt, valueAt } from '#core/data';
import { type ApiResource, groupVersionPath } from './api-path.ts';
import { KubeError, type KubeErrorReason } from './kube-error.ts';
import type { Caller } from './transport.ts';

const ROOT = '/openapi/v3';
const MAX_CACHED_VERSIONS = 200;
/** An old server, a gateway or a strict role withholds the schemas, and a broken extension has none. */
const UNPUBLISHED: KubeErrorReason[] = ['Forbidden', 'NotFound', 'BadResponse', 'Invalid'];

/** A schema with only its structure, defaults and required fields. Most of a published one is prose. */
function outline(schema: Json | undefined): JsonObject | undefined {
  if (!isJsonObject(schema)) return undefined;
  const { properties, required } = schema;
  const parts: Record<string, Json | undefined> = {
    default: schema.default,
    required,
    properties: properties && mapFromKeys(keysOf(properties), (key) => outline(valueAt(properties, [key]))),
    items: outline(schema.items),
    additionalProperties: outline(schema.additionalProperties),
  };
  return mapFromKeys(Object.keys(parts), (key) => parts[key]);
}

function schemasByKind(document: JsonObject, { group, version }: ApiResource): Map<string, JsonObject | undefined> {
  const all = valueAt(document, ['components', 'schemas']);
  const entries = Object.values(isJsonObject(all) ? all : {}).flatMap((schema) =>
    itemsAt(schema, ['x-kubernetes-group-version-kind'])
      .filter((type) => textAt(type, ['group']) === group && textAt(type, ['version']) === version)
      .map((type) => [textAt(type, ['kind']) ?? '', outline(schema)] as const),
  );
  // A string cut from the response would keep all of its text alive; a copy does not.
  return new Map(structuredClone(entries));
}

/** One cluster's published OpenAPI v3 schemas. A group version's are fetched again only when their hash changes. */
export class Schemas {
  readonly #transport: Caller;
  readonly #cache = new LRUCache<string, Map<string, JsonObject | undefined>>({ max: MAX_CACHED_VERSIONS });

  constructor(transport: Caller) {
    this.#transport = transport;
  }

  async of(type: ApiResource, kind: string): Promise<JsonObject | undefined> {
    const path = groupVersionPath(type.group, type.version);
    try {
      const index = await this.#transport.call({ verb: 'get', path: ROOT });
      const url = textAt(index, ['paths', path.slice(1), 'serverRelativeURL']);
      if (url === undefined) return undefined;
      // The address holds the hash. It is not followed, since the server chose it.
      const kinds =
        this.#cache.get(url) ??
        schemasByKind(await this.#transport.call({ verb: 'get', path: ROOT + path, allowTruncated: true }), type);
      this.#cache.set(url, kinds);
      return kinds.get(kind);
    } catch (error) {
      if (error instanceof KubeError && UNPUBLISHED.includes(error.reason)) return undefined;
      throw error;
    }
  }
}
