import { type JsonObject, type ObjectRef, Problem } from '#core/data';
import type { Folder } from '#core/manifest/folder';
import type { Substitution } from '#core/manifest/object';
import type { ChartFiles, HelmRequest, Renderer } from '#core/manifest/render';
import type { DocumentId } from '#core/paths';

/** Charts are cached and shared, so nothing in one may be changed. */
export interface Chart extends ChartFiles {
  readonly version: string;
  /** Its default values, over those of each subchart under that one's name or alias. */
  readonly values: JsonObject;
}

/**
 * Finds the charts of releases. Make one for a round. A chart that cannot be had is a `ChartError`, and an outage of
 * the cluster a `KubeError`. `installed` is the chart's version in the cluster, which is taken if a range allows it.
 */
export interface ChartSources {
  /** `release` has its namespace. Its `valuesFiles` are in the chart's defaults. */
  ofHelmRelease(release: JsonObject, releaseName: string, installed?: string): Promise<Chart>;
  /** `source` is the application's `spec.source`, or one of its `spec.sources`. */
  ofApplication(application: JsonObject, source: JsonObject, installed?: string): Promise<Chart>;
}

/** The document that has a chart rendered. Argo CD's mark has no namespace for an `Application` in its own. */
export interface ReleaseRef {
  readonly kind: 'HelmRelease' | 'Application';
  readonly name: string;
  readonly namespace?: string | undefined;
}

/** A Git repository as an applier names it. `revision` is a branch, tag or commit, and empty for the default branch. */
export interface GitSource {
  readonly url: string;
  readonly revision: string;
}

/** Where the parts of a release are looked for: in the folder, and else in the cluster. */
export interface ReleaseSources {
  readonly folder: Folder;
  /** Gives nothing for an object that is missing or may not be read. */
  readonly cluster: { get(object: ObjectRef): Promise<JsonObject | undefined> };
  /** Whether an applier that reads this gets the folder's files. */
  isOwnRepository(source: GitSource): boolean;
  /** Where Argo CD runs, if that is known. */
  readonly argoNamespace?: string | undefined;
}

export interface ReleaseContext extends ReleaseSources {
  readonly charts: ChartSources;
  readonly renderer: Renderer;
  /** What the cluster tells a chart about itself. */
  capabilities(): Promise<Pick<HelmRequest, 'kubeVersion' | 'apiVersions'>>;
  /** Whether `${…}` in a document of the folder is filled in. */
  substitutionIn(document: JsonObject): Substitution | undefined;
  /** On the clock of `performance`. After it, an edit that needs another render is refused as `BuildsPostponed`. */
  readonly deadline?: number | undefined;
}

/** A person's edit of a rendered object: each difference between two cleaned states. Either may lack the other fields. */
export interface RenderedEdit {
  readonly id: DocumentId;
  readonly before: JsonObject;
  readonly after: JsonObject;
  /** Set where no earlier state is known, so that a field that `before` lacks may have been there. */
  readonly isFirstSight?: boolean;
}

export interface ReleaseWrite {
  /** False if the release already gives the edit. */
  readonly changed: boolean;
  /** The object's fields that the release now gives otherwise. */
  readonly fields: readonly string[];
  /** The names of the values that were set, such as `image.tag`. */
  readonly values: readonly string[];
  /** Those of `fields` for which a post-renderer was changed. */
  readonly patched: readonly string[];
  /** Those of `fields` that Git had changed too. The cluster's value won. */
  readonly conflicts: readonly string[];
  /** The objects whose documents were changed: the release's own, and ConfigMaps of values. */
  readonly documents: readonly DocumentId[];
  /** The values files that were changed, by repository path. */
  readonly files: readonly string[];
  readonly renders: number;
}

/** An edit that trying again will not get into Git. */
export class ReleaseRefusal extends Problem<
  'HelmHook' | 'NoHelmValue' | 'NotRendered' | 'ReleaseUnsupported' | 'SecretValue'
> {}
