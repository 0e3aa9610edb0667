import { earliest } from '#core/data';
import type { Services } from '#core/runtime';
import { type BranchProgress, type Failure, nextFailure } from '#core/state';
import { toIssue } from '../publish/publisher.ts';
import { failsBranch } from './lane/lane-context.ts';
import type { LanePolicy } from './lane/lane-policy.ts';

/** The lanes that have failed as a whole under one lease. Their changes wait, and the branch's other targets go on. */
export class LaneFailures {
  readonly #services: Services;
  readonly #before: BranchProgress['laneFailures'];
  readonly #failures = new Map<string, Failure>();

  constructor(services: Services, before: BranchProgress['laneFailures']) {
    this.#services = services;
    this.#before = before;
  }

  get stored(): BranchProgress['laneFailures'] {
    return this.#failures.size > 0 ? Object.fromEntries(this.#failures) : undefined;
  }

  get retryAt(): number | undefined {
    return earliest(...[...this.#failures.values()].map(({ retryAt }) => retryAt));
  }

  /** `undefined` if the lane fails, now or did earlier. An error that concerns the whole branch is thrown on. */
  async attempt<T>({ target }: LanePolicy, work: () => Promise<T>): Promise<T | undefined> {
    if (this.#failures.has(target.uid)) return undefined;
    try {
      return await work();
    } catch (error) {
      if (failsBranch(error)) throw error;
      const issue = toIssue(this.#services, target.key, error);
      this.#failures.set(target.uid, nextFailure(this.#before?.[target.uid], issue, this.#services.now()));
      return undefined;
    }
  }
}
