import type { V1DeleteOptions, V1Preconditions } from '@kubernetes/client-node';
import { type JsonObject, textAt } from '#core/data';
import { type ApiResource, addressOf, describeCall } from './api-path.ts';
import { type Discovery, discover } from './discovery.ts';
import { KubeError } from './kube-error.ts';
import { isNamedObject, type ListedType, type ListOptions, type ListPage, readPage } from './list-page.ts';
import type { Call, Transport } from './transport.ts';

export interface WriteOptions {
  /** Default: `backflow`. */
  readonly fieldManager?: string;
}

export interface ApplyOptions extends WriteOptions {
  /** Takes fields over from other managers, instead of failing with `Conflict`. */
  readonly force?: boolean;
}

export interface DeleteOptions {
  /** A mismatch is a `Conflict`. */
  readonly preconditions?: V1Preconditions;
}

/** One cluster's API. Every method throws `KubeError`. An empty namespace means cluster scope. */
export class Cluster {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Proves that the credential is accepted: `/version` is open to anyone, but `/api` only to known users. */
  async check(): Promise<{ version: string }> {
    const get = (path: string): Promise<JsonObject> => this.#transport.call({ verb: 'get', path });
    const [api, about] = await Promise.all([get('/api'), get('/version')]);
    const version = textAt(about, ['gitVersion']);
    if (version && Array.isArray(api.versions)) return { version };
    throw new KubeError('BadResponse', 'the server does not answer like a Kubernetes API; check its address');
  }

  discover(): Promise<Discovery> {
    return discover(this.#transport);
  }

  /** A consistent read. Undefined only if the API server says that this very object does not exist. */
  async get(type: ApiResource, namespace: string, name: string): Promise<JsonObject | undefined> {
    return unlessMissing(name, this.#callForObject(addressOf('get', type, namespace, name)));
  }

  /** One page of a consistent list. Its items have the type's `apiVersion` and `kind`, with `metadataOnly` too. */
  async listPage(type: ListedType, options: ListOptions = {}): Promise<ListPage> {
    return (await readPage(this.#transport, type, options)).page;
  }

  /** Every page, each fetched when it is asked for. The list is complete only if the iteration ends without an error. */
  async *list(type: ListedType, options: ListOptions = {}): AsyncGenerator<ListPage, void, undefined> {
    let next = options;
    do {
      const { page, limit } = await readPage(this.#transport, type, next);
      next = { ...options, limit, continue: page.continue };
      yield page;
    } while (next.continue);
  }

  async create(type: ApiResource, namespace: string, object: JsonObject): Promise<JsonObject> {
    return this.#callForObject({ ...addressOf('create', type, namespace), method: 'POST', body: object });
  }

  /** Server-side apply. */
  async apply(
    type: ApiResource,
    namespace: string,
    name: string,
    object: JsonObject,
    options: ApplyOptions = {},
  ): Promise<JsonObject> {
    return this.#callForObject({
      ...addressOf('patch', type, namespace, name),
      method: 'PATCH',
      query: { fieldManager: options.fieldManager ?? 'backflow', force: options.force },
      contentType: 'application/apply-patch+yaml',
      body: object,
    });
  }

  /** A map is a merge patch, and a list of operations a JSON patch, whose failed `test` is `Invalid`. */
  async patch(
    type: ApiResource,
    namespace: string,
    name: string,
    patch: JsonObject | JsonObject[],
    options: WriteOptions = {},
  ): Promise<JsonObject> {
    return this.#callForObject({
      ...addressOf('patch', type, namespace, name),
      method: 'PATCH',
      query: { fieldManager: options.fieldManager },
      contentType: Array.isArray(patch) ? 'application/json-patch+json' : 'application/merge-patch+json',
      body: patch,
    });
  }

  /** False if the object was already gone. After true, a finalizer may still hold it. */
  async delete(type: ApiResource, namespace: string, name: string, options: DeleteOptions = {}): Promise<boolean> {
    const body: V1DeleteOptions = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: options.preconditions };
    const call: Call = { ...addressOf('delete', type, namespace, name), method: 'DELETE', body, allowTruncated: true };
    return (await unlessMissing(name, this.#transport.call(call))) !== undefined;
  }

  async #callForObject(call: Call): Promise<JsonObject> {
    const object = await this.#transport.call(call);
    if (isNamedObject(object) && (call.name === undefined || object.metadata.name === call.name)) return object;
    throw new KubeError('BadResponse', `cannot ${describeCall(call)}: the response is not that object`);
  }
}

async function unlessMissing(name: string, response: Promise<JsonObject>): Promise<JsonObject | undefined> {
  try {
    return await response;
  } catch (error) {
    if (error instanceof KubeError && error.missingName === name) return undefined;
    throw error;
  }
}
