import { setTimeout as sleep } from 'node:timers/promises';
import { parseDocument } from 'yaml';
import { branchProgressSlot } from '#core/state';
import type { GitReply } from '../../lib/local/git-server.ts';
import { AwsError } from '../../lib/local/services/service.ts';
import type { Files } from '../support/git-repository.ts';
import { randomStream } from './random.ts';
import { FUNCTIONS, type Stage } from './stage.ts';
import { CLAIMED, GIT_KEY, IMAGE_FILE, imageFile, OWNER } from './tenants.ts';

export const REWINDS = ['force-push', 'deleted-branch'];
/** While there are more changes than this for each fault, the faults that cost little time are made likelier. */
const CHANGES_PER_FAULT = 40;
const LEASE_MS = 15_000;
/** A new process takes about a second to start, so with kills closer than this little would get done. */
const KILL_GAP_MS = 5000;
const SIDE_EFFECT = /PutItem|UpdateItem|DeleteItem|BatchWriteItem|SendMessage/;

type Batch = { RequestItems: Record<string, unknown> };

/** Has the branch looked at now, as a push webhook would, so that the campaign does not sit out a backoff. */
function startCommitter({ world: { cloud }, branch }: Stage) {
  const body = JSON.stringify({ to: 'commit', key: branch.key, since: Date.now() });
  return cloud
    .invoke('commit', { Records: [{ eventSource: 'aws:sqs', eventSourceARN: 'commit.fifo', body }] })
    .catch(() => {});
}

/** Kills a function's processes. A dead committer's lease is then cut short, as if that time had passed. */
export async function kill({ world: { cloud, state }, branch, review }: Stage, functionName: string) {
  const slots = functionName === 'commit' ? [branch, review.branch].map(({ key }) => branchProgressSlot(key)) : [];
  const leases = await Promise.all(slots.map(async (slot) => ({ slot, held: await state.get(slot) })));
  await cloud.killFunction(functionName);
  for (const { slot, held } of leases) {
    if (!held?.leaseUntil) continue;
    await sleep(200);
    await state.update(slot, (now) => (now?.epoch === held.epoch ? { ...now, leaseUntil: 0 } : undefined));
  }
}

/** Tells side effects apart by function, action and the kind of item or bell. */
function siteOf(functionName: string, action: string, input: unknown) {
  const kind = /"pk":\{"S":"([\w-]+)|\\"to\\":\\"(\w+)/.exec(JSON.stringify(input));
  return `${functionName} ${action} ${kind?.[1] ?? kind?.[2]}`;
}

/** Faults in AWS calls and messages. Gives a function that ends them. */
export function disturbCloud(stage: Stage, seed: number) {
  const { count } = stage;
  const { cloud } = stage.world;
  const random = randomStream(seed, 'cloud');
  const sites = new Set<string>();
  let [nextKillAt, pushesAtKill] = [0, 0];
  const first = stage.actor.changes();
  const isShort = () => (stage.actor.changes() - first) / CHANGES_PER_FAULT > stage.faultCount();
  const strikes = (probability: number) => random.chance(isShort() ? probability * 5 : probability);
  const removeCalls = cloud.intercept(async ({ functionName, action, input }, proceed) => {
    if (!functionName || stage.host.isOverdue()) return proceed();
    if (action.startsWith('dynamodb:') && strikes(0.01)) {
      count('DynamoDB throttled');
      throw new AwsError('ProvisionedThroughputExceededException', 'throttled');
    }
    if (action.startsWith('dynamodb:Batch') && random.chance(0.05)) {
      count('items left unprocessed');
      const { RequestItems } = input as Batch;
      return action.endsWith('WriteItem')
        ? { UnprocessedItems: RequestItems }
        : { Responses: {}, UnprocessedKeys: RequestItems };
    }
    if (action === 'sqs:SendMessage' && strikes(0.02)) {
      count('bell delayed');
      await sleep(random.below(1000));
    }
    const reply = await proceed();
    if (!SIDE_EFFECT.test(action) || Date.now() < nextKillAt) return reply;
    if (functionName === 'commit' && stage.repo.pushes === pushesAtKill) return reply;
    // Kinds of side effect that no kill has followed yet come first.
    const site = siteOf(functionName, action, input);
    if (!sites.has(site) || random.chance(functionName === 'commit' ? 0.02 : 0.005)) {
      sites.add(site);
      nextKillAt = Date.now() + KILL_GAP_MS;
      if (functionName === 'commit') pushesAtKill = stage.repo.pushes;
      count('process killed after a side effect');
      await kill(stage, functionName);
    }
    return reply;
  });
  const removeMessages = cloud.interceptMessages(() => {
    if (!strikes(0.1)) return 1;
    const copies = random.pick([0, 2]);
    count(copies === 0 ? 'bell dropped' : 'bell repeated');
    return copies;
  });
  return () => {
    removeCalls();
    removeMessages();
  };
}

/** A person's commit: a note, an edit of a claimed file, and the image's file if it went with the branch. */
export function personPushes({ host, repo }: Stage, note: number) {
  return host.commit(async () => {
    const files: Files = { [`${note % 2 ? 'people' : OWNER}/notes.txt`]: `note ${note}\n` };
    if (!(await repo.read(IMAGE_FILE))) files[IMAGE_FILE] = imageFile(0);
    const path = `${CLAIMED}/${CLAIMED}/configmaps/o${note % 8}.yaml`;
    const text = await repo.read(path);
    if (!text) return files;
    const document = parseDocument(text);
    document.setIn(['data', GIT_KEY], `note ${note}`);
    return { ...files, [path]: String(document) };
  });
}

/** Faults in time: crashes, a second committer, the Git host, and a person who pushes. Runs until `isOver`. */
export async function disturbWorld(stage: Stage, seed: number, rewinds: string[], isOver: () => boolean) {
  const [random, pushes] = [randomStream(seed, 'world'), randomStream(seed, 'pushes')];
  const { repo, host, count } = stage;
  const pending: Promise<unknown>[] = [];
  const aside = (work: Promise<unknown>) => void pending.push(work.catch(() => {}));
  let notes = 0;

  type Serve = () => Promise<GitReply>;
  const pushFaults: Record<string, (serve: Serve) => Promise<GitReply | undefined>> = {
    'push reply cut': (serve) => serve().then(() => undefined),
    'push overtaken by a person': (serve) => personPushes(stage, ++notes).then(serve),
    'push unanswered, and landing later': async (serve) => aside(sleep(pushes.below(3000)).then(serve)),
  };
  const dealPushFault = pushes.deck(Object.entries(pushFaults));
  let untilStall = 4 + pushes.below(8);
  const calm = repo.intercept;
  repo.intercept = async (request, body, answer) => {
    repo.requests.length = 0;
    if (!request.url?.endsWith('/git-receive-pack') || body.length <= 4) return answer();
    const sentAt = Date.now();
    const serve = () => host.move('Backflow', answer, sentAt);
    // An overdue push still gets the faults that let it land, or a slow machine would meet none.
    if (untilStall-- === 0) {
      count('committer outlived its lease');
      const early = host.isOverdue() || pushes.chance(0.5) ? await serve() : undefined;
      await sleep(LEASE_MS);
      await Promise.race([startCommitter(stage), sleep(LEASE_MS)]);
      return early ?? serve();
    }
    if (!pushes.chance(0.3)) return serve();
    const [kind, inject] = dealPushFault();
    if (host.isOverdue() && kind === 'push overtaken by a person') return serve();
    count(kind);
    return inject(serve);
  };

  async function rewind(move: Promise<unknown>) {
    await move;
    if (!random.chance(0.3)) return;
    count('dropped commits pruned');
    await host.prune();
  }
  const faults: Record<string, () => Promise<unknown>> = {
    'process killed at random': () => kill(stage, random.pick(FUNCTIONS)),
    'second committer': async () => aside(startCommitter(stage)),
    "person's push": () => personPushes(stage, ++notes),
    'force-push': () => rewind(host.forcePush(1 + random.below(random.pick([5, 500])))),
    'Git down': async () => {
      repo.outage(true);
      await sleep(random.below(1000));
      repo.outage(false);
    },
    'deleted-branch': () => rewind(host.deleteBranch()),
  };
  const deal = random.deck(
    Object.entries(faults).filter(([kind]) => rewinds.includes(kind) || !REWINDS.includes(kind)),
  );
  // Only the schedule makes up for a bell that was dropped.
  const schedule = setInterval(() => aside(stage.world.cloud.runSchedule()), 4000);
  while (!isOver()) {
    await host.afterPushes(host.isOverdue() ? 1 : random.pick([0, 1, 1]), isOver);
    await sleep(random.below(3000));
    const [kind, inject] = deal();
    // After its first time this one is rare, or the history would never grow long.
    if (kind === 'deleted-branch' && stage.faults[kind] && random.chance(0.75)) continue;
    await inject();
    count(kind);
  }
  clearInterval(schedule);
  repo.intercept = calm;
  await Promise.all(pending);
}
