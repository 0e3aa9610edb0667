import { digest, type JsonObject, Problem, SECOND, sameJson, valueAt } from '#core/data';
import { apiVersionOf, type Cluster, KubeError } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import { type Loaded, recordKey } from '#core/records';
import { ignoreMissingType, type RecordServices } from '#core/remotes';
import { type Address, ownershipLabels, RECORD_ANNOTATION, wrongLabels } from '../release/identity.ts';
import { DetailedProblem } from '../tenancy/problems.ts';
import { argoCd } from './argo-cd.ts';
import type { CdType, DesiredObject, Driver } from './driver.ts';
import { flux } from './flux.ts';

export const DRIVERS: Readonly<Record<Address['driver'], Driver>> = { ArgoCD: argoCd, Flux: flux };

export const CLUSTER_TIMEOUT_MS = 10 * SECOND;

/** By kind, a hash of the spec last sent and the one that resulted, so that server defaults do not look like drift. */
export type WriteHashes = Record<string, string>;

/**
 * One application's CD objects. Every change to one goes through here, and is conditional on the very version whose
 * ownership labels were checked.
 */
export class CdObjects {
  readonly cluster: Cluster;
  readonly #installationId: string;
  readonly #address: Address;

  constructor(cluster: Cluster, installationId: string, address: Address) {
    this.cluster = cluster;
    this.#installationId = installationId;
    this.#address = address;
  }

  static async open(services: RecordServices, provider: Loaded<'KubeProvider'>, address: Address): Promise<CdObjects> {
    const cluster = await services.remotes.cluster(provider, CLUSTER_TIMEOUT_MS);
    return new CdObjects(cluster, services.settings.installationId, address);
  }

  /** The object, if it exists. Throws a `Problem` if it is someone else's or is being deleted. */
  async readOwned(type: CdType): Promise<JsonObject | undefined> {
    const live = await this.#read(type);
    if (!live) return undefined;
    const wrong = this.#wrongLabels(live);
    if (wrong.length > 0) {
      throw new Problem(
        'NotOwned',
        `${this.#describe(type)} exists without this record's labels (${wrong.join(', ')}), so it is left alone; ` +
          'delete it, or create the record again with a nameOverride',
      );
    }
    if (readMetadata(live).deletedAt === undefined) return live;
    const message = `${this.#describe(type)} is being deleted, and will be created again once it is gone`;
    throw new Problem('Conflict', message);
  }

  /** Creates the object, or replaces the whole spec of `live`, which `readOwned` returned, if that differs. */
  async ensure(
    { type, spec }: DesiredObject,
    live: JsonObject | undefined,
    receipts: WriteHashes,
  ): Promise<JsonObject> {
    const { owner, name, driverNamespace: namespace } = this.#address;
    const hashOf = (object: JsonObject): string => digest([spec, object.spec]);
    const mark = { [RECORD_ANNOTATION]: recordKey(owner) };
    let written: JsonObject;
    if (!live) {
      const labels = ownershipLabels(this.#installationId, owner, name);
      const finalizers = type.cascadeFinalizer ? [type.cascadeFinalizer] : [];
      const metadata = { name, namespace, labels, annotations: mark, finalizers };
      const object = { apiVersion: apiVersionOf(type), kind: type.kind, metadata, spec };
      written = await this.#write(type, this.cluster.create(type, namespace, object));
    } else {
      const { annotations } = readMetadata(live);
      const same = sameJson(spec, live.spec) || receipts[type.kind] === hashOf(live);
      const marked = annotations[RECORD_ANNOTATION] === mark[RECORD_ANNOTATION];
      written = await this.#patch(type, live, [
        ...(same ? [] : [{ op: 'add', path: '/spec', value: spec }]),
        ...(marked ? [] : [{ op: 'add', path: '/metadata/annotations', value: { ...annotations, ...mark } }]),
        ...restoreFinalizer(type, live),
      ]);
    }
    receipts[type.kind] = hashOf(written);
    return written;
  }

  /** Deletes the object and, through the CD tool, what it installed. With `uid`, only that very object. */
  async remove(type: CdType, uid?: string): Promise<'gone' | 'deleting' | 'foreign'> {
    const live = await this.#read(type).catch(ignoreMissingType);
    if (!live) return 'gone';
    const metadata = readMetadata(live);
    if (this.#wrongLabels(live).length > 0 || (uid && uid !== metadata.uid)) return 'foreign';
    if (metadata.deletedAt !== undefined) return 'deleting';
    const suspended = type.suspendable && valueAt(live, ['spec', 'suspend']) === true;
    const repairs = [...restoreFinalizer(type, live), ...(suspended ? [{ op: 'remove', path: '/spec/suspend' }] : [])];
    const { resourceVersion, finalizers } = readMetadata(await this.#patch(type, live, repairs));
    const preconditions = { uid: metadata.uid, resourceVersion };
    await this.#write(type, this.cluster.delete(type, metadata.namespace, metadata.name, { preconditions }));
    return finalizers.length > 0 ? 'deleting' : 'gone';
  }

  /** Whether an object of this type and name exists and is not being deleted, whoever owns it. */
  async isLive(type: CdType): Promise<boolean> {
    const live = await this.#read(type).catch(ignoreMissingType);
    return live !== undefined && readMetadata(live).deletedAt === undefined;
  }

  #read(type: CdType): Promise<JsonObject | undefined> {
    return this.cluster.get(type, this.#address.driverNamespace, this.#address.name);
  }

  #wrongLabels(live: JsonObject): string[] {
    return wrongLabels(readMetadata(live), this.#installationId, this.#address.owner);
  }

  async #patch(type: CdType, live: JsonObject, operations: JsonObject[]): Promise<JsonObject> {
    if (operations.length === 0) return live;
    const { namespace, name, resourceVersion } = readMetadata(live);
    const unchanged = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
    return this.#write(type, this.cluster.patch(type, namespace, name, [unchanged, ...operations]));
  }

  /** Errors from validation and admission may quote Helm values, so their text is kept out of the message. */
  async #write<T>(type: CdType, call: Promise<T>): Promise<T> {
    try {
      return await call;
    } catch (error) {
      if (!(error instanceof KubeError) || !['Invalid', 'Forbidden', 'ServerError'].includes(error.reason)) throw error;
      throw new DetailedProblem(error.reason, `The cluster refused a write to ${this.#describe(type)}`, error.message);
    }
  }

  #describe(type: CdType): string {
    return `${type.kind} ${this.#address.driverNamespace}/${this.#address.name}`;
  }
}

function restoreFinalizer({ cascadeFinalizer }: CdType, live: JsonObject): JsonObject[] {
  const { finalizers } = readMetadata(live);
  if (!cascadeFinalizer || finalizers.includes(cascadeFinalizer)) return [];
  return [{ op: 'add', path: '/metadata/finalizers', value: [...finalizers, cascadeFinalizer] }];
}
