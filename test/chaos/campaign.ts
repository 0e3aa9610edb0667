import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { paginateScan } from '@aws-sdk/client-dynamodb';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { expect } from 'vitest';
import { partitions } from '#core/state';
import {
  eventually,
  type InstallationOptions,
  record,
  startInstallation,
  type TestInstallation,
  type TestMirror,
} from '../support/installation.ts';
import { checkConverged, checkHistory, checkNothingLost } from './checker.ts';
import { disturbCloud, disturbWorld, relayAudit, type Tally } from './faults.ts';
import { readHistory, readMoves } from './history.ts';
import { watchCluster } from './truth.ts';
import { CANARY, runWorkload } from './workload.ts';

async function setUp(world: TestInstallation, seed: number) {
  const recipients = [await identityToRecipient(await generateX25519Identity())];
  const mirror = await world.mirror('chaos', {
    files: { 'README.md': 'A repository that people use too.\n' },
    // Odd seeds also have a commit window, and inventories that race the events.
    provider: {
      client: { qps: 500, burst: 500 },
      audit: { secretRef: { name: 'audit' }, grace: '2s' },
      inventory: { interval: seed % 2 ? '15s' : '1h' },
    },
    git: { push: { commitWindow: seed % 2 ? '1s' : '0s', minInterval: '0s' } },
    target: { encryption: { age: { recipients } } },
    rules: [{ resources: ['configmaps', 'deployments', 'secrets'] }],
  });
  await mirror.repo.git('config', 'core.logAllRefUpdates', 'true');
  // A tenant that was granted nothing, and asks for the same objects on the same branch.
  const refs = {
    gitBranchRef: { name: 'main', namespace: 'chaos' },
    kubeProviderRef: { name: 'prod', namespace: 'chaos' },
  };
  await world.apply(
    record('GitTarget', 'outsider', 'spy', { ...refs, path: 'outsider' }),
    record('WatchRule', 'outsider', 'all', {
      targetRef: { name: 'spy' },
      rules: [{ resources: ['*'], sourceNamespace: '*' }],
    }),
  );
  return mirror;
}

/** Only the schedule and the branch's own retry, as after a real outage; no inventory is asked for. */
async function drain({ cloud }: TestInstallation, mirror: TestMirror) {
  await mirror.branch.reconcile();
  await eventually(async () => {
    await cloud.runSchedule();
    expect(await mirror.journal()).toEqual([]);
  }, 500);
}

/** Holds a user back a little while the backlog is long, or nearly all changes would go in one push at the end. */
async function untilCaughtUp({ state }: TestInstallation, { branch }: TestMirror, entries: number) {
  const end = Date.now() + 5000;
  while (Date.now() < end && (await state.count(partitions.journal(branch.key), entries)) >= entries) await sleep(250);
}

async function leaks({ dynamo, cloud }: TestInstallation, mirror: TestMirror) {
  const places: Record<string, string> = {
    Git: await mirror.repo.git('log', '--reflog', '-p', '--', 'live/chaos/secrets'),
  };
  for (const name of ['ingress', 'commit', 'inventory', 'reconcile']) places[`the log of ${name}`] = cloud.logOf(name);
  for await (const { Items = [] } of paginateScan({ client: dynamo }, { TableName: 'backflow-state' })) {
    for (const { pk, sk, data } of Items)
      places[`the item ${pk?.S} ${sk?.S}`] = data?.B ? gunzipSync(data.B).toString() : (data?.S ?? '');
  }
  const forms = [CANARY, Buffer.from(CANARY).toString('base64')];
  return Object.entries(places).flatMap(([place, text]) =>
    forms.some((form) => text.includes(form)) ? `secret: plain in ${place}` : [],
  );
}

/** Copies the repository and what really happened to a folder that outlasts the campaign, and gives its path. */
function keepEvidence({ repo }: TestMirror, truth: object) {
  const folder = mkdtempSync(join(tmpdir(), 'backflow-chaos-'));
  cpSync(repo.directory, join(folder, 'repository.git'), { recursive: true });
  writeFileSync(join(folder, 'truth.json'), JSON.stringify(truth));
  return folder;
}

/** Several users edit a real API server while everything between it and Git fails now and then. */
export async function runCampaign(seed: number, changes: number, overrides?: InstallationOptions['overrides']) {
  const start = Date.now();
  const world = await startInstallation({ overrides, nodeFlags: [] });
  const mirror = await setUp(world, seed);
  const truth = watchCluster(world.api);
  try {
    await truth.started;
    const tally: Tally = {};
    let [worked, relayed] = [false, false];
    const calm = disturbCloud(world, mirror, seed, tally);
    const disturbing = disturbWorld(world, mirror, seed, tally, () => relayed);
    const relaying = relayAudit(world, mirror, seed, tally, () => worked);
    // A short campaign has small pushes, and a long one large ones.
    const backlog = Math.max(2, Math.round(changes / 2500));
    const acts = await runWorkload(world, seed, changes, () => untilCaughtUp(world, mirror, backlog));
    await world.api.flushAudit();
    worked = true;
    const acknowledged = await relaying;
    await sleep(2000);
    relayed = true;
    await disturbing;
    calm();
    await eventually(() => expect(truth.count()).toBe(acts.length));

    const { directory } = mirror.repo;
    const history = () => readHistory(directory, ['main']);
    await drain(world, mirror);
    const violations = checkNothingLost(
      truth.states,
      acts,
      acknowledged,
      readHistory(
        directory,
        readMoves(directory).map(({ to }) => to),
      ),
    );
    const cycle = async () => {
      await mirror.target.reconcile();
      await drain(world, mirror);
    };
    await cycle();
    violations.push(...checkConverged(truth.states, history(), true));
    if (history().some(({ subject }) => subject.startsWith('Prune')))
      violations.push('deletion: pruned though the target did not opt in');
    await mirror.target.edit({ prune: { mode: 'Always', gracePeriod: '0s' } });
    await cycle();

    const [final, moves] = [history(), readMoves(directory)];
    violations.push(
      ...checkConverged(truth.states, final, false),
      ...checkHistory(truth.states, acts, final),
      ...(await leaks(world, mirror)),
    );
    if (moves.some(({ forward }) => !forward)) violations.push('force: a push rewrote the branch');
    await mirror.repo.fsck();
    const kept = violations.length > 0 ? keepEvidence(mirror, { acts, states: [...truth.states] }) : undefined;
    const evidence: Tally = {};
    for (const commit of final.filter(({ byBackflow }) => byBackflow))
      evidence[commit.evidence] = (evidence[commit.evidence] ?? 0) + 1;
    return {
      seed,
      seconds: Math.round((Date.now() - start) / 1000),
      changes: acts.length,
      pushes: moves.filter(({ pushed }) => pushed).length,
      evidence,
      faults: tally,
      kept,
      violations,
    };
  } finally {
    truth.stop();
    await world.stop();
  }
}
