import { setTimeout as sleep } from 'node:timers/promises';
import { setPolicy } from '../support/image-policies.ts';
import { eventually } from '../support/installation.ts';
import { type Random, randomStream } from './random.ts';
import type { Stage } from './stage.ts';
import { BLIND, IDLE_USER, OWNER, previewOf, SCALED_OBJECTS, USERS } from './tenants.ts';

// A scene is a few requests in a set order, on objects that nobody else touches. `take` numbers its plays.
type Scene = (stage: Stage, random: Random, tenant: string, take: number) => Promise<unknown>;

function twoUsers(random: Random) {
  const first = random.pick(USERS);
  return [first, random.pick(USERS.filter((user) => user !== first))];
}

const createAndDelete: Scene = async ({ actor }, random, tenant, take) => {
  const [user, resource] = [random.pick(USERS), random.pick(['configmaps', 'configmaps', 'deployments'])];
  const object = `${resource}/${tenant}/brief${take}`;
  await actor.create(user, object);
  await sleep(random.below(300));
  // The garbage collector ends a foreground delete.
  await actor.delete(user, object, resource === 'deployments' ? { propagationPolicy: 'Foreground' } : undefined);
};

const changeAndUndo: Scene = async ({ actor }, random, tenant, take) => {
  const [user, other] = twoUsers(random);
  const object = `configmaps/${tenant}/undone${take}`;
  await actor.create(other, object);
  await sleep(random.below(3000));
  await actor.patch(user, object, (stamp) => ({ data: { brief: stamp } }));
  await actor.patch(user, object, () => ({ data: { brief: null } }));
  await sleep(random.below(3000));
  await actor.delete(other, object);
};

/** One user deletes by a selector, and another then deletes an object that it did not match. */
const deleteCollection: Scene = async ({ actor }, random, tenant, take) => {
  const [user, other] = twoUsers(random);
  const [spared, ...matched] = [0, 1, 2].map((index) => `configmaps/${tenant}/batch${take}-${index}`);
  await actor.create(other, spared);
  for (const object of matched) await actor.create(other, object, { metadata: { labels: { batch: `b${take}` } } });
  await sleep(2000 + random.below(6000));
  await actor.deleteCollection(user, matched, `batch=b${take}`);
  if (random.chance(0.5)) await actor.pretend(IDLE_USER, spared, 'delete by its body');
  await sleep(random.below(2000));
  await actor.delete(other, spared);
};

const deleteNamespace: Scene = async ({ actor, world: { api } }, random, tenant) => {
  const [user, other] = twoUsers(random);
  const name = previewOf(tenant);
  const objects = ['configmaps', 'configmaps', 'deployments'].map((resource, index) => `${resource}/${name}/p${index}`);
  await api.request('admin', 'POST', '/api/v1/namespaces', { metadata: { name } });
  for (const object of objects) await actor.create(other, object);
  await sleep(random.below(8000));
  await actor.deleteNamespace(user, objects);
  await eventually(async () => {
    if ((await api.request('admin', 'GET', `/api/v1/namespaces/${name}`)).status !== 404)
      throw new Error(`the namespace ${name} does not end`);
  }, 500);
};

const scaleWithoutFile: Scene = async ({ actor, host }, random) => {
  const object = random.pick(SCALED_OBJECTS);
  await host.commit(() => ({ [`${OWNER}/${OWNER}/apps/deployments/${object.split('/')[2]}.yaml`]: null }));
  await actor.scale(random.pick(USERS), object);
};

const releaseImage: Scene = async (stage) => {
  const latestRef = { name: 'example.com/web', tag: `1.${++stage.lastTag}` };
  await setPolicy(stage.world.api, { namespace: OWNER, name: 'web' }, { latestRef });
};

/** Plays each scene again and again, all at once, until `isOver`. */
export async function playScenes(stage: Stage, seed: number, isOver: () => boolean) {
  async function repeat(scene: Scene, tenant: string, mostPushesBetween: number) {
    const random = randomStream(seed, `${scene.name} ${tenant}`);
    for (let take = 0; !isOver(); take++) {
      await scene(stage, random, tenant, take);
      await stage.host.afterPushes(1 + random.below(mostPushesBetween), isOver);
    }
  }
  await Promise.all([
    ...[OWNER, BLIND].flatMap((tenant) => [
      ...[createAndDelete, changeAndUndo, deleteCollection].map((scene) => repeat(scene, tenant, 2)),
      repeat(deleteNamespace, tenant, 12),
    ]),
    repeat(scaleWithoutFile, OWNER, 12),
    repeat(releaseImage, OWNER, 12),
  ]);
}
