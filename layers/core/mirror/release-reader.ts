import { attempt, type JsonObject, type ObjectRef, objectKey, typeName } from '#core/data';
import type { FileTree } from '#core/git';
import { type ApiType, type Cluster, KubeError } from '#core/kube';
import type { Folder } from '#core/manifest/folder';
import { ReleaseOutput, type ReleaseRef, releaseOf } from '#core/manifest/helm';
import { localRenderer } from '#core/manifest/render';
import type { NetworkPolicy } from '#core/net';
import type { DocumentId } from '#core/paths';
import { releaseContext } from './release-context.ts';
import { type OwnerSources, ReleaseOwners } from './release-owners.ts';
import type { TargetView } from './target-view.ts';

/** What a command may reach when it follows an object to its release. */
export interface ReleaseAccess extends Pick<OwnerSources, 'destination'> {
  readonly network: NetworkPolicy;
  /** Called only when it is needed. */
  connect(): Promise<Cluster>;
  mayReadNamespace(namespace: string): boolean;
  mayReadPath(path: string): boolean;
}

/** The releases of a target's folder, as a command reads them. Each object of the cluster is asked for once. */
export class ReleaseReader {
  readonly owners: ReleaseOwners;
  readonly #view: TargetView;
  readonly #access: ReleaseAccess;
  readonly #folder: Folder;
  readonly #objects = new Map<string, Promise<JsonObject | undefined>>();
  #connection?: Promise<{ cluster: Cluster; types: ApiType[] }>;

  /** With `isLenient`, a cluster that cannot be reached counts as one that has nothing. */
  constructor(view: TargetView, access: ReleaseAccess, folder: Folder, isLenient: boolean = false) {
    this.#view = view;
    this.#access = access;
    this.#folder = folder;
    const get = async (object: ObjectRef): Promise<JsonObject | undefined> =>
      isLenient ? (await attempt(() => this.get(object))).value : this.get(object);
    this.owners = new ReleaseOwners({ view, destination: access.destination, openFolder: async () => folder, get });
  }

  get(object: ObjectRef): Promise<JsonObject | undefined> {
    const known = this.#objects.get(objectKey(object)) ?? this.#read(object);
    this.#objects.set(objectKey(object), known);
    return known;
  }

  /** The release of the folder that renders a live object, if one does. */
  async ownerOf(id: DocumentId, live: JsonObject): Promise<ReleaseRef | undefined> {
    const ref = releaseOf(live);
    return ref && (await this.owners.renders(ref, id)) ? ref : undefined;
  }

  /** `tree` is the commit that the folder was opened at. */
  async render(ref: ReleaseRef, tree: FileTree): Promise<ReleaseOutput> {
    const { network, mayReadPath, mayReadNamespace } = this.#access;
    const { cluster, types } = await this.#connect();
    const context = releaseContext(this.owners.sourcesIn(this.#folder), {
      view: this.#view,
      renderer: localRenderer(),
      network,
      repository: { tree, mayRead: mayReadPath },
      cluster: { connect: async () => cluster, mayRead: mayReadNamespace },
      types,
      kubeVersion: async () => (await cluster.check()).version,
    });
    return ReleaseOutput.render(context, ref);
  }

  #connect(): Promise<{ cluster: Cluster; types: ApiType[] }> {
    this.#connection ??= this.#access.connect().then(async (cluster) => ({ cluster, ...(await cluster.discover()) }));
    return this.#connection;
  }

  async #read(object: ObjectRef): Promise<JsonObject | undefined> {
    const { cluster, types } = await this.#connect();
    const type = types.find((one) => typeName(one) === typeName(object));
    if (!type || !this.#access.mayReadNamespace(object.namespace || object.name)) return undefined;
    return cluster.get(type, object.namespace, object.name).catch((error: unknown) => {
      if (error instanceof KubeError && ['Forbidden', 'NotFound'].includes(error.reason)) return undefined;
      throw error;
    });
  }
}
