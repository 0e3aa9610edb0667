import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { SERVERS } from '../support/installation.ts';
import { lacks } from '../support/programs.ts';
import { BROKEN_BUILDS, buildBroken } from './broken-builds.ts';
import { byCheck, runCampaign } from './campaign.ts';
import { REWINDS } from './faults.ts';
import { ODD_INPUTS } from './odd-input.ts';
import { runReviewCampaign } from './review-campaign.ts';
import { functionsOf } from './stage.ts';

// `npm run chaos` sets these. Without them this is the short, fixed run of `npm test`.
const { CHAOS_SEEDS = '1', CHAOS_CHANGES = '1500', CHAOS_BROKEN, CHAOS_FUNCTIONS, CHAOS_REVIEW } = process.env;
const seeds = CHAOS_SEEDS.split(',').map(Number);
const changes = Number(CHAOS_CHANGES);
const odd = choose('--odd', ODD_INPUTS, process.env.CHAOS_ODD);
const rewinds = choose('--rewinds', REWINDS, process.env.CHAOS_REWINDS);
const reviewSeconds = Number(CHAOS_REVIEW || 0);
const builds = CHAOS_BROKEN
  ? BROKEN_BUILDS.filter(({ breaks }) => breaks.startsWith('proposal') === reviewSeconds > 0)
  : [];
const seedsIf = (wanted: boolean) => (wanted && builds.length === 0 ? seeds : []);

function choose(option: string, kinds: string[], given = 'all') {
  const chosen = { all: kinds, none: [] }[given] ?? given.split(',');
  if (chosen.every((kind) => kinds.includes(kind))) return chosen;
  throw new Error(`${option} cannot be "${given}"; give all, none, or some of ${kinds}`);
}

/** The first few that each check found. */
function firstOfEach(violations: string[], checks: string[]) {
  return checks.flatMap((check) => violations.filter((text) => text.startsWith(`${check}:`)).slice(0, 3));
}

const timeout = seeds.length * (900_000 + changes * 100 + reviewSeconds * 1000);

describe.skipIf(lacks(...SERVERS, 'kube-controller-manager', 'sops'))('a fault campaign', { timeout }, () => {
  it.each(seedsIf(reviewSeconds === 0))('breaks no promise with seed %i', async (seed) => {
    const overrides = CHAOS_FUNCTIONS ? functionsOf(CHAOS_FUNCTIONS) : undefined;
    const { totals, violations } = await runCampaign({ seed, changes, odd, rewinds, overrides });
    console.log(JSON.stringify(totals));
    expect(firstOfEach(violations, Object.keys(totals.violations))).toEqual([]);
    expect(totals.commits.audit).toBeGreaterThan(0);
    expect(totals.bodiless.timely.changes).toBeGreaterThan(0);
    expect(totals.imageUpdates).toBeGreaterThan(0);
    expect(totals.pullRequests.merged).toBeGreaterThan(0);
    expect(totals.applies).toBeGreaterThan(0);
  });

  it.each(seedsIf(reviewSeconds > 0))('loses, doubles and miscredits no proposal with seed %i', async (seed) => {
    const { totals, violations } = await runReviewCampaign(seed, reviewSeconds);
    console.log(JSON.stringify(totals));
    expect(violations).toEqual([]);
    expect(totals.pullRequests.merged).toBeGreaterThan(0);
  });

  it.each(builds)('catches a build that $name', async (broken) => {
    const directory = mkdtempSync(join(tmpdir(), 'backflow-broken-'));
    let found: Record<string, number> = {};
    try {
      const overrides = { commit: { file: await buildBroken(broken, directory) } };
      // A fault shows only where the campaign happens to meet it.
      for (const seed of seeds) {
        const { totals, violations } = await (reviewSeconds > 0
          ? runReviewCampaign(seed, reviewSeconds, overrides)
          : runCampaign({ seed, changes, odd: [], rewinds: [], overrides }));
        if (totals.kept) rmSync(totals.kept, { recursive: true });
        found = byCheck(violations);
        console.log(JSON.stringify({ build: broken.name, seed, violations: found }));
        if (broken.breaks in found) break;
      }
    } finally {
      rmSync(directory, { recursive: true });
    }
    expect(found).toHaveProperty(broken.breaks);
  });
});
