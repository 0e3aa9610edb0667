import { SECOND } from '#core/data';
import type { Services } from '#core/runtime';
import { type BranchProgress, branchProgressSlot } from '#core/state';
import { afterInterruption } from './interruptions.ts';

const LEASE_MS = 15 * SECOND;
const RENEW_BELOW_MS = 10 * SECOND;

/** Another committer has taken the branch. Whatever this one had begun is left for that one to settle. */
export class LeaseLost extends Error {}

/**
 * The right to write one branch, stored with the branch's progress. The FIFO group already allows one committer at a
 * time, but a visibility timeout can start a second. That one waits for the lease to run out and then raises the
 * epoch, which the first notices at its next `check`.
 */
export class BranchLease {
  readonly #services: Services;
  readonly #branch: string;
  #progress: BranchProgress;

  private constructor(services: Services, branch: string, progress: BranchProgress) {
    this.#services = services;
    this.#branch = branch;
    this.#progress = progress;
  }

  /** Fails if anyone has held the lease since `seen` was read, so whatever was read after it is still true. */
  static async take(services: Services, branch: string, seen: BranchProgress | undefined): Promise<BranchLease> {
    const { state, now } = services;
    const progress = await state.update(branchProgressSlot(branch), (current) => {
      if (current?.epoch !== seen?.epoch || current?.leaseUntil !== seen?.leaseUntil) return undefined;
      const start = current?.leaseUntil ? afterInterruption(current, now()) : current;
      return { ...start, epoch: (current?.epoch ?? 0) + 1, leaseUntil: now() + LEASE_MS };
    });
    if (!progress) throw new LeaseLost();
    return new BranchLease(services, branch, progress);
  }

  get progress(): BranchProgress {
    return this.#progress;
  }

  /** The change is stored with the next renewal, or at the release. */
  update(change: Partial<BranchProgress>): void {
    this.#progress = { ...this.#progress, ...change };
  }

  /** Stores the change now. */
  save(change: Partial<BranchProgress>): Promise<void> {
    this.update(change);
    return this.#store(this.#services.now() + LEASE_MS);
  }

  /** Call before each write. Renews the lease when it runs low, or throws `LeaseLost`. */
  async check(): Promise<void> {
    const now = this.#services.now();
    if (this.#progress.leaseUntil - now < RENEW_BELOW_MS) await this.#store(now + LEASE_MS);
  }

  release(): Promise<void> {
    return this.#store(0);
  }

  async #store(leaseUntil: number): Promise<void> {
    const next = { ...this.#progress, leaseUntil };
    const stored = await this.#services.state.update(branchProgressSlot(this.#branch), (current) =>
      current?.epoch === next.epoch ? next : undefined,
    );
    if (!stored) throw new LeaseLost();
    this.#progress = stored;
  }
}
