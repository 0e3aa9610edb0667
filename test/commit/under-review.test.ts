import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { timestamp } from '#core/data';
import { overriddenSlot, partitions, targetProgressSlot } from '#core/state';
import { deliverInTurn, MemoryBranch, pathOf } from './memory-branch.ts';

const FLUX = 'system:serviceaccount:flux-system:kustomize-controller';
const CLAIMED = { applierClaimRef: { kind: 'FluxClaim', name: 'claim' } };
const file = (name: string, data: object) => ({
  [pathOf(name)]: stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'shop' }, data }),
});

/** Flux has applied the ConfigMap `a` from the base `trunk`. */
async function applied(target = {}) {
  const branch = await MemoryBranch.open({ spec: { base: 'trunk' }, target });
  /** A write to an object that Flux has labelled. Its writer comes to own all the data. */
  function write(user: string, data: object, name = 'a') {
    const change = branch.write(user, name, data);
    const manager = user === FLUX ? 'kustomize-controller' : 'kubectl-edit';
    const fieldsV1 = { 'f:data': Object.fromEntries(Object.keys(data).map((key) => [`f:${key}`, {}])) };
    Object.assign(change.body.metadata, {
      labels: { 'kustomize.toolkit.fluxcd.io/name': 'app', 'kustomize.toolkit.fluxcd.io/namespace': 'shop' },
      managedFields: [{ manager, operation: 'Update', time: timestamp(branch.now), fieldsV1 }],
    });
    return change;
  }
  branch.repository.commit(file('a', { x: '1', z: '1' }), 'trunk');
  await deliverInTurn(branch, write(FLUX, { x: '1', z: '1' }));
  return {
    branch,
    write: (...args: Parameters<typeof write>) => deliverInTurn(branch, write(...args)),
    dataOf: (name = 'a') => parse(branch.files[pathOf(name)] ?? '')?.data,
    async atRisk() {
      await branch.journalCycle({ barrier: `barrier-${branch.now}` });
      await branch.settle();
      return (await branch.targetProgress()).underReview.objects.map((object) => object.split('/').at(-1));
    },
    override: () => branch.state.put(overriddenSlot('uid-live'), { at: branch.now + 1, commit: 'any' }),
  };
}

describe('an apply of the base', () => {
  it('would undo an edit or a delete until the base has it, and never a new object', async () => {
    const { branch, write, atRisk } = await applied(CLAIMED);
    await deliverInTurn(branch, branch.write('alice', 'new', { x: '1' }));
    expect(await atRisk()).toEqual([]);
    await write('alice', { x: '2', z: '1' });
    expect(await atRisk()).toEqual(['a']);
    branch.repository.commit(file('a', { z: '2', x: '2' }), 'trunk');
    expect(await atRisk()).toEqual([]);
    await deliverInTurn(branch, branch.delete('bob', 'a'));
    expect(await atRisk()).toEqual(['a']);
  });

  it('would undo an edit of an object that the base has removed', async () => {
    const { branch, write, atRisk } = await applied(CLAIMED);
    await write('alice', { x: '2', z: '1' });
    branch.repository.commit({ [pathOf('a')]: null }, 'trunk');
    expect(await atRisk()).toEqual(['a']);
  });

  it('would undo a hot-fix that became values, which no object’s document shows', async () => {
    const { branch, atRisk } = await applied(CLAIMED);
    const values = (replicas: number) => ({ 'live/values.yaml': `replicas: ${replicas}\n` });
    branch.repository.commit(values(1), 'trunk');
    await branch.settle();
    branch.repository.commit(values(5));
    expect(await atRisk()).toEqual([]);
    const claim = { wanted: { Values: branch.now + 1 }, overwritten: [] };
    const slot = targetProgressSlot(partitions.ledger('uid-live', 'uid-prod'));
    await branch.state.put(slot, { ...(await branch.targetProgress()), claim });
    expect([await atRisk(), await atRisk()]).toEqual([['values.yaml'], ['values.yaml']]);
    branch.repository.commit(values(5), 'trunk');
    expect(await atRisk()).toEqual([]);
  });

  it('does not undo an edit twice, unless it is made again, and leaves it in the branch', async () => {
    const { write, atRisk, override, dataOf } = await applied(CLAIMED);
    await write('alice', { x: '2', z: '1' });
    await override();
    await write(FLUX, { x: '1', z: '1' });
    expect([await atRisk(), dataOf()]).toEqual([[], { x: '2', z: '1' }]);
    await write('bob', { x: '1', z: '2' });
    await write('bob', { x: '1', z: '1' });
    expect(await atRisk()).toEqual([]);
    await write('alice', { x: '2', z: '1' });
    expect(await atRisk()).toEqual(['a']);
  });
});

describe('an applier that no claim holds', () => {
  it('does not take an edit under review off the branch, and neither does a later edit', async () => {
    const { branch, write, dataOf } = await applied();
    await write('alice', { x: '2', z: '1' });
    await write(FLUX, { x: '1', z: '1' });
    await write('bob', { x: '1', z: '2' });
    await branch.journalCycle();
    await branch.settle();
    expect(dataOf()).toEqual({ x: '2', z: '2' });
    expect(branch.log.map((line) => line.split(':')[0])).toEqual(['person', 'alice', 'bob']);
  });

  it('does not bring back the file of a delete under review', async () => {
    const { branch, write, dataOf } = await applied();
    await deliverInTurn(branch, branch.delete('alice', 'a'));
    await write(FLUX, { x: '1', z: '1' });
    expect([(await branch.ledger())[0].live, dataOf()]).toEqual([expect.anything(), undefined]);
  });

  it('removes no file of the base when it replaces an object that the mirror first wrote', async () => {
    const { branch, dataOf } = await applied();
    await deliverInTurn(branch, branch.write('alice', 'new', { x: '1' }));
    branch.repository.commit(file('new', { x: '1' }), 'trunk');
    await deliverInTurn(branch, branch.delete(FLUX, 'new'));
    expect([await branch.entries(), dataOf('new')]).toEqual([[], { x: '1' }]);
  });

  it('is still mirrored for what it applies from elsewhere', async () => {
    const { write, dataOf } = await applied();
    await write(FLUX, { x: '1' }, 'other');
    await write(FLUX, { x: '2' }, 'other');
    expect(dataOf('other')).toEqual({ x: '2' });
  });
});
