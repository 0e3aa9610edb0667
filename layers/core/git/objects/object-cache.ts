import { MIB } from '../base/limits.ts';
import { ObjectStore } from './object-store.ts';

const GROWTH_BYTES = 32 * MIB;

/**
 * One repository's objects, in generations. Once the current store has grown enough, the next fetch starts an empty
 * one. A draft holds on to the store that it was opened in, so nothing is ever taken from under it.
 */
export class ObjectCache {
  readonly #growthBytes: number;
  #current = new ObjectStore();
  /** Kept for one more generation, for a caller that has a head to push but no longer its draft. */
  #unpushed: ObjectStore | undefined;
  #retired: WeakRef<ObjectStore>[] = [];

  constructor(growthBytes: number = GROWTH_BYTES) {
    this.#growthBytes = growthBytes;
  }

  get bytes(): number {
    return this.#current.bytes + (this.#unpushed?.bytes ?? 0);
  }

  get current(): ObjectStore {
    return this.#current;
  }

  /** The store for the next fetch. The largest fetch is not counted as growth, or a big repository would never stay. */
  renew(): ObjectStore {
    const store = this.#current;
    if (store.bytes - store.largestAddition > this.#growthBytes) {
      this.#unpushed = store.local.size > 0 ? store : undefined;
      this.#retired = [new WeakRef(store), ...this.#retired.filter((ref) => ref.deref())];
      this.#current = new ObjectStore();
    }
    return this.#current;
  }

  /** The newest store in which a draft can be opened on this commit. */
  storeOf(commit: string): ObjectStore | undefined {
    return this.#stores().find((store) => store.snapshots.has(commit));
  }

  markPublished(commit: string): void {
    for (const store of this.#stores()) store.markPublished(commit);
  }

  #stores(): ObjectStore[] {
    return [this.#current, ...this.#retired.flatMap((ref) => ref.deref() ?? [])];
  }
}
