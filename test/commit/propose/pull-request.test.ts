import { describe, expect, it, onTestFinished } from 'vitest';
import { HOUR, MINUTE } from '#core/data';
import { HostError, openHost, type PullRequestHost } from '#core/hosts';
import { pullRequestStateSchema, pullRequestWarnings } from '#core/state';
import {
  type PullRequestProgress,
  syncPullRequest,
  type WantedPullRequest,
} from '../../../functions/commit/propose/pull-request.ts';
import { FULL_BUDGET } from '../../../functions/commit/propose/write-budget.ts';
import { startGitHub } from '../../support/hosts/github.ts';
import { startGitLab } from '../../support/hosts/gitlab.ts';
import { MemoryHost } from '../../support/hosts/memory-host.ts';

const ALL = { labels: ['live'], reviewers: ['reviewer'], draft: false, autoMerge: true };
const PLAIN = { labels: [], reviewers: [], draft: false, autoMerge: false };
const COMMENTS = [{ key: 'told', text: 'Applied over' }];

/** A caller that keeps only what it was asked to save. */
class Caller {
  now = Date.UTC(2026, 0, 1);
  head = 'one';
  stored: PullRequestProgress = { state: {}, budget: FULL_BUDGET };
  readonly memory = new MemoryHost({ tip: () => this.head });
  readonly pulls = this.memory.store.pulls;
  host: PullRequestHost = this.memory;
  settings: object = PLAIN;
  beforeSave = () => {};

  sync(wanted: Partial<WantedPullRequest> | null = {}, since?: number) {
    return syncPullRequest({
      ...this.stored,
      host: this.host,
      settings: this.settings,
      branch: 'fix',
      base: 'main',
      wanted: wanted ? { title: 'Live edit', body: this.head, head: this.head, ...wanted } : undefined,
      now: () => this.now,
      since,
      save: async ({ state, budget }) => {
        this.beforeSave();
        this.stored = { state: pullRequestStateSchema.parse(JSON.parse(JSON.stringify(state))), budget };
      },
    });
  }

  /** Dies at the save, or after the write, with this number. Gives whether it got that far. */
  async crashAt(step: number, wanted: Partial<WantedPullRequest> = {}) {
    let steps = 0;
    this.beforeSave = this.memory.afterWrite = () => {
      if (++steps === step) throw new Error('crash');
    };
    await this.sync(wanted).catch((error) => expect(error.message).toBe('crash'));
    this.beforeSave = this.memory.afterWrite = () => {};
    return steps >= step;
  }

  async use(type: 'github' | 'gitlab') {
    const server = await (type === 'github'
      ? startGitHub(this.memory.store)
      : startGitLab(this.memory.store, 'team/live'));
    onTestFinished(server.stop);
    const network = { allowLoopback: true, allowPlainHttp: false };
    this.host = openHost({
      type,
      url: `${server.url}/team/live`,
      gitSecret: { token: 'writer', 'ca.crt': server.ca },
      network,
    });
    return server;
  }
}

describe('a pull request', () => {
  it('is opened and filled in, and then only read until it ends', async () => {
    const caller = Object.assign(new Caller(), { settings: ALL });
    await caller.sync();
    caller.beforeSave = () => expect.unreachable('nothing has changed');
    expect(await caller.sync()).toMatchObject({ wakeAt: caller.now + MINUTE, dueAt: undefined });
    expect(caller.memory.writes).toEqual(['open', 'labels', 'reviewers', 'autoMerge']);
    caller.beforeSave = () => {};
    await caller.memory.store.merge(1);
    caller.head = 'two';
    expect(await caller.sync()).toMatchObject({
      state: { pullRequest: { state: 'merged', head: 'one' } },
      wakeAt: undefined,
    });
    expect(caller.memory.writes).toHaveLength(4);
  });

  it.each(['left open', 'merged', 'closed'])(
    'is opened once through a crash at any step, if it is then %s',
    async (fate) => {
      let step = 1;
      for (; ; step++) {
        const caller = Object.assign(new Caller(), { settings: ALL });
        if (!(await caller.crashAt(step, { comments: COMMENTS }))) break;
        const ends = fate !== 'left open' && caller.pulls.length > 0;
        if (ends) await (fate === 'merged' ? caller.memory.store.merge(1) : caller.memory.store.close(1));
        const { state } = await caller.sync({ comments: COMMENTS });
        expect([caller.pulls.length, state.pullRequest?.state]).toEqual([1, ends ? fate : 'open']);
        const whole = { labels: ['live'], reviewers: ['reviewer'], autoMerge: true, comments: [expect.any(String)] };
        if (!ends) expect(caller.pulls[0]).toMatchObject(whole);
      }
      expect(step).toBe(12);
    },
  );

  it('is closed after its comment through a crash at any step, and not taken for rejected', async () => {
    for (let step = 1; step <= 5; step++) {
      const caller = new Caller();
      await caller.sync();
      expect(await caller.crashAt(step, { closed: true, comments: COMMENTS })).toBe(true);
      const { state } = await caller.sync({ closed: true, comments: COMMENTS });
      expect(state).toMatchObject({ withdrawn: true, pullRequest: { state: 'closed' } });
      expect(caller.pulls[0].comments).toHaveLength(1);
    }
  });

  it('is closed if it stops being wanted while its opening is in doubt, and else never opened', async () => {
    const caller = new Caller();
    expect(await caller.sync({ closed: true })).toMatchObject({ state: {}, wakeAt: undefined });
    await caller.crashAt(2);
    await caller.sync({ closed: true });
    expect(caller.memory.writes).toEqual(['open', 'close']);
  });

  it('is not confused with an earlier one of its branch', async () => {
    const caller = new Caller();
    await caller.sync();
    await caller.memory.store.close(1);
    caller.stored = { ...caller.stored, state: {} };
    await caller.crashAt(2);
    expect((await caller.sync()).state.pullRequest).toMatchObject({ number: 2, state: 'open' });
    expect(caller.pulls).toHaveLength(2);
  });

  it('gets its old text back after an update whose reply was lost', async () => {
    const caller = new Caller();
    await caller.sync();
    await caller.crashAt(2, { body: 'other' });
    await caller.sync();
    expect(caller.pulls[0].body).toBe('one');
  });

  it('waits out an outage, and a rate limit even when asked to go on', async () => {
    const caller = new Caller();
    caller.memory.outage(true);
    expect(await caller.sync()).toMatchObject({
      state: { failure: { reason: 'ApiUnreachable' } },
      wakeAt: caller.now + 1000,
    });
    caller.memory.failure = new HostError('ApiRateLimited', 'Slow down', { retryAfterMs: HOUR });
    expect((await caller.sync({}, caller.now + 1)).wakeAt).toBe(caller.now + HOUR);
    caller.memory.outage(false);
    await caller.sync({}, caller.now + 1);
    expect(caller.pulls).toEqual([]);
    caller.now += HOUR;
    expect((await caller.sync()).state).toMatchObject({ pullRequest: { number: 1 }, failure: undefined });
  });

  it("ends a read's failure by a read, and a write's only by a write", async () => {
    const caller = new Caller();
    await caller.sync();
    const failureAfter = async (wanted: object | null) =>
      (await caller.sync(wanted, ++caller.now)).state.failure?.count;
    caller.memory.outage(true);
    expect(await failureAfter(null)).toBe(1);
    caller.memory.outage(false);
    expect(await failureAfter(null)).toBeUndefined();
    caller.memory.afterWrite = () => Promise.reject(new HostError('ApiUnreachable', 'No answer'));
    const edit = { body: 'other' };
    expect([await failureAfter(edit), await failureAfter(null), await failureAfter(edit)]).toEqual([1, 1, 2]);
  });

  it.each([
    ['edits one every few seconds', false],
    ['has each merged at once', true],
  ])('costs at most 60 writes in any hour for an author who %s', async (_how, merges) => {
    const caller = Object.assign(new Caller(), { settings: ALL });
    const times: number[] = [];
    caller.memory.afterWrite = () => times.push(caller.now);
    caller.memory.store.checksPending = !merges;
    for (const end = caller.now + 3 * HOUR; caller.now < end; caller.now += 11_000) {
      caller.head = `at ${caller.now}`;
      if ((await caller.sync()).state.pullRequest?.state === 'merged') caller.stored = { ...caller.stored, state: {} };
    }
    const busiest = Math.max(
      ...times.map((start) => times.filter((time) => time >= start && time <= start + HOUR).length),
    );
    expect(busiest).toBeLessThanOrEqual(60);
    expect(busiest).toBeGreaterThan(50);
    if (merges) return;
    // The reserve pays for these at once, and the text catches up when the author rests.
    await caller.sync({ comments: COMMENTS });
    expect(caller.pulls[0].comments).toHaveLength(1);
    for (let { dueAt } = await caller.sync(); dueAt; { dueAt } = await caller.sync()) caller.now = dueAt;
    expect(caller.pulls[0].body).toBe(caller.head);
  });

  it('is opened without what the host refuses, which is named and not asked for again', async () => {
    const caller = Object.assign(new Caller(), {
      settings: { ...ALL, draft: true, reviewers: ['nobody', 'reviewer'] },
    });
    const server = await caller.use('github');
    Object.assign(server.settings, { drafts: false, autoMerge: false });
    server.intercept = ({ path }, serve) => (path.endsWith('/labels') ? [403, { message: 'Not yours' }] : serve());
    const { state } = await caller.sync();
    expect(state.failure).toBeUndefined();
    expect(caller.pulls).toMatchObject([{ state: 'open', draft: false, reviewers: ['reviewer'] }]);
    expect(pullRequestWarnings(state)).toEqual(
      ['Draft pull requests are not supported', 'Not yours', 'reviewers nobody;', 'Auto merge is not allowed'].map(
        (text) => expect.stringContaining(text),
      ),
    );
    server.requests.length = 0;
    await caller.sync();
    expect(server.requests.map(({ method }) => method)).toEqual(['GET']);
  });

  it("asks for auto-merge only of its own push, and not of someone else's commit", async () => {
    const caller = Object.assign(new Caller(), { settings: { ...PLAIN, autoMerge: true } });
    let looks = 0;
    for (let { dueAt } = await caller.sync({ head: 'ours' }); dueAt; { dueAt } = await caller.sync({ head: 'ours' })) {
      caller.now = dueAt;
      looks++;
    }
    expect([looks, caller.memory.writes]).toEqual([3, ['open']]);
    caller.head = 'ours';
    await caller.sync();
    expect(caller.memory.writes).toEqual(['open', 'update', 'autoMerge']);
  });

  it('asks for auto-merge once it is no draft, again when the host is ready, and after each push', async () => {
    const caller = Object.assign(new Caller(), { settings: { ...PLAIN, draft: true, autoMerge: true } });
    await caller.use('gitlab');
    expect((await caller.sync()).dueAt).toBeUndefined();
    Object.assign(caller.pulls[0], { draft: false, title: 'Live edit' });
    caller.now = (await caller.sync()).dueAt;
    expect(caller.pulls[0].autoMerge).toBe(false);
    await caller.sync();
    expect(caller.pulls[0].autoMerge).toBe(true);
    caller.pulls[0].autoMerge = false;
    caller.head = 'two';
    await caller.sync();
    expect(caller.pulls[0]).toMatchObject({ autoMerge: true, draft: false, body: 'two' });
  });
});
