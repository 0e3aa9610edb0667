import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventList } from '../support/api-server.ts';
import type { Resource } from '../support/appliers/controller.ts';
import { eventually } from '../support/installation.ts';
import { type Random, randomStream } from './random.ts';
import type { Stage } from './stage.ts';
import { ODD, ODD_USERS, OWNER, objectPath } from './tenants.ts';

const NAMES = ['con', 'kustomization', 'a.sops', 'a.yaml', '1e3', 'null', '007', `${'long-name.'.repeat(25)}end`];
const VALUES = [
  'yes',
  '0o17',
  '1_000',
  '~',
  '',
  ' a\n\n  b \n',
  'a: b # c',
  '---\n',
  '\t\u2028é😀',
  '2026-01-01',
  '<<',
];

type Input = (stage: Stage, random: Random, user: string) => Promise<unknown>;

/** No API server sends these counts, so the events are made from a real `Scale`. */
const scales: Input = async ({ actor, world, violations }, _random, user) => {
  const object = `deployments/${ODD}/web`;
  await actor.create(user, object);
  const requestURI = `${objectPath(object)}/scale`;
  const scale: Resource = (await world.api.request('admin', 'GET', requestURI)).body;
  for (const replicas of ['1e400', '1e17', '1.5', '-1']) {
    const now = new Date().toISOString();
    const metadata = { ...scale.metadata, resourceVersion: String(Number(scale.metadata.resourceVersion) + 1) };
    const event = {
      level: 'RequestResponse',
      auditID: randomUUID(),
      stage: 'ResponseComplete',
      requestURI,
      verb: 'patch',
      user: { username: user },
      objectRef: {
        resource: 'deployments',
        namespace: ODD,
        name: 'web',
        apiGroup: 'apps',
        apiVersion: 'v1',
        subresource: 'scale',
      },
      responseStatus: { code: 200 },
      responseObject: { ...scale, metadata, spec: { replicas: 'COUNT' } },
      requestReceivedTimestamp: now,
      stageTimestamp: now,
    };
    const body = eventList([event]).replace('"COUNT"', replicas);
    const { malformed } = await eventually(async () => {
      const reply = await world.post(`/audit-webhook/${OWNER}.prod`, body, { authorization: 'Bearer audit-token' });
      if (reply.status !== 200) throw new Error(`a Scale to ${replicas} got ${reply.status} ${reply.text}`);
      return JSON.parse(reply.text);
    });
    if (malformed !== 1) violations.push(`malformed: a Scale to ${replicas} was not counted as malformed`);
  }
};

const managers: Input = async ({ actor }, random, user) => {
  const object = `configmaps/${ODD}/managed`;
  const time = new Date().toISOString();
  const managedFields = Array.from({ length: 5000 }, () => ({
    manager: random.text(128),
    operation: 'Apply',
    apiVersion: 'v1',
    time,
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:data': { 'f:key': {} } },
  }));
  await actor.delete(user, object);
  await actor.create(user, object);
  await actor.patch(user, object, (stamp) => ({ metadata: { managedFields }, data: { shared: stamp } }));
};

const large: Input = async ({ actor }, random, user) => {
  const object = `configmaps/${ODD}/large${random.below(3)}`;
  await actor.create(user, object);
  await actor.patch(user, object, (stamp) => ({ data: { shared: stamp, text: random.text(1_000_000) } }));
};

const names: Input = async ({ actor }, random) => {
  for (const name of NAMES) {
    const [user, object] = [random.pick(ODD_USERS), `configmaps/${ODD}/${name}`];
    const data = (stamp: string) => ({ data: { shared: stamp, [random.pick(NAMES)]: random.pick(VALUES) } });
    if (random.chance(0.1)) await actor.delete(user, object);
    else if (!(await actor.patch(user, object, data))) await actor.create(user, object);
    await sleep(100);
  }
};

const INPUTS: Record<string, Input> = { scales, managers, large, names };
export const ODD_INPUTS = Object.keys(INPUTS);

/** One tenant sends each of these kinds of input early on, and now and then until `isOver`. */
export async function sendOddInput(stage: Stage, seed: number, kinds: string[], isOver: () => boolean) {
  const random = randomStream(seed, 'odd');
  const deal = random.deck(kinds);
  for (let sent = 0, nextAt = 0; kinds.length > 0 && !isOver(); await sleep(1000)) {
    if (stage.actor.changes() < nextAt) continue;
    const kind = deal();
    await INPUTS[kind](stage, random, random.pick(ODD_USERS));
    stage.count(`odd input: ${kind}`);
    if (++sent >= kinds.length) nextAt = stage.actor.changes() + random.below(8000);
  }
}
