import type { Actor } from './acts.ts';
import { type Random, randomStream } from './random.ts';
import { BLIND, CLAIMED, IDLE_USER, partsOf, SHARED_OBJECTS, USERS } from './tenants.ts';

/** These get a tenth of the edits, so that requests for one object overlap. */
const BUSY_OBJECTS = SHARED_OBJECTS.filter((object) => /\/(shop|team)\/o[0-3]$/.test(object));

function edit(actor: Actor, random: Random, user: string, object: string) {
  const { resource, tenant } = partsOf(object);
  // A claimed object has one live field, so that no merge after an apply gives a state that the cluster never had.
  const key = tenant === CLAIMED || random.chance(0.4) ? 'shared' : user;
  if (resource === 'configmaps') return actor.patch(user, object, (stamp) => ({ data: { [key]: stamp } }));
  const kind = resource === 'deployments' ? random.below(10) : 9;
  if (kind < 4) return actor.scale(user, object);
  if (kind > 4)
    return actor.patch(user, object, (stamp) => ({ metadata: { annotations: { [`example.com/${key}`]: stamp } } }));
  return actor.patch(user, object, (stamp) => ({
    spec: { template: { spec: { containers: [{ name: partsOf(object).name, image: `example.com/web:${stamp}` }] } } },
  }));
}

/** Users create, edit, scale and delete a shared set of objects at once, for as long as `mayGoOn` says. */
export async function editSharedObjects(actor: Actor, seed: number, mayGoOn: () => Promise<boolean>) {
  async function work(user: string, index: number) {
    const random = randomStream(seed, `${user} ${index}`);
    while (await mayGoOn()) {
      const object = random.pick(random.chance(0.1) ? BUSY_OBJECTS : SHARED_OBJECTS);
      const { tenant } = partsOf(object);
      const kind = tenant === CLAIMED ? 99 : random.below(100);
      if (kind < 3) await actor.pretend(IDLE_USER, object, random.pick(['patch', 'delete', 'delete by its body']));
      // With no body an empty patch is the same as an edit, and would count against the share of wrong authors.
      else if (kind < 4 && tenant !== BLIND) await actor.pretend(IDLE_USER, object, 'empty patch');
      else if (kind < 9) await actor.delete(user, object);
      else if (!(await edit(actor, random, user, object))) await actor.create(user, object);
    }
  }
  await Promise.all([...USERS, ...USERS].map(work));
}
