import pLimit from 'p-limit';
import { itemsAt, type JsonObject, type ObjectRef, Problem, type TypeRef, textAt, typeName, valueAt } from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import { sourceRepositoryId } from '#core/manifest/applier';
import type { Folder } from '#core/manifest/folder';
import {
  type GitSource,
  holdsRelease,
  isHelmRelease,
  type ReleaseRef,
  type ReleaseSources,
  releaseId,
  releaseName,
} from '#core/manifest/helm';
import type { DocumentId } from '#core/paths';
import type { TargetView } from './target-view.ts';

/** The folder has the document. A hot-fix meets the same refusal, and is set aside with it. */
const FOUND_BUT_REFUSED = [
  'AmbiguousIdentity',
  'AmbiguousNamespace',
  'DuplicateIdentity',
  'PathFiltered',
  'PathIgnored',
];
const APPLICATIONS = 'applications.argoproj.io';

/** Whether objects of this type can be releases. */
export function isReleaseType(type: TypeRef): boolean {
  return ['helmreleases.helm.toolkit.fluxcd.io', APPLICATIONS].includes(typeName(type));
}

export interface OwnerSources {
  readonly view: TargetView;
  readonly destination: {
    readonly provider: { readonly spec: { readonly url: string } };
    readonly branch: { readonly spec: { readonly branch: string; readonly base?: string | undefined } };
  };
  /** Called at most once, and only if it is needed. */
  openFolder(): Promise<Folder>;
  /** Gives nothing for an object that is missing or may not be read. */
  get(object: ObjectRef): Promise<JsonObject | undefined>;
}

/** `shared` is an application that also applies plain folders of the repository. An `unseen` one was not found. */
type Holding = 'held' | 'shared' | 'elsewhere' | 'unseen';

/** Tells which objects belong to a release in a target's folder, and so have no file. It asks once for each release. */
export class ReleaseOwners {
  readonly #sources: OwnerSources;
  readonly #holdings = new Map<string, Promise<Holding>>();
  /** A folder takes one call at a time. */
  readonly #inTurn = pLimit(1);
  #folder?: Promise<Folder>;

  constructor(sources: OwnerSources) {
    this.#sources = sources;
  }

  /** Whether the release whose mark an object has renders it from the folder. Throws what a read throws. */
  async renders(ref: ReleaseRef, id: DocumentId): Promise<boolean> {
    const holding = await this.#holding({ ...ref, namespace: ref.namespace ?? this.#argoNamespace ?? 'argocd' });
    if (holding === 'held' || holding === 'elsewhere') return holding === 'held';
    if (holding === 'unseen' && (ref.namespace ?? this.#argoNamespace)) return false;
    if (await this.stored(id)) return false;
    // Looking for an application in any namespace reads the whole folder, so it is done only for an object with no file.
    return holding === 'shared' || (await this.#holding(ref)) === 'held';
  }

  /** An object as the folder gives it. */
  async stored(id: DocumentId): Promise<JsonObject | undefined> {
    return (await this.#withFolder((folder) => folder.read(id)))?.document;
  }

  /** Where the parts of releases are, for a folder of the target at any commit. */
  sourcesIn(folder: Folder): ReleaseSources {
    return {
      folder,
      cluster: { get: (object) => this.#get(object) },
      isOwnRepository: (source) => this.#isOwn(source),
      argoNamespace: this.#argoNamespace,
    };
  }

  get #argoNamespace(): string | undefined {
    const { applier } = this.#sources.view.binding ?? {};
    return applier?.kind === 'ArgoCD' ? applier.namespace : undefined;
  }

  #holding(ref: ReleaseRef): Promise<Holding> {
    const known = this.#holdings.get(releaseName(ref)) ?? this.#findHolding(ref);
    this.#holdings.set(releaseName(ref), known);
    return known;
  }

  async #findHolding(ref: ReleaseRef): Promise<Holding> {
    const { view } = this.#sources;
    if (view.isClaimed(ref) && !view.binding?.application) return 'elsewhere';
    const object = releaseId(ref);
    const isApplication = ref.kind === 'Application';
    const application = isApplication && ref.namespace ? await this.#get(object) : undefined;
    if (application?.status && !isHelmRelease(application)) return 'elsewhere';
    if ((await this.#isInFolder(ref)) || (ref.namespace && (await this.#isMirrored(object))))
      return application && this.#appliesFolders(application) ? 'shared' : 'held';
    return isApplication && !application ? 'unseen' : 'elsewhere';
  }

  async #isInFolder(ref: ReleaseRef): Promise<boolean> {
    try {
      return await this.#withFolder((folder) => holdsRelease(this.sourcesIn(folder), ref));
    } catch (error) {
      if (error instanceof Problem && FOUND_BUT_REFUSED.includes(error.reason)) return true;
      throw error;
    }
  }

  /** A release that the rules select is about to have a document, as in a first snapshot. */
  async #isMirrored(object: ObjectRef): Promise<boolean> {
    const { view, get } = this.#sources;
    const live = view.covering(object).length > 0 ? await get(object) : undefined;
    if (!live || !isHelmRelease(live)) return false;
    const namespace = view.needsNamespaceLabels(object)
      ? await get({ group: '', resource: 'namespaces', namespace: '', name: object.namespace })
      : undefined;
    return view.selecting(object, live, readMetadata(namespace).labels).length > 0;
  }

  #appliesFolders(application: JsonObject): boolean {
    return itemsAt(application, ['spec', 'sources']).some((source, index) => {
      const [url = '', revision = '', path] = ['repoURL', 'targetRevision', 'path'].map((key) => textAt(source, [key]));
      const isChart = valueAt(source, ['helm']) || textAt(application, ['status', 'sourceTypes', index]) === 'Helm';
      return path !== undefined && !isChart && this.#isOwn({ url, revision });
    });
  }

  /** A claimed application may be in another cluster, so its claim tells what it renders. */
  async #get(object: ObjectRef): Promise<JsonObject | undefined> {
    const { view, get } = this.#sources;
    const isClaimed = typeName(object) === APPLICATIONS && view.isClaimed({ ...object, kind: 'Application' });
    return (isClaimed ? view.binding?.application : undefined) ?? get(object);
  }

  #isOwn({ url, revision }: GitSource): boolean {
    const { provider, branch } = this.#sources.destination;
    const followed = ['', 'HEAD', branch.spec.branch, branch.spec.base];
    return (
      sourceRepositoryId(url) === sourceRepositoryId(provider.spec.url) &&
      followed.includes(revision.replace(/^refs\/heads\//, ''))
    );
  }

  #withFolder<T>(use: (folder: Folder) => Promise<T>): Promise<T> {
    return this.#inTurn(async () => {
      this.#folder ??= this.#sources.openFolder();
      return use(await this.#folder);
    });
  }
}
