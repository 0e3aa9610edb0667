import { Problem, SECOND } from '#core/data';
import type { FileTree } from '#core/git';
import type { Folder } from '#core/manifest/folder';
import {
  type ReleaseContext,
  type ReleaseRef,
  type ReleaseWrite,
  type RenderedEdit,
  releaseName,
  writeToRelease,
} from '#core/manifest/helm';
import { releaseContext } from '#core/mirror';
import { pathGrant } from '#core/records';
import { BUILD_TIME_MS, buildTimeOf, type LaneContext } from '../lane/lane-context.ts';

/** Writes one lane's hot-fixes into their releases, within the round's time for builds. */
export class ReleaseWriter {
  readonly #lane: LaneContext;
  readonly #tree: FileTree;
  #context?: ReleaseContext & { readonly deadline: number };

  constructor(lane: LaneContext, tree: FileTree) {
    this.#lane = lane;
    this.#tree = tree;
  }

  /** What the round has no time left for is refused as `BuildsPostponed`. */
  async write(folder: Folder, ref: ReleaseRef, edit: RenderedEdit): Promise<ReleaseWrite> {
    const hasFullTime = !this.#context && buildTimeOf(this.#lane) === BUILD_TIME_MS;
    this.#context ??= this.#open(folder);
    if (performance.now() >= this.#context.deadline)
      throw new Problem(
        'BuildsPostponed',
        `the round has no time left to render ${releaseName(ref)}; it goes in the next`,
      );
    try {
      return await writeToRelease(this.#context, ref, edit);
    } catch (error) {
      // The next round would get no further, so this one has to back off.
      const isTooSlow = hasFullTime && performance.now() >= this.#context.deadline;
      if (!isTooSlow || !(error instanceof Problem) || error.reason !== 'BuildsPostponed') throw error;
      const limit = `${BUILD_TIME_MS / SECOND} s`;
      throw new Problem('RenderFailed', `${releaseName(ref)} takes over ${limit} to search; change its values in Git`);
    }
  }

  #open(folder: Folder): ReleaseContext & { readonly deadline: number } {
    const { services, policy, cluster, releases } = this.#lane;
    // Planning may have used up the time for reading.
    cluster.restartClock();
    const context = releaseContext(releases.owners.sourcesIn(folder), {
      view: policy.view,
      renderer: services.renderer,
      network: services.remotes.network,
      repository: { tree: this.#tree, mayRead: pathGrant(policy.destination.provider, policy.target.namespace) },
      cluster: { connect: () => cluster.connect(), mayRead: (namespace) => cluster.mayRead(namespace) },
      types: cluster.types,
      kubeVersion: () => cluster.version(),
    });
    return { ...context, deadline: performance.now() + buildTimeOf(this.#lane) };
  }
}
