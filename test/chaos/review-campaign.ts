import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startInstallation } from '../support/installation.ts';
import { checkProposals } from './checks/proposals.ts';
import { disturbCloud, kill } from './faults.ts';
import { relayAudit } from './relay.ts';
import { finishReview, playReview, startReview } from './review.ts';
import { waitUntilNone } from './settle.ts';
import { clusterRecords, faultTally, type Overrides } from './stage.ts';
import { OWNER } from './tenants.ts';

/** After this long without a push, faults of AWS let up. */
const OVERDUE_MS = 3000;

/**
 * The reviewed tenant alone, under the same faults of AWS and audit. With no other work its rounds are short, so it meets
 * many more merges, rejections and crashes in a minute.
 */
export async function runReviewCampaign(seed: number, seconds: number, overrides?: Overrides) {
  const world = await startInstallation({ overrides });
  const review = await startReview(world);
  const schedule = setInterval(() => void world.cloud.runSchedule().catch(() => {}), 4000);
  try {
    (await world.api.flushAudit()).length = 0;
    await world.apply(...clusterRecords(world, seed, OWNER), ...review.records);
    await review.target.ready();
    const { repo, actor, branch } = review;
    const isOverdue = () => Date.now() - (review.moves.at(-1)?.at ?? 0) > OVERDUE_MS;
    const host = { isOverdue, afterPushes: () => sleep(3000) };
    const stage = { world, review, repo, actor, branch, host, violations: [] as string[], ...faultTally() };
    const relay = relayAudit(stage, seed, 0);
    const calm = disturbCloud(stage, seed);
    const end = Date.now() + seconds * 1000;
    const isOver = () => Date.now() > end;
    await Promise.all([
      playReview({ ...stage, host: { isOverdue: () => false } }, seed, () => kill(stage, 'commit'), isOver),
      relay.disturb(isOver),
    ]);
    calm();
    await finishReview(stage, (check, look) => waitUntilNone(stage, relay, check, 60_000, look));
    const { violations, faults } = stage;
    const pullRequests = await checkProposals(review, (check, what) => violations.push(`${check}: ${what}`));

    const kept = violations.length > 0 ? mkdtempSync(join(tmpdir(), 'backflow-chaos-')) : undefined;
    if (kept) {
      cpSync(repo.directory, kept, { recursive: true });
      cpSync(join(world.cloud.dir, 'logs'), join(kept, 'function-logs'), { recursive: true });
      const { pulls } = review.store;
      const json = { violations, pulls, moves: review.moves, acts: actor.acts, status: await review.target.status() };
      writeFileSync(join(kept, 'case.json'), JSON.stringify(json));
    }
    return {
      totals: { seed, changes: actor.changes(), faults: { all: stage.faultCount(), ...faults }, pullRequests, kept },
      violations,
    };
  } finally {
    clearInterval(schedule);
    await review.server.stop();
    await world.stop();
  }
}
