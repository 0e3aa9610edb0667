import { type Branches, HostError, type PullRequest, type PullRequestHost, type PullRequestText } from '#core/hosts';
import { type GitSide, PullStore, type StoredPull } from './pull-store.ts';

const seen = ({ number, url, state, head, draft }: StoredPull): PullRequest => ({ number, url, state, head, draft });

/** A host with no server. People act through `store`. The contract suite runs on it, beside a real Gitea. */
export class MemoryHost implements PullRequestHost {
  readonly store: PullStore;
  /** The name of each write that arrived. */
  readonly writes: string[] = [];
  /** While set, every call throws it. */
  failure: Error | undefined;
  /** Runs after each write has taken effect. If it throws, the reply is lost. */
  afterWrite: ((name: string) => unknown) | undefined;

  constructor(git: GitSide) {
    this.store = new PullStore(git);
  }

  outage(on: boolean) {
    this.failure = on ? new HostError('ApiUnreachable', 'The host is down') : undefined;
  }

  async find({ branch, base }: Branches) {
    await this.checkRights();
    const own = (await this.store.list()).filter((one) => one.branch === branch && one.base === base && !one.fromFork);
    const found = own.find(({ state }) => state === 'open') ?? own.at(-1);
    return found && seen(found);
  }

  async get(number: number) {
    await this.checkRights();
    const pull = await this.store.get(number);
    return pull && seen(pull);
  }

  async open(request: Parameters<PullRequestHost['open']>[0]) {
    const pull = await this.#write('open', () => this.store.open(request));
    if (pull === 'no branch') throw new HostError('ApiRefused', `There is no branch ${request.branch}`);
    return pull === 'duplicate' ? ((await this.find(request)) as PullRequest) : seen(pull);
  }

  async update(pull: PullRequest, { title, body }: PullRequestText) {
    await this.#write('update', () => Object.assign(this.#stored(pull), { title, body }));
  }

  close({ number }: PullRequest) {
    return this.#write('close', () => this.store.close(number));
  }

  async addLabels(pull: PullRequest, labels: readonly string[]) {
    const stored = this.#stored(pull);
    await this.#write('labels', () => Object.assign(stored, { labels: [...new Set([...stored.labels, ...labels])] }));
    return [];
  }

  async addReviewers(pull: PullRequest, names: readonly string[]) {
    const stored = this.#stored(pull);
    const reviewers = [...new Set([...stored.reviewers, ...names.filter((name) => this.store.users.includes(name))])];
    await this.#write('reviewers', () => Object.assign(stored, { reviewers }));
    return names.filter((name) => !reviewers.includes(name));
  }

  async autoMerge(pull: PullRequest) {
    await this.#write('autoMerge', async () => {
      this.#stored(pull).autoMerge = true;
      if (!this.store.checksPending) await this.store.merge(pull.number);
    });
    return 'done' as const;
  }

  async comment(pull: PullRequest, key: string, text: string) {
    await this.checkRights();
    const { comments } = this.#stored(pull);
    const mark = `\n\n<!-- ${key} -->`;
    if (!comments.some((one) => one.endsWith(mark))) await this.#write('comment', () => comments.push(text + mark));
  }

  async checkRights() {
    if (this.failure) throw this.failure;
  }

  #stored({ number }: PullRequest) {
    const pull = this.store.pulls.find((one) => one.number === number);
    if (!pull) throw new HostError('ApiNotFound', `There is no pull request ${number}`);
    return pull;
  }

  async #write<T>(name: string, change: () => T | Promise<T>) {
    await this.checkRights();
    this.writes.push(name);
    const result = await change();
    await this.afterWrite?.(name);
    return result;
  }
}
