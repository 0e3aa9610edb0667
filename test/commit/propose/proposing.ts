import { parse, stringify } from 'yaml';
import { MINUTE } from '#core/data';
import { claimBindingSlot, proposalReportSlot } from '#core/state';
import { MemoryHost } from '../../support/hosts/memory-host.ts';
import { BRANCH, MemoryBranch, pathOf } from '../memory-branch.ts';

// By default Backflow's branch is `main`, and its base `trunk`, which the provider does not allow pushes to.

export const configMapText = (name: string, data: object) =>
  stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'shop' }, data });

/** The ConfigMaps `a`, `b` and `c`, which are in the base and in the cluster at the start. */
export const START = { x: '1', z: '1' };
export const SEEDED = Object.fromEntries(['a', 'b', 'c'].map((name) => [pathOf(name), configMapText(name, START)]));

/** A committer whose branch has pull requests, and what tests do to it, whatever its repository and host are. */
export async function committer({ settings = {}, push = {}, name = 'main', base = 'trunk' } = {}) {
  const branch = await MemoryBranch.open({
    spec: { branch: name, base, pullRequests: { type: 'gitea', ...settings } },
    push,
  });
  const provider = 'shop/GitProvider/repo';
  const allow = (...allowedBranches: string[]) =>
    branch.specs.set(provider, { ...branch.specs.get(provider), allowedBranches });
  allow(name, `${name}-proposal-*`);

  /** Answers timers until only the look at open pull requests is left. */
  async function rest(after = 1000) {
    await branch.ring(after);
    for (let rings = 0; branch.wakeAt % MINUTE > 0 && branch.wakeAt < branch.now + MINUTE / 2; rings++) {
      if (rings > 100) throw new Error('the committer does not come to rest');
      await branch.ring(Math.max(1000, branch.wakeAt - branch.now));
    }
  }
  const liveData = (name: string) => branch.live.get(`configmaps/shop/${name}`)?.data;
  const change = (user: string, name: string, data: object) =>
    branch.journal([branch.write(user, name, { ...liveData(name), ...data })]);
  return {
    branch,
    allow,
    rest,
    change,
    /** Lets the next look at the host come. */
    look: () => rest(MINUTE),
    /** Sets some keys of a ConfigMap in the cluster. */
    async edit(user: string, name: string, data: object) {
      await change(user, name, data);
      await rest();
    },
    async seed() {
      await branch.journal(['a', 'b', 'c'].map((name) => branch.write('carol', name, START)));
      await rest();
    },
    editSpec: (spec: object) => branch.specs.set(BRANCH, { ...branch.specs.get(BRANCH), ...spec }),
    report: () => branch.state.get(proposalReportSlot('uid-live')),
    events: () => branch.events.map(({ reason }) => reason),
    async claim() {
      branch.editTarget({ applierClaimRef: { kind: 'FluxClaim', name: 'apps' } });
      const applier = { kind: 'Flux', namespace: 'shop', name: 'apps' };
      await branch.state.put(claimBindingSlot('uid-live'), { claim: 'shop/FluxClaim/apps', applier, transforms: [] });
    },
  };
}

/** That, with a repository and a host in memory. A merge there is a squash. */
export async function proposing({ files = SEEDED, seed = true, ...options } = {}) {
  const team = await committer(options);
  const { repository, services } = team.branch;
  const filesOf = (name: string) => repository.log(repository.refs.get(`refs/heads/${name}`) ?? '')[0]?.files ?? {};
  const host = new MemoryHost({
    tip: (name) => repository.tip(name),
    async merge({ head }) {
      const { mergeBase } = await repository.divergence(head, await repository.tip('trunk'));
      const [before, after] = [mergeBase, head].map((commit) => repository.log(commit)[0].files);
      const changed = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
      repository.commit(Object.fromEntries(changed.map((path) => [path, after[path] ?? null])), 'trunk');
    },
  });
  services.remotes.pullRequests = async () => host;
  repository.commit({ 'README.md': 'Shop\n', ...files }, 'trunk');
  if (seed) await team.seed();

  /** `author: subject` of the commits that a branch has beyond the base's tip, oldest first. */
  function commitsOn(name: string) {
    const log = repository.log(repository.refs.get(`refs/heads/${name}`));
    const end = log.findIndex(({ oid }) => oid === repository.refs.get('refs/heads/trunk'));
    if (end < 0) return ['not on the tip of the base'];
    return log
      .slice(0, end)
      .map(({ author, message }) => `${author}: ${message.split('\n')[0]}`)
      .reverse();
  }
  return {
    ...team,
    host,
    repository,
    filesOf,
    dataOn: (name: string, object = 'a') => parse(filesOf(name)[pathOf(object)] ?? '')?.data,
    pull: (number: number) => host.store.pulls[number - 1],
    /** By number, the commits of the open pull requests. */
    open: async () =>
      Object.fromEntries((await host.store.list('open')).map(({ number, branch }) => [number, commitsOn(branch)])),
    proposalBranches: () => [...repository.refs.keys()].filter((ref) => ref.includes('-proposal-')),
    async pushTo(name: string, object: string, data: object) {
      repository.commit({ [pathOf(object)]: configMapText(object, data) }, name);
      await team.rest();
    },
  };
}

/**
 * Makes the committer die between two of its steps: writes about proposals, pushes and writes to the host. Once it is
 * dead, all that it tries fails, and it is started again.
 */
export function killer(branch: MemoryBranch, diesBetween: (last: string, next: string) => boolean) {
  let last = 'start';
  let isDead = false;
  const deaths: string[] = [];
  function step(next: string) {
    if (!isDead && diesBetween(last, next)) {
      isDead = true;
      deaths.push(`${last} | ${next}`);
    }
    if (isDead) throw new Error('The function has died');
    last = next;
  }
  branch.beforeWrite = (key) => {
    const item = /^proposals#\S+ ([a-z]+)|(write-budgets)/.exec(key);
    if (item) step(`store ${item[1] ?? item[2]}`);
    else if (isDead) throw new Error('The function has died');
  };
  const guarded = (target, names: string[]) =>
    new Proxy(target, {
      get: (_, name: string) =>
        typeof target[name] !== 'function'
          ? target[name]
          : (...args) => {
              if (names.includes(name)) step(name);
              return target[name](...args);
            },
    });
  const { remotes } = branch.services;
  const { repository, pullRequests } = remotes;
  remotes.repository = async () => guarded(await repository(), ['push']);
  remotes.pullRequests = async () =>
    guarded(await pullRequests(), ['open', 'update', 'close', 'comment', 'addLabels', 'addReviewers', 'autoMerge']);
  const ring = branch.ring.bind(branch);
  branch.ring = async (...args) => {
    await ring(...args);
    while (isDead) {
      [isDead, last] = [false, 'start'];
      // The first may only count the interruption, and back off.
      for (const _ of [1, 2]) if (!isDead) await ring(10 * MINUTE);
    }
  };
  return deaths;
}
