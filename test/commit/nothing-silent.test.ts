// A small campaign in memory: one object is edited, deleted, also with its namespace, and made again, while its events
// are lost, late and cut, and inventories look on.
import { expect, it } from 'vitest';
import { timestamp } from '#core/data';
import { randomStream } from '../chaos/random.ts';
import { MemoryBranch, pathOf } from './memory-branch.ts';
import { bodiless, OBJECT } from './model.ts';

const SEEDS = Number(process.env.SILENT_SEEDS ?? 120);
const USERS = ['alice', 'bob', 'carol'];
const REQUESTS = 7;

/** Gives the branch when all has come to rest, and the requests in order. Each write sets `x` to its own index. */
async function play(seed: number) {
  const random = randomStream(seed, 'requests');
  const branch = await MemoryBranch.open();
  branch.specs.get('shop/KubeProvider/prod').audit.grace = '5s';
  await branch.deliveriesAreLate(3000);
  const cutShare = random.pick([0.2, 1]);
  const namespaceShare = random.pick([0, 0.7]);
  const foundShare = random.pick([0, 0.3]);
  const acts = [];

  /** What no user asked for: the namespace controller's events, and inventories' findings. */
  const others = [];
  const dueAt = () =>
    branch.now + (random.chance(0.7) ? random.below(2500) : random.pick([8000, 30_000, Number.POSITIVE_INFINITY]));

  function asCollection({ object, request }) {
    const all = { object: { ...object, name: '' }, request: { ...request, verb: 'deletecollection' } };
    return { op: 'collection', cause: 'delete-collection', ...all };
  }

  function deleteNamespace(one) {
    const { auditId, endedAt } = one.request;
    const times = { startedAt: endedAt + 10, endedAt: endedAt + 20 };
    const request = { auditId: `${auditId}c`, verb: 'deletecollection', user: 'system:x', controller: 'namespace' };
    const emptying = { ...one, request: { ...request, ...times } };
    others.push({ change: random.chance(cutShare) ? asCollection(emptying) : emptying, due: dueAt() });
    const object = { group: '', resource: '', namespace: 'shop', name: '' };
    const uid = random.chance(cutShare) ? undefined : `namespace-${auditId}`;
    return { op: 'collection', cause: 'namespace-delete', object, request: one.request, uid };
  }

  function request(user: string) {
    if (branch.live.size === 0 || random.chance(0.5)) return branch.write(user, 'a', { x: `${acts.length}` });
    const one = branch.delete(user, 'a');
    if (random.chance(namespaceShare)) return deleteNamespace(one);
    return random.chance(0.85) ? one : asCollection(one);
  }

  function act(duringRead = false) {
    if (acts.length >= REQUESTS) return;
    const readAt = branch.now;
    const made = request(random.pick(USERS));
    const change = made.op !== 'collection' && random.chance(cutShare) ? bodiless(made) : made;
    const { uid, resourceVersion } = made.body?.metadata ?? {};
    acts.push({ ...made.request, change, due: dueAt(), uid, duringRead });
    if (!random.chance(foundShare)) return;
    const found = uid
      ? { op: 'found', uid, resourceVersion, body: made.body, readAt: random.pick([readAt, branch.now]) }
      : { op: 'missed', readAt: branch.now };
    acts.at(-1).duringRead ||= found.readAt === readAt;
    others.push({ change: { ...found, object: OBJECT }, due: branch.now + 500 });
  }

  const { cluster } = branch.services.remotes;
  branch.services.remotes.cluster = async () => {
    while (acts.length < REQUESTS && random.chance(0.3)) act(true);
    return cluster();
  };
  if (random.chance(0.5)) {
    await branch.journal([branch.write('admin', 'a', {})]);
    await branch.settle();
  }
  while (acts.length < REQUESTS || [...acts, ...others].some(({ due, arrived }) => Number.isFinite(due) && !arrived)) {
    if (random.chance(0.6)) act();
    branch.now += random.below(2500);
    for (const one of [...acts, ...others].filter(({ due, arrived }) => due <= branch.now && !arrived)) {
      one.arrived = branch.now;
      await branch.journal([one.change]);
    }
    if (random.chance(0.4)) await branch.ring();
  }
  await branch.settle();
  return { branch, acts };
}

/** The index of the request that wrote this file. */
const stateOf = (file = '') => Number(/x: "(\d+)/.exec(file)?.[1] ?? -1);
const textOf = (commits) => commits.map(({ author, message }) => `${author} ${message}`).join();

/** For each request, the text of the commit that first holds it, and of those that correct that one. */
function holders(commits, acts) {
  const texts: string[] = [];
  let before: string | undefined;
  for (const commit of commits.toReversed()) {
    const file = commit.files[pathOf('a')];
    if (file === before) continue;
    before = file;
    const last = file ? stateOf(file) : acts.findIndex(({ verb }, at) => at >= texts.length && /^delete/.test(verb));
    const naming = commits.filter(({ oid, message }) => oid === commit.oid || message.includes(`In: ${commit.oid}`));
    while (texts.length <= last) texts.push(textOf(naming));
  }
  return texts;
}

async function faultsOf(seed: number) {
  const { branch, acts } = await play(seed);
  const commits = branch.repository.log();
  const notices = (await branch.notices()).map(({ message }) => message);
  const held = holders(commits, acts);
  return acts.flatMap(({ auditId, user, change, uid, startedAt, arrived, duringRead }, index) => {
    const label = `seed ${seed}: ${auditId}`;
    const listing = commits.filter(({ message }) => new RegExp(`Audit-Id: ${auditId}$`, 'm').test(message));
    if (listing.length > 1) return `${label} is doubled`;
    const corrected = commits.find(({ oid }) => listing[0]?.message.includes(`Committed-In: ${oid}`));
    const state = stateOf(corrected?.files[pathOf('a')]);
    if (state > index && acts[state].uid !== uid) return `${label} is credited with a later object`;

    // The delete of many objects is not named for one whose other events have not come.
    const created = acts.findLastIndex((one, at) => at < index && one.verb === 'create');
    const isUnheardOf =
      change.op === 'collection' && acts.slice(Math.max(0, created), index).every((one) => !(one.arrived <= arrived));
    const isLast = index === acts.length - 1;
    if (isLast && arrived && stateOf(branch.files[pathOf('a')]) !== (uid ? index : -1)) return `${label} is lost`;
    if (!arrived || listing.length > 0 || held[index]?.includes(user)) return [];
    if (notices.some((text) => text.startsWith(user) && text.includes(timestamp(startedAt)))) return [];
    // Without a version, nothing says on which side of a read it fell, so a neighbouring commit may name its user.
    if (duringRead && textOf(commits).includes(user)) return [];
    return isUnheardOf ? [] : `${label} is named nowhere`;
  });
}

it('names each change whose event arrives, once, in a commit or a notice', { timeout: SEEDS * 1000 }, async () => {
  const faults = [];
  for (let seed = 0; seed < SEEDS; seed++) faults.push(...(await faultsOf(seed)));
  expect(faults).toEqual([]);
});
