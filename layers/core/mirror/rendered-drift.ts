import { attempt, type JsonObject, objectKey, typeName } from '#core/data';
import type { FileTree } from '#core/git';
import type { ApiType } from '#core/kube';
import { type ReleaseOutput, type ReleaseRef, type RenderedDrift, releaseName } from '#core/manifest/helm';
import { isHook, showsKubectl } from '#core/manifest/noise';
import type { DocumentId } from '#core/paths';
import type { ComparableObjects } from './comparable-objects.ts';
import type { ReleaseReader } from './release-reader.ts';
import type { TargetView } from './target-view.ts';

/** `uncompared` is an object of a release that cannot be rendered, a hook or a Secret. */
export type RenderedComparison = RenderedDrift | 'same' | 'uncompared' | 'not-rendered';

/** Compares live objects with what their releases give. Each release is rendered once. */
export class RenderedObjects {
  /** For each release that cannot be rendered, its name and the cause. */
  readonly failures: string[] = [];
  readonly #view: TargetView;
  readonly #render: (ref: ReleaseRef) => Promise<ReleaseOutput>;
  readonly #comparables: ComparableObjects;
  readonly #outputs = new Map<string, ReleaseOutput | undefined>();

  constructor(view: TargetView, releases: ReleaseReader, tree: FileTree, comparables: ComparableObjects) {
    this.#view = view;
    this.#render = (ref) => releases.render(ref, tree);
    this.#comparables = comparables;
  }

  async compare(ref: ReleaseRef, type: ApiType, id: DocumentId, listed: JsonObject): Promise<RenderedComparison> {
    // A chart's Secrets are made up, looked up or taken from other Secrets, and no edit of one is ever written.
    if (isHook(listed) || typeName(id) === 'secrets') return 'uncompared';
    const output = await this.#outputOf(ref);
    if (!output) return 'uncompared';
    const document = output.documentOf(id);
    if (!document) return 'not-rendered';
    const live = await this.#comparables.of(type, listed, document);
    if (!live) return 'uncompared';
    return output.compare(id, this.#view.clean(live.body, { schema: live.schema }), showsKubectl(listed)) ?? 'same';
  }

  /** What the compared releases give of a type, and the cluster lacks. `existing` has the `objectKey` of all that it has. */
  missing(type: ApiType, existing: ReadonlySet<string>): { id: DocumentId; document: JsonObject; release: string }[] {
    const { group, version, kind, resource, namespaced } = type;
    return [...this.#outputs].flatMap(([release, output]) =>
      (output?.objects ?? []).flatMap((object) => {
        const id = { group, version, kind, resource, namespace: namespaced ? object.namespace : '', name: object.name };
        const isMissing = object.group === group && object.kind === kind && !existing.has(objectKey(id));
        const document = isMissing ? output?.documentOf(id) : undefined;
        return document ? { id, document, release } : [];
      }),
    );
  }

  async #outputOf(ref: ReleaseRef): Promise<ReleaseOutput | undefined> {
    const name = releaseName(ref);
    if (!this.#outputs.has(name)) {
      const { value, issue } = await attempt(() => this.#render(ref));
      this.#outputs.set(name, value);
      if (issue) this.failures.push(`${name}: ${issue.message}`);
    }
    return this.#outputs.get(name);
  }
}
