import { earliest } from '#core/data';
import { type BranchProgress, type Failure, nextFailure } from '#core/state';
import { INTERRUPTED, WATCH_FROM_INTERRUPTIONS } from '../../publish/interruptions.ts';
import { type Publisher, toIssue } from '../../publish/publisher.ts';
import { failsBranch } from './lane-context.ts';
import type { LanePolicy } from './lane-policy.ts';

/** The lanes that have failed as a whole under one lease. Their changes wait, and the branch's other targets go on. */
export class LaneFailures {
  /** Committers have been dying, so lanes run one at a time, and the lease says which. */
  readonly isWatching: boolean;
  readonly #publisher: Publisher;
  readonly #before: NonNullable<BranchProgress['laneFailures']>;
  readonly #failures = new Map<string, Failure>();

  constructor(publisher: Publisher) {
    const { laneFailures = {}, interruptions = 0 } = publisher.lease.progress;
    this.#publisher = publisher;
    this.#before = laneFailures;
    const interrupted = Object.entries(laneFailures).filter(([, { reason }]) => reason === INTERRUPTED);
    this.isWatching = interruptions >= WATCH_FROM_INTERRUPTIONS || interrupted.length > 0;
    // Trying such a lane again can cost the whole branch a round, so it sits out its backoff.
    for (const [uid, failure] of interrupted)
      if (failure.retryAt > publisher.services.now()) this.#failures.set(uid, failure);
  }

  get stored(): BranchProgress['laneFailures'] {
    return this.#failures.size > 0 ? Object.fromEntries(this.#failures) : undefined;
  }

  get retryAt(): number | undefined {
    return earliest(...[...this.#failures.values()].map(({ retryAt }) => retryAt));
  }

  /** `undefined` if the lane fails, now or did earlier. An error that concerns the whole branch is thrown on. */
  async attempt<T>({ target }: LanePolicy, work: () => Promise<T>): Promise<T | undefined> {
    const { services, lease } = this.#publisher;
    if (this.#failures.has(target.uid)) return undefined;
    if (this.isWatching) await lease.save({ workingOn: target.uid });
    try {
      return await work();
    } catch (error) {
      if (failsBranch(error)) throw error;
      const issue = toIssue(services, target.key, error);
      this.#failures.set(target.uid, nextFailure(this.#before[target.uid], issue, services.now()));
      return undefined;
    } finally {
      if (this.isWatching) await lease.save({ workingOn: undefined });
    }
  }
}
