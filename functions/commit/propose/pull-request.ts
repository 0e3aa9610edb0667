import { backoff, type Clock, digest, earliest, issueOf, listSome, MINUTE } from '#core/data';
import {
  type Branches,
  HostError,
  isRefusal,
  type PullRequest,
  type PullRequestHost,
  type PullRequestText,
} from '#core/hosts';
import { nextFailure, type PullRequestState, type WriteBudget } from '#core/state';
import { affordableAt, spend } from './write-budget.ts';

/** How often an open pull request is read, to learn that it has ended. */
const LOOK_INTERVAL_MS = MINUTE;
// What is repeated with each push leaves these many writes for opening, commenting and closing.
const TEXT_RESERVE = 8;
const MERGE_RESERVE = 4;
const MAX_MERGE_TRIES = 8;
const LOOKS_FOR_PUSH = 3;
const MAX_COMMENT_KEYS = 50;

/** What a record asks of each of its pull requests. */
export interface ReviewSettings {
  readonly labels: readonly string[];
  readonly reviewers: readonly string[];
  readonly draft: boolean;
  readonly autoMerge: boolean;
}

export interface WantedPullRequest extends PullRequestText {
  /** The commit that Backflow last pushed to the branch. No other gets auto-merge. */
  readonly head: string;
  /** Each is posted once for its key. Pass others' words through `codeSpan`. */
  readonly comments?: readonly { readonly key: string; readonly text: string }[];
  /** Closes it after the comments, or keeps it from being opened. */
  readonly closed?: boolean;
}

/** What the caller stores. */
export interface PullRequestProgress {
  readonly state: PullRequestState;
  readonly budget: WriteBudget;
}

export interface PullRequestSync extends Branches, PullRequestProgress {
  readonly host: PullRequestHost;
  readonly settings: ReviewSettings;
  /** Without it, the pull request is only read. */
  readonly wanted?: WantedPullRequest;
  /** Called before each write, and at the end if anything is unsaved. What it throws is thrown on. */
  readonly save: (progress: PullRequestProgress) => Promise<void>;
  readonly now: Clock;
  /** A failure from before this time is tried again at once. */
  readonly since?: number;
}

export interface SyncResult extends PullRequestProgress {
  /** When to call again. It is unset once the pull request has ended, or if there is none to open. */
  readonly wakeAt: number | undefined;
  /** The same for a caller that looks at its own pace: set only while a write is owed. */
  readonly dueAt?: number;
}

type Extra = keyof NonNullable<PullRequestState['warnings']>;

function hasEnded({ pullRequest }: PullRequestState): boolean {
  return pullRequest !== undefined && pullRequest.state !== 'open';
}

class Sync {
  state: PullRequestState;
  budget: WriteBudget;
  wakeAt: number | undefined;
  hasLooked = false;
  readonly #input: PullRequestSync;
  readonly #host: PullRequestHost;
  #saved: string;

  constructor(input: PullRequestSync) {
    this.#input = input;
    this.#host = input.host;
    this.state = input.state;
    this.budget = input.budget;
    this.#saved = digest([this.state, this.budget]);
  }

  set(change: PullRequestState): void {
    this.state = { ...this.state, ...change };
  }

  async save(): Promise<void> {
    const { state, budget } = this;
    if (this.#saved === digest([state, budget])) return;
    await this.#input.save({ state, budget });
    this.#saved = digest([state, budget]);
  }

  async run(): Promise<void> {
    const { wanted, settings } = this.#input;
    await this.#look();
    this.hasLooked = true;
    if (!wanted) return;
    if (!this.state.pullRequest && !wanted.closed) await this.#open(wanted, settings.draft);
    const { pullRequest } = this.state;
    if (pullRequest?.state !== 'open') return;
    const hasCommented = await this.#comment(pullRequest, wanted);
    if (wanted.closed) return hasCommented ? this.#close(pullRequest) : undefined;
    this.set({ withdrawn: undefined });
    await this.#addNames('labels', (names) => this.#host.addLabels(pullRequest, names));
    await this.#addNames('reviewers', (names) => this.#host.addReviewers(pullRequest, names));
    await this.#updateText(pullRequest, wanted);
    if (settings.autoMerge && !pullRequest.draft) await this.#autoMerge(pullRequest, wanted.head);
  }

  /** Reads the pull request, or finds the one whose opening was never confirmed. */
  async #look(): Promise<void> {
    const { branch, base, wanted } = this.#input;
    const { pullRequest: known, openedAfter } = this.state;
    if (known) return this.set({ pullRequest: (await this.#host.get(known.number)) ?? { ...known, state: 'closed' } });
    if (openedAfter === undefined && (!wanted || wanted.closed)) return;
    const found = await this.#host.find({ branch, base });
    const isOurs = found && (found.state === 'open' || found.number > (openedAfter ?? Number.POSITIVE_INFINITY));
    this.set(isOurs ? { pullRequest: found } : { openedAfter: openedAfter ?? found?.number ?? 0 });
  }

  /** Pays for one write and stores `change` with that, or arranges to be called when it can be paid for. */
  async #mayWrite(reserve: number, change: PullRequestState = {}): Promise<boolean> {
    const [now, at] = [this.#input.now(), affordableAt(this.budget, reserve)];
    if (at > now) {
      this.wakeAt = earliest(this.wakeAt, at);
      return false;
    }
    this.budget = spend(this.budget, now);
    this.set(change);
    await this.save();
    return true;
  }

  #warn(extra: Extra, warning: string | undefined): void {
    this.set({ warnings: { ...this.state.warnings, [extra]: warning } });
  }

  /** Runs a step that the pull request can do without. It gives a warning, and a refusal becomes one. */
  async #optional(extra: Extra, what: string, step: () => Promise<string | undefined>): Promise<void> {
    const warning = await step().catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      return `The host refused ${what}: ${error.message}`;
    });
    this.#warn(extra, warning);
  }

  async #open(wanted: WantedPullRequest, draft: boolean): Promise<void> {
    const { branch, base } = this.#input;
    const { title, body } = wanted;
    if (!(await this.#mayWrite(0, { text: digest([title, body]) }))) return;
    try {
      this.set({ pullRequest: await this.#host.open({ branch, base, title, body, draft }) });
    } catch (error) {
      if (!draft || !isRefusal(error) || !/draft/i.test(error.message)) throw error;
      this.#warn('draft', `The host refused a draft: ${error.message}`);
      await this.#open(wanted, false);
    }
  }

  /** Whether all comments are dealt with. */
  async #comment(pullRequest: PullRequest, { comments = [] }: WantedPullRequest): Promise<boolean> {
    for (const { key, text } of comments.slice(-MAX_COMMENT_KEYS)) {
      const { comments: posted = [] } = this.state;
      if (posted.includes(key)) continue;
      if (!(await this.#mayWrite(0))) return false;
      await this.#optional('comment', 'a comment', () =>
        this.#host.comment(pullRequest, key, text).then(() => undefined),
      );
      this.set({ comments: [...posted, key].slice(-MAX_COMMENT_KEYS) });
    }
    return true;
  }

  async #close(pullRequest: PullRequest): Promise<void> {
    if (!(await this.#mayWrite(0, { withdrawn: true }))) return;
    await this.#host.close(pullRequest);
    // Someone may have merged it just before.
    await this.#look();
  }

  async #addNames(extra: 'labels' | 'reviewers', add: (names: readonly string[]) => Promise<string[]>): Promise<void> {
    const names = this.#input.settings[extra];
    if (names.length === 0) return this.#warn(extra, undefined);
    if (this.state[extra] === digest(names) || !(await this.#mayWrite(0))) return;
    await this.#optional(extra, `the ${extra}`, async () => {
      const unknown = await add(names);
      if (unknown.length === 0) return undefined;
      const fix =
        extra === 'labels' ? 'create them in the repository' : "each needs access, and cannot be the token's user";
      return `The host did not take the ${extra} ${listSome(unknown, 10)}; ${fix}`;
    });
    this.set({ [extra]: digest(names) });
  }

  async #updateText(pullRequest: PullRequest, { title, body }: PullRequestText): Promise<void> {
    const text = digest([title, body]);
    // Forgotten first: after a write whose reply is lost, the old text may be wanted again.
    if (this.state.text === text || !(await this.#mayWrite(TEXT_RESERVE, { text: undefined }))) return;
    await this.#host.update(pullRequest, { title, body });
    this.set({ text });
  }

  /** Asked for again after each push, which cancels it on GitLab. */
  async #autoMerge(pullRequest: PullRequest, head: string): Promise<void> {
    const { now } = this.#input;
    const last = this.state.autoMerge;
    const { tries, retryAt } = last?.head === head ? last : { tries: 0, retryAt: 0 };
    if (retryAt === undefined) return;
    if (retryAt > now()) {
      this.wakeAt = earliest(this.wakeAt, retryAt);
      return;
    }
    // Either the host has not yet noticed the push, or someone else has pushed, whose commits the token must not merge.
    if (pullRequest.head !== head) {
      if (tries >= LOOKS_FOR_PUSH) return;
      this.set({ autoMerge: { head, tries: tries + 1, retryAt: now() + backoff(tries + 3) } });
      this.wakeAt = earliest(this.wakeAt, this.state.autoMerge?.retryAt);
      return;
    }
    if (!(await this.#mayWrite(last ? MERGE_RESERVE : 0))) return;
    let nextAt: number | undefined;
    await this.#optional('autoMerge', 'auto-merge', async () => {
      if ((await this.#host.autoMerge(pullRequest)) === 'done') return undefined;
      if (tries + 1 >= MAX_MERGE_TRIES)
        return 'The host was never ready for auto-merge; see its checks, and merge it there';
      nextAt = now() + backoff(tries + 3);
      return undefined;
    });
    this.set({ autoMerge: { head, tries: tries + 1, retryAt: nextAt } });
    this.wakeAt = earliest(this.wakeAt, nextAt);
    await this.#look();
  }
}

/**
 * Brings the pull request of a pushed branch to what is wanted, as far as the budget allows. It can be cut off anywhere
 * and called again. A host's failure is not thrown, but kept in `state.failure` and waited out. A pull request that has
 * ended stays so: the branch's next one starts from the state `{}`.
 */
export async function syncPullRequest(input: PullRequestSync): Promise<SyncResult> {
  const { state, budget, now, since = 0 } = input;
  const { failure } = state;
  if (hasEnded(state)) return { state, budget, wakeAt: undefined };
  const isMended = failure && since > failure.at && failure.reason !== 'ApiRateLimited';
  if (failure && failure.retryAt > now() && !isMended) return { state, budget, wakeAt: failure.retryAt };

  const sync = new Sync(input);
  try {
    await sync.run();
    // A read that works does not show that a write would.
    if (input.wanted || !failure?.inWrite || hasEnded(sync.state)) sync.set({ failure: undefined });
  } catch (error) {
    if (!(error instanceof HostError)) throw error;
    const next = nextFailure(failure, issueOf(error), now());
    sync.set({
      failure: { ...next, inWrite: sync.hasLooked, retryAt: Math.max(next.retryAt, now() + (error.retryAfterMs ?? 0)) },
    });
    await sync.save();
    return { state: sync.state, budget: sync.budget, wakeAt: sync.state.failure?.retryAt };
  }
  await sync.save();
  const reached = sync.state.pullRequest?.state;
  const wakeAt =
    reached === 'open' ? earliest(sync.wakeAt, now() + LOOK_INTERVAL_MS) : reached ? undefined : sync.wakeAt;
  return { state: sync.state, budget: sync.budget, wakeAt, dueAt: wakeAt && sync.wakeAt };
}
