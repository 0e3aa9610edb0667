// Peak memory of the committer with 300 objects of 1 MB waiting, with no limit on its heap.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { chunk } from '#core/data';
import { partitions } from '#core/state';
import { configMap, startInstallation } from '../../support/installation.ts';
import { editEvent, UNAUDITED } from './fleet.ts';
import { peakMemory, time } from './measure.ts';

const OBJECTS = Number(process.env.BENCH_OBJECTS ?? 300);

it.each([
  { what: 'random, without bodies', blob: () => randomBytes(750_000).toString('base64'), bodies: false },
  { what: 'repetitive, with bodies, merged by field', blob: () => 'a line of text\n'.repeat(66_000), bodies: true },
])('large objects: $what', async ({ what, blob, bodies }) => {
  const world = await startInstallation(UNAUDITED);
  onTestFinished(() => world.stop());
  const mirror = await world.mirror('large', {
    provider: { inventory: { interval: '24h' } },
    target: bodies ? { ignore: { users: ['nobody'] } } : {},
  });
  const path = '/api/v1/namespaces/large/configmaps';

  /** Makes a request for each object while Git is down, and reports on the publishing of them all afterwards. */
  async function duringOutage(work: string, act: (name: string) => Promise<object>) {
    mirror.repo.outage(true);
    for (const indexes of chunk([...Array(OBJECTS).keys()], 4)) {
      const events = [];
      for (const index of indexes) events.push(await act(`c${index}`));
      await mirror.deliver(...events);
    }
    mirror.repo.outage(false);
    mirror.repo.requests.length = 0;
    const pushes = mirror.repo.pushes;
    const took = await time(async () => {
      await mirror.branch.reconcile();
      while ((await world.state.count(partitions.journal(mirror.branch.key), 1)) > 0) await sleep(500);
    });
    const largest = Math.max(...mirror.repo.requests.map(({ body }) => body.length));
    console.log(
      `| ${what}: ${work} | ${peakMemory('commit')} MB | ${mirror.repo.pushes - pushes} pushes of at most ` +
        `${Math.ceil(largest / 1e6)} MB | ${Math.round(took / 1000)} s |`,
    );
  }
  const eventOf = ({ body }, verb: string) => {
    const { responseObject, ...event } = editEvent(body, 'alice');
    return { ...event, verb, userAgent: 'test-client', ...(bodies && { responseObject: body }) };
  };

  await duringOutage('create', async (name) =>
    eventOf(await world.api.request('alice', 'POST', path, configMap(name, { blob: blob() })), 'create'),
  );
  expect(await mirror.repo.files()).toHaveLength(OBJECTS);
  await duringOutage('edit', async (name) =>
    eventOf(await world.api.request('alice', 'PATCH', `${path}/${name}`, { data: { more: 'x' } }), 'patch'),
  );
  await duringOutage('delete', async (name) => {
    const { body } = await world.api.request('alice', 'DELETE', `${path}/${name}`);
    const event = eventOf({ body: { metadata: { name, namespace: 'large' } } }, 'delete');
    return { ...event, ...(bodies && { responseObject: body }) };
  });
  expect(await mirror.repo.files()).toEqual([]);
});
