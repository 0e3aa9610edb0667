// A small campaign in memory: one object is edited, deleted and made again while its events are lost, late and cut.
import { expect, it } from 'vitest';
import { timestamp } from '#core/data';
import { randomStream } from '../chaos/random.ts';
import { MemoryBranch, pathOf } from './memory-branch.ts';
import { bodiless } from './model.ts';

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
  const acts = [];

  function request(user: string) {
    if (branch.live.size === 0 || random.chance(0.5)) return branch.write(user, 'a', { x: `${acts.length}` });
    const one = branch.delete(user, 'a');
    if (random.chance(0.85)) return one;
    const all = { object: { ...one.object, name: '' }, request: { ...one.request, verb: 'deletecollection' } };
    return { op: 'collection', cause: 'delete-collection', ...all };
  }

  function act(duringRead = false) {
    if (acts.length >= REQUESTS) return;
    const made = request(random.pick(USERS));
    const change = made.op !== 'collection' && random.chance(cutShare) ? bodiless(made) : made;
    const delay = random.chance(0.7) ? random.below(2500) : random.pick([8000, 30_000, Number.POSITIVE_INFINITY]);
    acts.push({ ...made.request, change, due: branch.now + delay, uid: made.body?.metadata.uid, duringRead });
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
  while (acts.length < REQUESTS || acts.some(({ due, arrived }) => Number.isFinite(due) && !arrived)) {
    if (random.chance(0.6)) act();
    branch.now += random.below(2500);
    for (const one of acts.filter(({ due, arrived }) => due <= branch.now && !arrived)) {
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
  return acts.flatMap(({ auditId, user, verb, uid, startedAt, arrived, duringRead }, index) => {
    const label = `seed ${seed}: ${auditId}`;
    const listing = commits.filter(({ message }) => new RegExp(`Audit-Id: ${auditId}$`, 'm').test(message));
    if (listing.length > 1) return `${label} is doubled`;
    const corrected = commits.find(({ oid }) => listing[0]?.message.includes(`Committed-In: ${oid}`));
    const state = stateOf(corrected?.files[pathOf('a')]);
    if (state > index && acts[state].uid !== uid) return `${label} is credited with a later object`;

    if (!arrived || listing.length > 0 || held[index]?.includes(user)) return [];
    if (notices.some((text) => text.startsWith(user) && text.includes(timestamp(startedAt)))) return [];
    // Without a version, nothing says on which side of a read it fell, so a neighbouring commit may name its user.
    if (duringRead && textOf(commits).includes(user)) return [];
    const created = acts.findLastIndex((one, at) => at < index && one.verb === 'create');
    const isUnheardOf = acts.slice(Math.max(0, created), index).every((one) => !(one.arrived <= arrived));
    return verb === 'deletecollection' && isUnheardOf ? [] : `${label} is named nowhere`;
  });
}

it('names each change whose event arrives, once, in a commit or a notice', { timeout: SEEDS * 1000 }, async () => {
  const faults = [];
  for (let seed = 0; seed < SEEDS; seed++) faults.push(...(await faultsOf(seed)));
  expect(faults).toEqual([]);
});
