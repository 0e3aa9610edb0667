import { describe, expect, it } from 'vitest';
import { MINUTE, timestamp } from '#core/data';
import { HostError } from '#core/hosts';
import { pathOf } from '../memory-branch.ts';
import { configMapText, proposing, SEEDED, START } from './proposing.ts';

const FLUX = 'system:serviceaccount:flux-system:kustomize-controller';
const KUSTOMIZATION = 'live/kustomization.yaml';
const states = ({ host }) => host.store.pulls.map(({ state }) => state);

/** A cluster whose objects Flux applies from the base, with no claim. */
async function besideFlux() {
  const team = await proposing({ seed: false });
  async function write(user: string, data: object, name = 'a') {
    const change = team.branch.write(user, name, data);
    const manager = user === FLUX ? 'kustomize-controller' : 'kubectl-edit';
    const fieldsV1 = { 'f:data': Object.fromEntries(Object.keys(data).map((key) => [`f:${key}`, {}])) };
    Object.assign(change.body.metadata, {
      labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps', 'kustomize.toolkit.fluxcd.io/namespace': 'shop' },
      managedFields: [{ manager, operation: 'Update', time: timestamp(team.branch.now), fieldsV1 }],
    });
    await team.branch.journal([change]);
    await team.rest();
  }
  for (const name of ['a', 'b', 'c']) await write(FLUX, START, name);
  return { ...team, write };
}

describe('a proposal brings no old value back', () => {
  it('from an edit that was half undone', async () => {
    const team = await proposing();
    await team.edit('alice', 'a', { x: '2', z: '2' });
    await team.edit('alice', 'a', { x: '1' });
    await team.pushTo('trunk', 'a', { x: '7', z: '1' });
    expect(team.dataOn(team.pull(1).branch)).toEqual({ x: '7', z: '2' });
  });

  it('from an edit of which the base took a half, and changed that again', async () => {
    const team = await proposing();
    await team.edit('alice', 'a', { x: '2', z: '2' });
    for (const x of ['2', '3']) await team.pushTo('trunk', 'a', { x, z: '1' });
    expect(team.dataOn(team.pull(1).branch)).toEqual({ x: '3', z: '2' });
    await team.edit('alice', 'a', { x: '9' });
    expect(team.dataOn(team.pull(1).branch)).toEqual({ x: '9', z: '2' });
  });

  it.each(['before', 'after'])('from an edit that is undone %s the base changes its field', async (when) => {
    const team = await proposing();
    await team.edit('alice', 'a', { x: '2' });
    team.host.outage(true);
    const steps = [() => team.edit('alice', 'a', { x: '1' }), () => team.pushTo('trunk', 'a', { x: '7', z: '1' })];
    for (const step of when === 'before' ? steps : steps.toReversed()) await step();
    team.host.outage(false);
    await team.rest(5 * MINUTE);
    expect([states(team), team.dataOn('main').x]).toEqual([['closed'], '7']);
  });

  it("but keeps an edit that takes the base's change back", async () => {
    const team = await proposing();
    await team.edit('alice', 'a', { x: '2' });
    await team.pushTo('trunk', 'a', { x: '1', z: '7' });
    await team.branch.journal([team.branch.write(FLUX, 'a', { x: '2', z: '7' })]);
    await team.edit('alice', 'a', { z: '1' });
    await team.edit('alice', 'a', { x: '1' });
    expect(team.dataOn(team.pull(1).branch)).toEqual(START);
  });

  it.each(['before', 'after'])('from a rejected edit that Flux undoes %s the closing', async (when) => {
    const team = await besideFlux();
    await team.write('alice', { x: '2', z: '1' });
    const steps = [() => team.write(FLUX, START), () => team.host.store.close(1).then(team.look)];
    for (const step of when === 'before' ? steps : steps.toReversed()) await step();
    expect([(await team.report()).rejected, team.dataOn('main')]).toEqual([[], START]);
    await team.write('bob', { x: '1', z: '2' });
    expect(await team.open()).toEqual({ 2: ['bob: Update ConfigMap shop/a: data.z'] });
  });

  it('after a reviewer corrects a new object, and an inventory comes before Flux does', async () => {
    const team = await besideFlux();
    await team.edit('alice', 'new', { x: '2' });
    await team.pushTo(team.pull(1).branch, 'new', { x: '5' });
    await team.host.store.merge(1);
    await team.rest();
    await team.branch.journalCycle();
    await team.rest();
    expect((await team.branch.targetProgress()).review).toMatchObject({ ahead: 1 });
    expect([team.dataOn('main', 'new'), states(team)]).toEqual([{ x: '5' }, ['merged']]);
  });

  it("or a second proposal, when Backflow's branch is deleted and restored", async () => {
    const team = await proposing();
    await team.edit('alice', 'a', { x: '2' });
    team.repository.refs.delete('refs/heads/main');
    await team.branch.ring(1000, team.branch.now + 1000);
    await team.rest();
    expect([await team.open(), team.dataOn('main').x]).toEqual([
      { 1: ['alice: Update ConfigMap shop/a: data.x'] },
      '2',
    ]);
    await team.host.store.merge(1);
    await team.rest();
    expect([states(team), team.filesOf('main')]).toEqual([['merged'], team.filesOf('trunk')]);
  });
});

describe('an undoing is told by meaning', () => {
  it('when it cost a comment, which the branch gets back', async () => {
    const text = SEEDED[pathOf('a')].replace('x: "1"', "x: '1' # why");
    const team = await proposing({ files: { ...SEEDED, [pathOf('a')]: text } });
    await team.branch.journal([team.branch.write('alice', 'a', { z: '1' })]);
    await team.rest();
    await team.edit('alice', 'a', { x: '1' });
    expect([states(team), team.filesOf('main')[pathOf('a')]]).toEqual([['closed'], text]);
  });

  it('when a kustomization lists the object in another place afterwards', async () => {
    const resources = ['a', 'b', 'c'].map((name) => `- shop/configmaps/${name}.yaml\n`).join('');
    const team = await proposing({ files: { ...SEEDED, [KUSTOMIZATION]: `resources:\n${resources}` } });
    await team.branch.journal([team.branch.delete('alice', 'a')]);
    await team.rest();
    await team.edit('alice', 'a', START);
    expect([states(team), team.filesOf('main')]).toEqual([['closed'], team.filesOf('trunk')]);
  });
});

describe('the end of a proposal', () => {
  it('puts back an object that was deleted and made again, under a claim', async () => {
    const team = await proposing();
    await team.claim();
    await team.branch.journal([team.branch.delete('alice', 'a')]);
    await team.edit('alice', 'a', { x: '2', z: '1' });
    await team.host.store.close(1);
    await team.look();
    expect([team.dataOn('main'), (await team.report()).rejection]).toEqual([START, team.pull(1).branch]);
  });

  it('shows a new object that a reviewer left out as rejected drift', async () => {
    const team = await proposing();
    for (const name of ['kept', 'debug']) await team.edit('alice', name, START);
    team.repository.commit({ [pathOf('debug')]: null }, team.pull(1).branch);
    await team.host.store.merge(1);
    await team.rest();
    expect([(await team.report()).rejected, await team.open()]).toMatchObject([
      [{ object: 'ConfigMap shop/debug' }],
      {},
    ]);
  });

  it("is not asked of the host for someone else's commit", async () => {
    const team = await proposing({ settings: { autoMerge: true } });
    await team.edit('alice', 'a', { x: '2' });
    team.repository.commit({ 'ci/deploy.sh': 'other\n' }, team.pull(1).branch);
    team.host.store.checksPending = false;
    await team.edit('alice', 'b', { x: '2' });
    expect([team.dataOn(team.pull(1).branch, 'b').x, states(team)]).toEqual(['2', ['open']]);
  });
});

describe('a host that fails', () => {
  it('by hanging gets one call at a time', async () => {
    const team = await proposing();
    for (const name of ['a', 'b', 'c']) await team.edit(`user-${name}`, name, { x: '2' });
    let calls = 0;
    team.host.checkRights = async () => {
      calls++;
      throw new HostError('ApiUnreachable', 'No answer in 10 s');
    };
    await team.branch.ring(MINUTE);
    expect([calls, team.branch.wakeAt > team.branch.now]).toEqual([1, true]);
  });

  it('while a branch is deleted gets that again', async () => {
    const team = await proposing();
    team.host.outage(true);
    await team.edit('alice', 'a', { x: '2' });
    team.repository.refs.delete(team.proposalBranches()[0]);
    team.host.outage(false);
    for (const _ of [1, 2, 3]) await team.rest(5 * MINUTE);
    expect(Object.keys(await team.open())).toEqual(['1']);
  });
});

describe('a proposal follows', () => {
  it('a deleted object that the base moves', async () => {
    const team = await proposing();
    await team.branch.journal([team.branch.delete('alice', 'a')]);
    await team.rest();
    team.repository.commit({ [pathOf('a')]: null, 'live/moved.yaml': SEEDED[pathOf('a')] }, 'trunk');
    await team.rest();
    const { 'live/moved.yaml': _, ...rest } = team.filesOf('trunk');
    expect([states(team), team.filesOf(team.pull(1).branch)]).toEqual([['open'], rest]);
  });

  it('an edited object that the base removes from a kustomization', async () => {
    const listing = (...names) => `resources:\n${names.map((name) => `- shop/configmaps/${name}.yaml\n`).join('')}`;
    const team = await proposing({ files: { ...SEEDED, [KUSTOMIZATION]: listing('a', 'b', 'c') } });
    await team.edit('alice', 'a', { x: '2' });
    team.repository.commit({ [pathOf('a')]: null, [KUSTOMIZATION]: listing('b', 'c') }, 'trunk');
    await team.rest();
    expect(team.filesOf(team.pull(1).branch)).toEqual(team.filesOf('main'));
    expect(team.filesOf('main')[KUSTOMIZATION]).toContain('configmaps/a.yaml');
  });

  it('a new object that the base gains in another file', async () => {
    const team = await proposing();
    await team.edit('alice', 'new', { x: '2' });
    team.repository.commit({ 'live/new.yaml': configMapText('new', { x: '5' }) }, 'trunk');
    await team.rest();
    const expected = { ...team.filesOf('trunk'), 'live/new.yaml': configMapText('new', { x: '2' }) };
    expect(team.filesOf(team.pull(1).branch)).toEqual(expected);
  });
});
