import { describe, expect, it } from 'vitest';
import { MemoryBranch, pathOf } from './memory-branch.ts';
import { bodiless } from './model.ts';

const CREATED = 'alice: Create ConfigMap shop/a';
const UPDATED = 'bob: Update ConfigMap shop/a: data.x';

/** A branch on which alice's ConfigMap `a` is published. */
async function published(options = {}) {
  const branch = await MemoryBranch.open(options);
  await branch.journal([branch.write('alice', 'a', { x: '1' })]);
  await branch.ring();
  return branch;
}

describe('a round', () => {
  it("makes each author's commit in one push, and then empties the journal", async () => {
    const branch = await MemoryBranch.open();
    await branch.journal([branch.write('alice', 'a', { x: '1' }), branch.write('bob', 'a', { x: '2' })]);
    await branch.ring();
    expect([branch.log, branch.repository.pushes]).toEqual([[CREATED, UPDATED], 1]);
    expect(branch.files[pathOf('a')]).toContain('x: "2"');
    expect([await branch.entries(), await branch.intents(), branch.wakeAt]).toEqual([[], [], undefined]);
    const [{ history }] = await branch.ledger();
    expect(history.map(({ commit }) => commit).reverse()).toEqual(branch.repository.log().map(({ oid }) => oid));
  });

  it('pushes nothing for a repeated delivery', async () => {
    const branch = await MemoryBranch.open();
    const change = branch.write('alice', 'a', { x: '1' });
    for (let delivery = 0; delivery < 2; delivery++) {
      await branch.journal([change]);
      await branch.ring();
    }
    expect([branch.log, branch.repository.pushes, await branch.entries()]).toEqual([[CREATED], 1, []]);
  });

  it('reads an object back when its event has no body', async () => {
    const branch = await published();
    await branch.journal([bodiless(branch.write('bob', 'a', { x: '2' }))]);
    await branch.ring();
    expect(branch.log).toEqual([CREATED, UPDATED]);
    expect(branch.repository.log()[0].message).toContain('Backflow-Evidence: read-back');
  });

  it('sets a refused object aside with its later changes, and publishes them once the file is mended', async () => {
    const branch = await published();
    const file = branch.files[pathOf('a')];
    branch.repository.commit({ [pathOf('a')]: `${file}broken: [` });
    await branch.journal([
      branch.write('bob', 'a', { x: '2' }),
      branch.write('carol', 'a', { x: '3' }),
      // It edits nothing, so nothing refuses it. Taken now, it would make the other two look stale.
      branch.write('dave', 'a', { x: '3' }),
      branch.write('carol', 'b', {}),
    ]);
    await branch.ring();
    expect(branch.log.slice(2)).toEqual(['carol: Create ConfigMap shop/b']);
    expect(Object.keys((await branch.targetProgress()).setAside)).toEqual(['configmaps/shop/a']);

    branch.repository.commit({ [pathOf('a')]: file });
    await branch.ring(branch.wakeAt - branch.now);
    expect(branch.log.slice(4)).toEqual([UPDATED, 'carol: Update ConfigMap shop/a: data.x']);
    expect([(await branch.targetProgress()).setAside, await branch.entries()]).toEqual([{}, []]);
  });

  it("publishes the other targets without any of a failed lane's edits", async () => {
    const branch = await MemoryBranch.open();
    await branch.addTarget('other');
    const { checkout } = branch.repository;
    branch.repository.checkout = async (parent) => {
      const builder = await checkout.call(branch.repository, parent);
      const { commit } = builder;
      builder.commit = (options) =>
        options.message.includes('shop/live') ? Promise.reject(new Error('odd')) : commit(options);
      return builder;
    };
    const change = branch.write('alice', 'a', { x: '1' });
    await Promise.all(['live', 'other'].map((target) => branch.journal([change], { target })));
    await branch.ring();
    expect(Object.keys(branch.files)).toEqual([pathOf('a', 'other')]);
    expect((await branch.progress()).laneFailures).toMatchObject({ 'uid-live': { reason: 'InternalError' } });
    expect([(await branch.entries()).length, branch.wakeAt]).toEqual([1, branch.now + 1000]);
  });

  it("repairs a document that a person changed, at the next inventory's report", async () => {
    const branch = await published();
    const file = branch.files[pathOf('a')];
    branch.repository.commit({ [pathOf('a')]: file.replace('"1"', '"9"') });
    await branch.journalCycle();
    await branch.ring();
    expect([branch.log.at(-1), branch.files[pathOf('a')]]).toEqual([
      'Unknown: Restore ConfigMap shop/a to match shop/prod',
      file,
    ]);
  });

  it("keeps a claimed applier's delete out of Git, and asks for an apply", async () => {
    const branch = await published({ target: { applierClaimRef: { kind: 'FluxClaim', name: 'flux' } } });
    expect((await branch.targetProgress()).claim.wanted).toEqual({ Adoption: branch.now });
    await branch.journal([branch.delete('system:serviceaccount:flux-system:kustomize-controller', 'a')]);
    await branch.ring();
    expect([branch.log, (await branch.targetProgress()).claim.wanted.Repair]).toEqual([[CREATED], branch.now]);
  });
});

describe('a lost race', () => {
  it("is tried again on top of the winner's commit", async () => {
    const branch = await published();
    const { foreignMark } = await branch.progress();
    branch.repository.faults.push(() => branch.repository.commit({ 'README.md': 'hello' }));
    await branch.journal([branch.write('bob', 'a', { x: '2' })]);
    await branch.ring();
    expect([branch.log, await branch.intents()]).toEqual([[CREATED, 'person: Edit by hand', UPDATED], []]);
    expect((await branch.progress()).foreignMark).not.toBe(foreignMark);
  });

  it('is given up after three, with the changes still in the journal', async () => {
    const branch = await published();
    for (const text of ['1', '2', '3'])
      branch.repository.faults.push(() => branch.repository.commit({ 'README.md': text }));
    await branch.journal([branch.write('bob', 'a', { x: '2' })]);
    await branch.ring();
    expect([branch.log.includes(UPDATED), branch.wakeAt]).toEqual([false, branch.now + 1000]);
    await branch.ring(1000);
    expect(branch.log.at(-1)).toBe(UPDATED);
  });

  it('obeys a policy that was tightened meanwhile', async () => {
    const branch = await published();
    branch.repository.faults.push(() => {
      branch.repository.commit({ 'README.md': 'hello' });
      branch.editTarget({ prune: { mode: 'Never' } });
    });
    await branch.journal([branch.delete('bob', 'a')]);
    await branch.ring();
    expect([pathOf('a') in branch.files, await branch.entries()]).toEqual([true, []]);
  });
});

it('does not push what a policy forbade during a slow fetch', async () => {
  const branch = await published();
  const { fetch } = branch.repository;
  branch.repository.fetch = (name) => {
    branch.now += 500;
    branch.editTarget({ prune: { mode: 'Never' } });
    return fetch.call(branch.repository, name);
  };
  await branch.journal([branch.delete('bob', 'a')]);
  await branch.ring();
  expect([branch.log, await branch.entries()]).toEqual([[CREATED], []]);
});

it("waits for the repository's next push", async () => {
  const branch = await published({ push: { minInterval: '10s' } });
  const pushedAt = branch.now;
  await branch.journal([branch.write('bob', 'a', { x: '2' })]);
  await branch.ring();
  expect([branch.log, branch.wakeAt]).toEqual([[CREATED], pushedAt + 10_000]);
  await branch.ring(8000);
  expect(branch.log).toEqual([CREATED, UPDATED]);
});
