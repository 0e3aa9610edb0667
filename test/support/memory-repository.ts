import { digest } from '#core/data';
import { GitError, type MergeRequest } from '#core/git';
import { MemoryTree } from './memory-tree.ts';

interface Commit {
  parent?: string;
  /** The second parent. */
  merged?: string;
  files: Record<string, string>;
  author: string;
  message: string;
}

type Update = { ref: string; from?: string; to?: string };

/** What becomes of a push: `lost-reply` lands it unanswered, and `delayed` leaves it unanswered for `landDelayed`. */
export type PushFault = 'lost-reply' | 'delayed' | 'refused' | (() => unknown);

/** A `Repository` in memory. */
export class MemoryRepository {
  readonly refs = new Map<string, string>();
  /** One is taken for each push. */
  readonly faults: PushFault[] = [];
  pushes = 0;
  readonly #commits = new Map<string, Commit>();
  readonly #blobs = new Map<string, Buffer>();
  #delayed: Update[] = [];

  /** First parents, newest first. */
  log(tip = this.refs.get('refs/heads/main')) {
    const commits: (Commit & { oid: string })[] = [];
    for (let oid = tip; oid; oid = commits.at(-1).parent) commits.push({ oid, ...this.#commits.get(oid) });
    return commits;
  }

  /** A person's push. `null` removes a file. */
  commit(changes: Record<string, string | null>, branch = 'main') {
    const parent = this.refs.get(`refs/heads/${branch}`);
    const files = Object.entries({ ...this.#commits.get(parent)?.files, ...changes }).filter(
      ([, text]) => text !== null,
    );
    const oid = this.#store({ parent, files: Object.fromEntries(files), author: 'person', message: 'Edit by hand' }, 0);
    this.refs.set(`refs/heads/${branch}`, oid);
  }

  landDelayed() {
    return this.#swap(this.#delayed);
  }

  async tip(branch: string) {
    return this.refs.get(`refs/heads/${branch}`);
  }

  fetch(branch: string) {
    return this.tip(branch);
  }

  async contains({ tip, commit }: { tip: string; commit: string }) {
    return this.#ancestry(tip).has(commit);
  }

  async divergence(tip: string, other: string) {
    const [own, others] = [this.#ancestry(tip), this.#ancestry(other)];
    return { commits: [], mergeBase: [...this.#commits.keys()].findLast((oid) => own.has(oid) && others.has(oid)) };
  }

  async merge(request: MergeRequest) {
    const builder = await this.checkout(request.ours, request.theirs);
    const [before, after] = [await this.checkout(request.ancestor), await this.checkout(request.theirs)];
    const contested = [];
    for (const path of Object.keys({ ...before.snapshot(), ...after.snapshot() })) {
      const [ancestor, ours, theirs] = [await before.stat(path), await builder.stat(path), await after.stat(path)];
      if (theirs?.oid === ancestor?.oid || theirs?.oid === ours?.oid) continue;
      if (ours?.oid !== ancestor?.oid) contested.push({ path, ancestor, ours, theirs });
      else if (theirs) builder.put(path, after.text(path));
      else await builder.remove(path);
    }
    return { builder, contested };
  }

  async checkout(parent: string | undefined, secondParent?: string) {
    const builder = Object.assign(new MemoryTree(this.#commits.get(parent)?.files, this.#blobs), {
      head: parent,
      commit: async ({ author, committer, message, allowEmpty }) => {
        if (!isChanged() && !allowEmpty) return undefined;
        const merged = builder.head === parent ? secondParent : undefined;
        const commit = { parent: builder.head, merged, files: builder.snapshot(), author: author.name, message };
        builder.head = this.#store(commit, committer.time);
        return builder.head;
      },
    });
    const isChanged = () => digest(builder.snapshot()) !== digest(this.#commits.get(builder.head)?.files ?? {});
    return Object.defineProperty(builder, 'changed', { get: isChanged });
  }

  async push({ updates }: { updates: Update[] }) {
    this.pushes++;
    const fault = this.faults.shift();
    if (typeof fault === 'function') await fault();
    if (fault === 'refused') return { outcome: 'refused', message: 'protected branch' };
    if (fault === 'delayed') this.#delayed = updates;
    if (fault === 'lost-reply') this.#swap(updates);
    if (fault === 'delayed' || fault === 'lost-reply') throw new GitError('Unreachable', 'the host did not answer');
    const isThere = updates.every(({ ref, to }) => this.refs.get(ref) === to);
    return { outcome: isThere || this.#swap(updates) ? 'pushed' : 'moved' };
  }

  #ancestry(tip: string) {
    const found = new Set([tip]);
    for (const oid of found) {
      const { parent, merged } = this.#commits.get(oid) ?? {};
      for (const one of [parent, merged]) if (one) found.add(one);
    }
    return found;
  }

  #swap(updates: Update[]) {
    if (updates.some(({ ref, from }) => this.refs.get(ref) !== from)) return false;
    for (const { ref, to } of updates) {
      if (to) this.refs.set(ref, to);
      else this.refs.delete(ref);
    }
    return true;
  }

  /** As in Git, the id depends on the time only by its whole seconds. */
  #store(commit: Commit, time: number) {
    const oid = digest([commit, Math.floor(time / 1000)]).padEnd(40, '0');
    this.#commits.set(oid, commit);
    return oid;
  }
}
