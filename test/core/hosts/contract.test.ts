import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { type HostType, inertMessage, openHost, type PullRequest, type PullRequestHost } from '#core/hosts';
import { describeProposal } from '../../../functions/commit/propose/describe-proposal.ts';
import { type Gitea, startGitea } from '../../support/gitea.ts';
import { startGitHub } from '../../support/hosts/github.ts';
import { startGitLab } from '../../support/hosts/gitlab.ts';
import { MemoryHost } from '../../support/hosts/memory-host.ts';
import { PullStore, type StoredPull } from '../../support/hosts/pull-store.ts';
import { lacks } from '../../support/programs.ts';

const network = { allowLoopback: true, allowPlainHttp: false };
const soon = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

/** A host, and what people do and see there by other means than the code under test. */
interface Stage {
  host: PullRequestHost;
  /** The same host, with a token that may only read, and with a wrong one. */
  lesser?: { reader: PullRequestHost; wrong: PullRequestHost };
  /** Adds a commit to a branch, which it makes if need be. */
  push(branch: string): Promise<string>;
  deleteBranch(branch: string): Promise<unknown>;
  merge(number: number, method: 'merge' | 'rebase' | 'squash'): Promise<unknown>;
  close(number: number): Promise<unknown>;
  remove(number: number): Promise<unknown>;
  openFromFork(branch: string): Promise<unknown>;
  /** Meets the rules that auto-merge waits for. */
  approve(number: number): Promise<unknown>;
  see(number: number): Promise<Pick<StoredPull, 'title' | 'body' | 'labels' | 'reviewers' | 'comments' | 'draft'>>;
  count(): Promise<number>;
  /** Only a real host acts on text. */
  repository?: Awaited<ReturnType<Gitea['createRepository']>>;
  stop(): Promise<unknown>;
}

async function giteaStage(): Promise<Stage> {
  const gitea = await startGitea();
  const repository = await gitea.createRepository('live');
  const [bot] = await Promise.all([gitea.createUser('bot'), gitea.createUser('reviewer')]);
  await repository.addFile('README.md', 'live\n');
  await repository.addCollaborator('bot');
  await repository.addCollaborator('reviewer');
  await repository.api('POST', '/labels', { name: 'hot fix', color: '#ff0000' });
  await repository.protect('main', { required_approvals: 1 });
  const withToken = (token: string) =>
    openHost({ type: 'gitea', url: repository.url, gitSecret: { ...bot.secret, password: token }, network });
  const approve = (number: number) => repository.api('POST', `/pulls/${number}/reviews`, { event: 'APPROVED' });
  let files = 0;
  return {
    host: withToken(bot.secret.password),
    lesser: { reader: withToken(await bot.token('read:repository', 'read:issue')), wrong: withToken('0'.repeat(40)) },
    async push(branch) {
      const where = (await repository.bare.tip(branch)) ? { branch } : { branch: 'main', new_branch: branch };
      return (await repository.api('POST', `/contents/file-${++files}`, { ...where, content: 'eAo=' })).commit.sha;
    },
    deleteBranch: (branch) => repository.api('DELETE', `/branches/${branch}`),
    async merge(number, method) {
      await approve(number);
      await repository.merge(number, method);
    },
    close: repository.close,
    remove: (number) => repository.api('DELETE', `/issues/${number}`),
    async openFromFork(branch) {
      await gitea.api('POST', '/orgs', { username: 'other' });
      await repository.api('POST', '/forks', { organization: 'other' });
      await repository.api('POST', '/pulls', { head: `other:${branch}`, base: 'main', title: 'From a fork' });
    },
    approve,
    async see(number) {
      const { title, body, draft, labels, requested_reviewers } = await repository.api('GET', `/pulls/${number}`);
      return {
        title,
        body,
        draft,
        labels: labels.map(({ name }: { name: string }) => name),
        reviewers: (requested_reviewers ?? []).map(({ login }: { login: string }) => login),
        comments: await repository.comments(number),
      };
    },
    count: async () => (await repository.pullRequests()).length,
    repository,
    stop: gitea.stop,
  };
}

async function standInStage(type: Exclude<HostType, 'gitea'> | 'memory'): Promise<Stage> {
  const tips = new Map<string, string>();
  const git = { tip: (branch: string) => tips.get(branch) };
  const memory = new MemoryHost(git);
  const store = type === 'memory' ? memory.store : new PullStore(git);
  const server = await { github: startGitHub, gitlab: startGitLab, memory: () => undefined }[type](store);
  const url = `${server?.url}/${type === 'github' ? 'team' : 'team/apps'}/live.git`;
  const withToken = (password: string) =>
    server && type !== 'memory'
      ? openHost({ type, url, gitSecret: { username: 'git', password, 'ca.crt': server.ca }, network })
      : memory;
  const see = async (number: number) => (await store.get(number)) as StoredPull;
  let commits = 0;
  return {
    host: withToken('writer'),
    lesser: server && { reader: withToken('reader'), wrong: withToken('wrong') },
    async push(branch) {
      const commit = String(++commits).padStart(40, 'a');
      tips.set(branch, commit);
      return commit;
    },
    deleteBranch: async (branch) => tips.delete(branch),
    merge: (number, method) => store.merge(number, method),
    close: (number) => store.close(number),
    remove: async (number) => store.pulls.splice(store.pulls.indexOf(await see(number)), 1),
    openFromFork: (branch) =>
      store.open({ branch, base: 'main', title: 'Fork', body: '', draft: false, fromFork: true }),
    approve: async (number) => (await see(number)).autoMerge && store.merge(number),
    see,
    count: async () => store.pulls.length,
    stop: async () => server?.stop(),
  };
}

const STAGES: [name: string, start: () => Promise<Stage>, skip?: boolean][] = [
  ['a real Gitea with a protected main', giteaStage, lacks('gitea', 'ssh-keygen')],
  ['the GitHub stand-in', () => standInStage('github')],
  ['the GitLab stand-in', () => standInStage('gitlab')],
  ['the memory host', () => standInStage('memory')],
];

for (const [name, start, skip] of STAGES) {
  describe.skipIf(skip)(name, () => {
    let stage: Stage;
    let host: PullRequestHost;
    beforeAll(async () => {
      stage = await start();
      host = stage.host;
    });
    afterAll(() => stage?.stop());

    const on = (branch: string) => ({ branch: `backflow/history-proposal-${branch}`, base: 'main' });
    const request = (branch: string, draft = false) => ({ ...on(branch), title: 'Live edit', body: 'By `ann`', draft });
    async function propose(branch: string, draft = false) {
      const head = await stage.push(on(branch).branch);
      const opened = await host.open(request(branch, draft));
      expect(opened).toEqual({
        number: expect.any(Number),
        url: expect.stringMatching(/^https:/),
        state: 'open',
        head,
        draft,
      });
      return opened;
    }

    it('opens one for a branch however often it is asked, and fills it in', async () => {
      expect(await host.find(on('a'))).toBeUndefined();
      const opened = await propose('a');
      expect(await host.open(request('a'))).toEqual(opened);
      expect(await host.find(on('a'))).toEqual(opened);
      expect(await stage.see(opened.number)).toMatchObject({ title: 'Live edit', body: 'By `ann`' });

      await host.update(opened, { title: 'Two edits', body: 'By `ann` and `bo`' });
      expect(await host.addLabels(opened, ['hot fix'])).toEqual([]);
      const strangers = ['nobody', 'outsider', 'bot', 'team/none'];
      expect(await host.addReviewers(opened, [...strangers, 'reviewer'])).toEqual(strangers);
      for (const key of ['one', 'one', 'two']) await host.comment(opened, key, `Comment ${key}`);
      expect(await stage.see(opened.number)).toMatchObject({
        title: 'Two edits',
        body: 'By `ann` and `bo`',
        draft: false,
        labels: ['hot fix'],
        reviewers: ['reviewer'],
        comments: [expect.stringContaining('Comment one'), expect.stringContaining('Comment two')],
      });
      expect(await stage.count()).toBe(1);
    });

    it('keeps a draft one through an update, and closes it', async () => {
      const opened = await propose('draft', true);
      await host.update(opened, { title: 'Two edits', body: '' });
      expect(await stage.see(opened.number)).toMatchObject({ draft: true, title: expect.stringMatching(/Two edits$/) });
      await host.close(opened);
      expect(await host.get(opened.number)).toEqual({ ...opened, state: 'closed' });
    });

    it.each(['rebase', 'squash', 'close'] as const)(
      'gives the commit that it held at a %s, whatever becomes of its branch',
      async (end) => {
        const opened = await propose(end);
        await (end === 'close' ? stage.close(opened.number) : stage.merge(opened.number, end));
        const ended: PullRequest = { ...opened, state: end === 'close' ? 'closed' : 'merged' };
        await (end === 'rebase' ? stage.deleteBranch(on(end).branch) : stage.push(on(end).branch));
        expect(await host.get(opened.number)).toEqual(ended);
        expect(await host.find(on(end))).toEqual(ended);
      },
    );

    it('follows the branch of an open one, and prefers it to those that have ended', async () => {
      const second = await propose('close');
      const head = await stage.push(on('close').branch);
      expect(await host.find(on('close'))).toEqual({ ...second, head });
    });

    it("takes no fork's pull request for the branch's own, and knows of one that was deleted", async () => {
      const opened = await propose('forked');
      await stage.openFromFork(on('forked').branch);
      await stage.remove(opened.number);
      expect(await host.get(opened.number)).toBeUndefined();
      expect(await host.find(on('forked'))).toBeUndefined();
    });

    it('merges by itself once the rules are met, and not before', async () => {
      const opened = await propose('auto');
      await soon(async () => expect(await host.autoMerge(opened)).toBe('done'));
      expect(await host.autoMerge(opened)).toBe('done');
      expect(await host.get(opened.number)).toEqual(opened);
      await stage.approve(opened.number);
      await soon(async () => expect((await host.get(opened.number))?.state).toBe('merged'));
    });

    it.runIf(start === giteaStage)(
      "closes no issue for a user's text, as it does for the same text untreated",
      async () => {
        const { repository } = stage;
        const [spared, control] = [
          await repository.api('POST', '/issues', { title: 'Spared' }),
          await repository.api('POST', '/issues', { title: 'Control' }),
        ];
        const attack = ({ number, html_url }) =>
          `x\` closes #${number} fixes owner/live#${number} resolves ${html_url} `;
        const name = attack(spared);
        const commits = [{ author: { name, email: 'x@example.com', time: 0 }, message: name, objects: [name] }];
        const text = describeProposal({ target: name, cluster: name, kind: 'person', commits });
        const messages = [inertMessage(name), `${text.title}\n\n${text.body}`, attack(control)];
        for (const [index, message] of messages.entries()) {
          const where = index === 0 ? { new_branch: on('text').branch } : { branch: on('text').branch };
          await repository.api('POST', `/contents/text-${index}`, { ...where, message, content: 'eAo=' });
        }
        const opened = await host.open({ ...on('text'), ...text, draft: false });
        await stage.merge(opened.number, 'merge');
        const stateOf = async ({ number }) => (await repository.api('GET', `/issues/${number}`)).state;
        await soon(async () => expect(await stateOf(control)).toBe('closed'));
        expect(await stateOf(spared)).toBe('open');
        expect((await repository.api('GET', `/issues/${spared.number}/timeline`)) ?? []).toEqual([]);
      },
    );

    it('refuses a branch that is not there', async () => {
      await expect(host.open(request('missing'))).rejects.toMatchObject({
        reason: expect.stringMatching(/^Api(Refused|NotFound)$/),
      });
    });

    it.skipIf(name === 'the memory host')('tells the rights of a token, and changes nothing by that', async () => {
      const before = await stage.count();
      await host.checkRights();
      await expect(stage.lesser?.reader.checkRights()).rejects.toMatchObject({
        reason: 'ApiPermissionDenied',
        message: expect.stringContaining('the credential needs'),
      });
      await expect(stage.lesser?.wrong.checkRights()).rejects.toMatchObject({ reason: 'ApiAuthenticationFailed' });
      expect(await stage.count()).toBe(before);
    });
  });
}
