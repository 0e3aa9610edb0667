import { setTimeout as sleep } from 'node:timers/promises';
import { requestReconcile } from '../../lib/cli/wait.ts';
import { compareFolder } from './checks/folder.ts';
import { personPushes } from './faults.ts';
import { type Progress, STALL_MS } from './progress.ts';
import type { Relay } from './relay.ts';
import { finishReview } from './review.ts';
import type { Stage } from './stage.ts';
import { CLAIMED, ODD, partsOf, TENANTS, USERS } from './tenants.ts';

const MAX_WAIT_MS = 300_000;

type Look = () => Promise<string[]>;

/** Waits, with only the schedule's help, until `look` finds nothing or `patience` passes with nothing new. */
export async function waitUntilNone(
  { world, violations }: Stage,
  relay: Relay,
  check: string,
  patience: number,
  look: Look,
) {
  const start = Date.now();
  for (let [least, leastAt] = [Number.POSITIVE_INFINITY, start]; ; await sleep(1500)) {
    await Promise.all([relay.catchUp(), world.cloud.runSchedule()]);
    const found = await look();
    if (found.length === 0) return true;
    if (found.length < least) [least, leastAt] = [found.length, Date.now()];
    if (Date.now() - leastAt < patience && Date.now() - start < MAX_WAIT_MS) continue;
    violations.push(...[...new Set(found)].map((what) => `${check}: ${what}`));
    return false;
  }
}

/**
 * With the faults over, lets the pipeline finish: first by itself, then with an inventory, then with a prune. Reports
 * a stall or a folder that stays wrong, and gives the times at which the second and third began.
 */
export async function settle(stage: Stage, relay: Relay, progress: Progress) {
  const { world, actor, repo, targets } = stage;
  const times = { drainedAt: Number.POSITIVE_INFINITY, prunedFrom: Number.POSITIVE_INFINITY };
  const until = (check: string, patience: number, look: Look) => waitUntilNone(stage, relay, check, patience, look);
  const unpublished = async () =>
    (await progress.waiting()).map((tenant) => `changes of ${tenant} wait in the journal`);

  // A last change of each tenant shows that the branch is alive for it, whatever the journal says.
  const others = TENANTS.filter((tenant) => tenant !== ODD);
  await personPushes(stage, 0);
  await Promise.all(others.map((tenant) => actor.create(USERS[0], `configmaps/${tenant}/last`)));
  await world.api.flushAudit();
  await requestReconcile(world.client, stage.branch.ref);
  const isAlive = await until('stalled', STALL_MS, async () => {
    const files = await repo.files();
    const missing = others.filter((tenant) => !files.includes(`${tenant}/${tenant}/configmaps/last.yaml`));
    return [...missing.map((tenant) => `the last change of ${tenant} is not pushed`), ...(await unpublished())];
  });
  if (!isAlive) return undefined;

  async function cycle(mayKeep: boolean, patience: number) {
    const asked = [...targets.values(), stage.claim, stage.automation];
    await Promise.all(asked.map(({ ref }) => requestReconcile(world.client, ref)));
    return until('diverged', patience, async () => {
      const waiting = await unpublished();
      if (waiting.length > 0) return waiting;
      // The odd tenant's objects may be refused, but only by name.
      const refused = JSON.stringify((await progress.statusOf(targets.get(ODD) as Stage['claim'])).setAside ?? []);
      return [...(await compareFolder(stage, mayKeep))].flatMap(([object, how]) =>
        refused.includes(`${ODD}/${partsOf(object).name}"`) ? [] : `${object} ${how}`,
      );
    });
  }
  times.drainedAt = Date.now();
  const reviewing = finishReview(stage, (check, look) => until(check, STALL_MS / 2, look));
  const isEqual = await cycle(true, STALL_MS / 2);
  times.prunedFrom = Date.now();
  for (const [tenant, target] of targets)
    if (tenant !== CLAIMED) await target.edit({ prune: { mode: 'Always', gracePeriod: '0s' } });
  await cycle(false, STALL_MS / (isEqual ? 2 : 8));
  await reviewing;
  return times;
}
