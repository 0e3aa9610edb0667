// Authors without bodies: three users edit 200 objects, and audit batches come 0 to 5 s late and out of order.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, it } from 'vitest';
import { randomStream } from '../../chaos/random.ts';
import { atMetadataLevel } from '../../support/api-server.ts';
import { configMap, startInstallation, type TestInstallation, type TestMirror } from '../../support/installation.ts';

const USERS = ['alice', 'bob', 'carol'];
const OBJECTS = 200;
const EDITS = Number(process.env.BENCH_EDITS ?? 1500);
const PAUSE_MS = 150;
const BATCH_MS = 250;

let world: TestInstallation;
let serial = 0;

beforeAll(async () => {
  world = await startInstallation({ schedule: false, nodeFlags: [] });
  console.log('| Edits | Batches late by | Waits | Commits | Wrong author | Name everyone | Lag: median, 95% |');
});

afterAll(() => world?.stop());

/** Every user has the same field manager, as with kubectl. Gives the edits that were made. */
async function edit(mirror: TestMirror, oneField: boolean, mostLate: number) {
  const { api } = world;
  const random = randomStream(1, 'batches');
  const edits = [];
  const sending = [];
  const editing = USERS.map(async (user) => {
    const choices = randomStream(1, user);
    for (let turn = 0; turn < EDITS / USERS.length; turn++) {
      const name = `c${choices.below(OBJECTS)}`;
      const data = { [oneField ? 'key' : user]: `${user}-${turn}` };
      const reply = await api.request(user, 'PATCH', `/api/v1/namespaces/${mirror.namespace}/configmaps/${name}`, {
        data,
      });
      edits.push({ auditId: reply.auditId, at: Date.now() });
      await sleep(choices.below(2 * PAUSE_MS));
    }
  });
  let isOver = false;
  Promise.all(editing)
    .then(api.flushAudit)
    .then(() => {
      isOver = true;
    });
  while (!isOver || api.events.length > 0) {
    await sleep(BATCH_MS);
    const batch = api.events.splice(0).map(atMetadataLevel);
    sending.push(sleep(random.below(mostLate)).then(() => mirror.deliver(...batch)));
  }
  await Promise.all(sending);
  return edits;
}

/** The commits that change something, each with the users whose values it adds. */
async function commitsSince({ repo }: TestMirror, snapshot: string) {
  const text = await repo.git('log', '-p', '-U0', '--format=%x01%an%x02%ct%x02%B%x02', `${snapshot}..main`);
  return text
    .split('\x01')
    .slice(1)
    .map((entry) => {
      const [author, time, message, diff] = entry.split('\x02');
      const writers = [...diff.matchAll(/^\+ +\w+: "?(\w+)-\d+/gm)].map(([, user]) => user);
      // Git keeps whole seconds.
      return { author, at: Number(time) * 1000 + 500, message, writers };
    });
}

it.each([
  { oneField: true, mostLate: 5000, grace: '2m' },
  { oneField: false, mostLate: 5000, grace: '2m' },
  { oneField: true, mostLate: 5000, grace: '0s' },
  { oneField: true, mostLate: 0, grace: '2m' },
  { oneField: true, mostLate: 0, grace: '0s' },
])('%j', async ({ oneField, mostLate, grace }) => {
  const namespace = `authors-${serial++}`;
  const mirror = await world.mirror(namespace, {
    provider: { audit: { secretRef: { name: 'audit' }, grace }, inventory: { interval: '24h' } },
    async before() {
      for (let index = 0; index < OBJECTS; index++)
        await world.api.request('admin', 'POST', `/api/v1/namespaces/${namespace}/configmaps`, configMap(`c${index}`));
    },
  });
  (await world.api.flushAudit()).length = 0;
  const snapshot = await mirror.repo.tip();
  const edits = await edit(mirror, oneField, mostLate);
  await mirror.drained();

  const all = await commitsSince(mirror, snapshot);
  const commits = all.filter(({ writers }) => writers.length > 0);
  const wrong = commits.filter(({ author, writers }) => author !== 'Unknown' && !writers.includes(author));
  const complete = commits.filter(({ author, message, writers }) =>
    writers.every((user) => user === author || message.includes(`Co-authored-by: ${user} `)),
  );
  const lags = edits
    .flatMap(({ auditId, at }) =>
      all.filter(({ message }) => message.includes(auditId)).map((commit) => commit.at - at),
    )
    .sort((a, b) => a - b);
  const share = ({ length }: unknown[]) => `${((100 * length) / commits.length).toFixed(2)}%`;
  const lag = (rank: number) => `${(lags[Math.floor(lags.length * rank)] / 1000).toFixed(1)} s`;
  console.log(
    `| ${oneField ? 'Of one field' : 'Of a field each'} | 0 to ${mostLate / 1000} s | grace ${grace} | ${commits.length} | ` +
      `${share(wrong)} | ${share(complete)} | ${lag(0.5)}, ${lag(0.95)} |`,
  );
});
