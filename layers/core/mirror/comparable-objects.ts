import { documentVersion, type JsonObject, typeName } from '#core/data';
import type { ApiType, Cluster } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import { isBuiltInGroup } from '#core/manifest/object';

/** A live object, and what cleaning it needs. */
export interface Comparable {
  readonly body: JsonObject;
  readonly schema: JsonObject | undefined;
}

/** Makes listed objects ready to be compared with their documents. It asks for each schema once. */
export class ComparableObjects {
  readonly #cluster: Cluster;
  readonly #schemas = new Map<string, JsonObject | undefined>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** At its document's version, if the cluster serves that. `undefined` if the object has gone since the list. */
  async of(listedType: ApiType, listed: JsonObject, document: JsonObject = listed): Promise<Comparable | undefined> {
    const version = documentVersion(document);
    const isOther = version !== listedType.version && listedType.versions.includes(version);
    const type = isOther ? { ...listedType, version } : listedType;
    const { namespace, name } = readMetadata(listed);
    const body = isOther ? await this.#cluster.get(type, namespace, name) : listed;
    const key = `${typeName(type)} ${type.version}`;
    if (!isBuiltInGroup(type.group) && !this.#schemas.has(key))
      this.#schemas.set(key, await this.#cluster.schema(type));
    return body && { body, schema: this.#schemas.get(key) };
  }
}
