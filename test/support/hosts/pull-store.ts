import type { PullRequest } from '#core/hosts';

export interface StoredPull extends PullRequest {
  branch: string;
  base: string;
  title: string;
  body: string;
  labels: string[];
  reviewers: string[];
  comments: string[];
  autoMerge: boolean;
  fromFork?: boolean;
}

export interface GitSide {
  tip(branch: string): string | undefined | Promise<string | undefined>;
  /** Puts a pull request's commits on its base. Without it, merging only changes the pull request's state. */
  merge?(pull: StoredPull, method: string): unknown;
}

/** The pull requests of one repository, and what people do to them. The memory host and the stand-ins serve it. */
export class PullStore {
  readonly pulls: StoredPull[] = [];
  /** Who can review. */
  users = ['reviewer'];
  /** A required check is pending, so auto-merge waits. */
  checksPending = true;
  readonly #git: GitSide;

  constructor(git: GitSide) {
    this.#git = git;
  }

  /** All of them, oldest first. An open one follows its branch, and is closed if that is deleted. */
  async list(state?: PullRequest['state']) {
    for (const pull of this.pulls.filter((one) => one.state === 'open' && !one.fromFork)) {
      const tip = await this.#git.tip(pull.branch);
      if (pull.state !== 'open') continue;
      if (tip) pull.head = tip;
      else pull.state = 'closed';
    }
    return this.pulls.filter((pull) => !state || pull.state === state);
  }

  async get(number: number) {
    return (await this.list()).find((pull) => pull.number === number);
  }

  async open(fields: Pick<StoredPull, 'branch' | 'base' | 'title' | 'body' | 'draft' | 'fromFork'>) {
    const head = await this.#git.tip(fields.branch);
    if (!head) return 'no branch';
    const same = (pull: StoredPull) => pull.branch === fields.branch && pull.base === fields.base && !pull.fromFork;
    if ((await this.list('open')).some(same)) return 'duplicate';
    const number = (this.pulls.at(-1)?.number ?? 0) + 1;
    const url = `https://git.example.com/team/live/pulls/${number}`;
    const extras = { labels: [], reviewers: [], comments: [], autoMerge: false };
    const pull: StoredPull = { ...fields, ...extras, number, url, head, state: 'open' };
    this.pulls.push(pull);
    return pull;
  }

  async merge(number: number, method = 'merge') {
    const pull = await this.get(number);
    if (pull?.state !== 'open') throw new Error(`Pull request ${number} is not open`);
    await this.#git.merge?.({ ...pull }, method);
    pull.state = 'merged';
  }

  async close(number: number) {
    const pull = await this.get(number);
    if (pull?.state === 'open') pull.state = 'closed';
  }
}
