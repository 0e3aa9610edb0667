import { expect, it } from 'vitest';
import { deliverInTurn, MemoryBranch, pathOf, published } from './memory-branch.ts';
import { bodiless, OBJECT } from './model.ts';

/** The event of a namespace's delete, which takes the ConfigMap `a` with it. */
function deleteNamespace(branch: MemoryBranch, user: string) {
  const { request } = branch.delete(user, 'a');
  const object = { group: '', resource: '', namespace: 'shop', name: '' };
  return { op: 'collection', cause: 'namespace-delete', object, request, uid: request.auditId };
}

it('credits each of two deletes of a namespace, in one round, with its own objects', async () => {
  const branch = await published();
  branch.services.remotes.cluster = async () => ({ get: async () => undefined, list: () => [] });
  const deleteNamespace = (user: string, uid: string) => {
    const { request, ...change } = branch.delete(user, 'a');
    const object = { group: '', resource: '', namespace: 'shop', name: '' };
    const byController = {
      ...request,
      auditId: uid,
      user: 'system:x',
      controller: 'namespace',
      startedAt: request.endedAt + 1,
    };
    return [
      { op: 'collection', cause: 'namespace-delete', object, request, uid },
      { ...change, request: byController },
    ];
  };
  await branch.journal([
    ...deleteNamespace('alice', 'one'),
    branch.write('carol', 'a', {}),
    ...deleteNamespace('bob', 'two'),
  ]);
  await branch.settle();
  expect(branch.log.slice(1)).toEqual([
    'alice: Delete ConfigMap shop/a',
    'carol: Create ConfigMap shop/a',
    'bob: Delete ConfigMap shop/a',
  ]);
});

it("credits a namespace's deleter with what went between the start of the round and its read", async () => {
  const branch = await published();
  const object = { group: '', resource: '', namespace: 'shop', name: '' };
  const edit = branch.write('bob', 'a', { x: '2' });
  const { request, ...change } = branch.delete('alice', 'a');
  const byController = { ...request, auditId: 'c', user: 'system:x', controller: 'namespace' };
  const during = { startedAt: branch.now + 5000, endedAt: branch.now + 5001 };
  branch.services.remotes.cluster = async () => ({
    async get() {
      branch.now += 6000;
    },
    list: () => [],
  });
  await branch.deliveriesAreLate(9000);
  await branch.journal([edit, { op: 'collection', cause: 'namespace-delete', object, request }]);
  await branch.ring();
  await branch.journal([{ ...change, request: { ...byController, ...during } }]);
  branch.now += 600_000;
  await branch.settle();
  expect(branch.log.slice(2)).toEqual(['alice: Delete ConfigMap shop/a']);
});

it("corrects the namespace controller's removal when the namespace's delete comes after the grace", async () => {
  const branch = await published();
  branch.services.remotes.cluster = async () => ({ get: async () => undefined, list: () => [] });
  const { request, ...change } = branch.delete('alice', 'a');
  const byController = { ...request, auditId: 'c', user: 'system:x', controller: 'namespace' };
  await deliverInTurn(branch, { ...change, request: { ...byController, startedAt: request.endedAt + 1 } });
  const object = { group: '', resource: '', namespace: 'shop', name: '' };
  const deletion = { op: 'collection', cause: 'namespace-delete', object, request };
  await deliverInTurn(branch, deletion, deletion);
  expect(branch.log.slice(1)).toEqual([
    'system:x: Delete ConfigMap shop/a',
    expect.stringMatching(/^alice: Credit the change to ConfigMap shop\/a/),
  ]);
});

it('removes an object that was made again, though an inventory has missed it since', async () => {
  const branch = await published();
  const changes = [branch.delete('alice', 'a'), branch.write('carol', 'a', {}), deleteNamespace(branch, 'bob')];
  await branch.journal([...changes, { op: 'missed', object: OBJECT, readAt: branch.now }]);
  await branch.settle();
  expect([branch.log.at(-1), branch.files]).toEqual(['bob: Delete ConfigMap shop/a', {}]);
});

it.each(['namespace-delete', 'delete-collection'])('lets no late create outlive a %s', async (cause) => {
  const branch = await MemoryBranch.open();
  const create = branch.write('carol', 'a', {});
  const deletion = deleteNamespace(branch, 'bob');
  const object = cause === 'delete-collection' ? { ...OBJECT, name: '' } : deletion.object;
  await deliverInTurn(branch, { ...deletion, cause, object }, create);
  expect(branch.log).toEqual(['carol: Create ConfigMap shop/a', 'bob: Delete ConfigMap shop/a']);
  expect(branch.files).not.toHaveProperty([pathOf('a')]);
});

// An object outlives its namespace's delete by seconds, and an inventory's finding then waits for the grace.
it.each([
  ['is in Git', (create) => [create]],
  ['was never read', (create) => [bodiless(create)]],
  ['has no event', () => []],
])('lets no finding from a terminating namespace bring back an object that %s', async (_, eventsOf) => {
  const branch = await MemoryBranch.open();
  const create = branch.write('carol', 'a', {});
  const deletion = deleteNamespace(branch, 'bob');
  await deliverInTurn(branch, ...eventsOf(create));
  const { uid, resourceVersion } = create.body.metadata;
  const finding = { op: 'found', object: OBJECT, uid, resourceVersion, body: create.body, readAt: branch.now + 1000 };
  // The round begins before the inventory's read, and lists after the object has gone.
  branch.services.remotes.cluster = async () => ({
    get: async () => undefined,
    list() {
      branch.now += 2000;
      return [];
    },
  });
  await deliverInTurn(branch, deletion, finding);
  expect(branch.log.filter((line) => line.startsWith('Unknown'))).toEqual([]);
  expect(branch.files).not.toHaveProperty([pathOf('a')]);
});
