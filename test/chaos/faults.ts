import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '#core/data';
import { branchProgressSlot } from '#core/state';
import type { GitReply } from '../../lib/local/git-server.ts';
import { AwsError } from '../../lib/local/services/service.ts';
import { atMetadataLevel } from '../support/api-server.ts';
import type { TestInstallation, TestMirror } from '../support/installation.ts';
import { randomStream } from './random.ts';

const FUNCTIONS = ['ingress', 'commit', 'inventory', 'reconcile'];
// The last batch has at least this many events, and no bodies. In an earlier batch, later writes would hide a loss.
const LAST_BATCH_EVENTS = 10;
const AUDIT_FAULTS = ['dropped', 'delayed', 'held for two pushes', 'repeated', 'without bodies'];
const LEASE_MS = 15_000;
const SIDE_EFFECT = /PutItem|UpdateItem|DeleteItem|BatchWriteItem|SendMessage/;

/** How many faults of each kind were injected. */
export type Tally = Record<string, number>;

function count(tally: Tally, kind: string) {
  tally[kind] = (tally[kind] ?? 0) + 1;
}

type Batch = { RequestItems: Record<string, unknown> };

/** Has the branch looked at now, as a push webhook would, so that the campaign does not sit out a backoff. */
function startCommitter({ cloud }: TestInstallation, { branch }: TestMirror) {
  const body = JSON.stringify({ to: 'commit', key: branch.key, since: Date.now() });
  return cloud
    .invoke('commit', { Records: [{ eventSource: 'aws:sqs', eventSourceARN: 'commit.fifo', body }] })
    .catch(() => {});
}

/** Kills a function's processes. A dead committer's lease is then cut short, as if that time had passed. */
async function kill({ cloud, state }: TestInstallation, { branch }: TestMirror, functionName: string) {
  const slot = branchProgressSlot(branch.key);
  const held = functionName === 'commit' ? await state.get(slot) : undefined;
  await cloud.killFunction(functionName);
  if (!held?.leaseUntil) return;
  await sleep(200);
  await state.update(slot, (now) => (now?.epoch === held.epoch ? { ...now, leaseUntil: 0 } : undefined));
}

/** Tells side effects apart by function, action and the kind of item or bell. */
function siteOf(functionName: string, action: string, input: unknown) {
  const kind = /"pk":\{"S":"([\w-]+)|\\"to\\":\\"(\w+)/.exec(JSON.stringify(input));
  return `${functionName} ${action} ${kind?.[1] ?? kind?.[2]}`;
}

/** Faults in AWS calls and messages. Gives a function that ends them. */
export function disturbCloud(world: TestInstallation, mirror: TestMirror, seed: number, tally: Tally) {
  const { cloud } = world;
  const random = randomStream(seed, 'cloud');
  const sites = new Set<string>();
  const removeCalls = cloud.intercept(async ({ functionName, action, input }, proceed) => {
    if (!functionName) return proceed();
    if (action.startsWith('dynamodb:') && random.chance(0.01)) {
      count(tally, 'DynamoDB throttled');
      throw new AwsError('ProvisionedThroughputExceededException', 'throttled');
    }
    if (action.startsWith('dynamodb:Batch') && random.chance(0.05)) {
      count(tally, 'items left unprocessed');
      const { RequestItems } = input as Batch;
      return action.endsWith('WriteItem')
        ? { UnprocessedItems: RequestItems }
        : { Responses: {}, UnprocessedKeys: RequestItems };
    }
    if (action === 'sqs:SendMessage' && random.chance(0.02)) {
      count(tally, 'bell delayed');
      await sleep(random.below(1000));
    }
    const reply = await proceed();
    if (!SIDE_EFFECT.test(action)) return reply;
    // Each kind of side effect is followed by a kill the first time, and by chance after that.
    const site = siteOf(functionName, action, input);
    if (!sites.has(site) || random.chance(functionName === 'commit' ? 0.008 : 0.002)) {
      sites.add(site);
      count(tally, 'process killed after a side effect');
      await kill(world, mirror, functionName);
    }
    return reply;
  });
  const removeMessages = cloud.interceptMessages(() => {
    if (!random.chance(0.1)) return 1;
    const copies = random.pick([0, 2]);
    count(tally, copies === 0 ? 'bell dropped' : 'bell repeated');
    return copies;
  });
  return () => {
    removeCalls();
    removeMessages();
  };
}

/** Faults in time: crashes, a second committer, the Git host, and a person who pushes. Runs until `isOver`. */
export async function disturbWorld(
  world: TestInstallation,
  mirror: TestMirror,
  seed: number,
  tally: Tally,
  isOver: () => boolean,
) {
  const [random, pushes] = [randomStream(seed, 'world'), randomStream(seed, 'pushes')];
  const { repo } = mirror;
  const pending: Promise<unknown>[] = [];
  const aside = (work: Promise<unknown>) => void pending.push(work.catch(() => {}));
  let notes = 0;
  const personPushes = () =>
    repo.commit({ [`${random.pick(['people', 'live'])}/notes.txt`]: `note ${notes++}\n` }, { message: 'A note' });

  type Serve = () => Promise<GitReply>;
  const pushFaults: Record<string, (serve: Serve) => Promise<GitReply | undefined>> = {
    'push reply cut': (serve) => serve().then(() => undefined),
    'push overtaken by a person': (serve) => personPushes().then(serve, serve),
    'push unanswered, and landing later': async (serve) => aside(sleep(pushes.below(3000)).then(serve)),
  };
  let untilStall = 1 + pushes.below(4);
  repo.intercept = async (request, body, serve) => {
    if (!request.url?.endsWith('/git-receive-pack') || request.method !== 'POST' || body.length <= 4) return serve();
    if (untilStall-- === 0) {
      count(tally, 'committer outlived its lease');
      const early = pushes.chance(0.5) ? await serve() : undefined;
      await sleep(LEASE_MS);
      await startCommitter(world, mirror);
      return early ?? serve();
    }
    if (!pushes.chance(0.3)) return serve();
    const [kind, inject] = pushes.pick(Object.entries(pushFaults));
    count(tally, kind);
    return inject(serve);
  };

  const faults: Record<string, () => Promise<unknown>> = {
    'process killed at random': () => kill(world, mirror, random.pick(FUNCTIONS)),
    'second committer': async () => aside(startCommitter(world, mirror)),
    "person's push": personPushes,
    "person's force-push": () => repo.forcePush(`main~${1 + random.below(5)}`),
    'Git down': async () => {
      repo.outage(true);
      await sleep(random.below(1000));
      repo.outage(false);
    },
  };
  while (!isOver()) {
    await sleep(random.below(6000));
    const [kind, inject] = random.pick(Object.entries(faults));
    // A person's push can lose its own race, and is then no fault.
    await inject().then(
      () => count(tally, kind),
      () => {},
    );
    aside(world.cloud.runSchedule());
  }
  repo.intercept = undefined;
  await Promise.all(pending);
}

/** Posts the API server's events as an unreliable webhook would, until `isOver`. Gives the audit ids that got a 2xx. */
export async function relayAudit(
  world: TestInstallation,
  { repo }: TestMirror,
  seed: number,
  tally: Tally,
  isOver: () => boolean,
) {
  const random = randomStream(seed, 'audit');
  const acknowledged = new Set<unknown>();
  const sending: Promise<void>[] = [];
  async function send(events: JsonObject[], delay: number) {
    await sleep(delay);
    for (let tries = 0; tries < 5; tries++) {
      const reply = await world.postEvents('chaos.prod', events).catch(() => undefined);
      if (reply?.status !== 200) continue;
      for (const { auditID } of events) acknowledged.add(auditID);
      return;
    }
  }
  /** A delay alone seldom outlasts a round, and within one round the committer can still sort the events. */
  async function sendAfterLaterOnes(events: JsonObject[]) {
    const until = repo.pushes + 2;
    while (repo.pushes < until && !isOver()) await sleep(100);
    await send(events, 0);
  }
  while (!isOver() || world.api.events.length > 0) {
    await sleep(400);
    world.api.batches.length = 0;
    const ready = world.api.events.length - (isOver() ? 0 : LAST_BATCH_EVENTS);
    const events = world.api.events.splice(0, Math.min(400, ready));
    if (events.length === 0) continue;
    const drawn = random.chance(0.4) ? random.pick(AUDIT_FAULTS) : undefined;
    const fault = world.api.events.length === 0 ? 'without bodies' : drawn;
    if (fault) count(tally, `audit batch ${fault}`);
    if (fault === 'dropped') continue;
    const batch = fault === 'without bodies' ? events.map(atMetadataLevel) : events;
    const delay = fault === 'delayed' ? random.below(4000) : 0;
    sending.push(fault === 'held for two pushes' ? sendAfterLaterOnes(batch) : send(batch, delay));
    if (fault === 'repeated') sending.push(send(events, random.below(4000)));
  }
  await Promise.all(sending);
  return acknowledged;
}
