import { readFileSync } from 'node:fs';
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, it, onTestFinished } from 'vitest';
import { collect } from '#core/data';
import { recordStateSchema } from '#core/records';
import { partitions, StateTable } from '#core/state';
import { applyFile } from '../../lib/cli/apply.ts';
import { openInstallation } from '../../lib/cli/installation.ts';
import { readRecordFile } from '../../lib/cli/record-file.ts';
import { startGitServer } from '../support/git-server.ts';
import { eventually, record } from '../support/installation.ts';
import { startTestCloud } from '../support/local-cloud.ts';

// Both tables as format 1 stored them in the middle of a push that never landed. These files are never regenerated: a
// release that cannot open them has to migrate them.
function itemsOf(table: string) {
  const lines = readFileSync(new URL(`fixtures/format-1-${table}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n');
  return lines.map((line) => JSON.parse(line, (key, value) => (key === 'B' ? Buffer.from(value, 'base64') : value)));
}

it('goes on from what format 1 stored: its records, ledger, open intent and journal', async () => {
  const [cloud, git] = await Promise.all([startTestCloud({ schedule: false }), startGitServer()]);
  onTestFinished(async () => void (await Promise.all([cloud.stop(), git.stop()])));
  const dynamo = new DynamoDBClient(cloud.clientConfig);
  const table = new StateTable(dynamo, 'backflow-state');
  const uids = async () =>
    (await collect(table.query(recordStateSchema, { pk: partitions.recordStates }))).map(({ value }) => value.uid);
  const load = async (name: string, items: ReturnType<typeof itemsOf>) => {
    for (const Item of items) await dynamo.send(new PutItemCommand({ TableName: `backflow-${name}`, Item }));
  };

  await load('state', itemsOf('state'));
  const stored = await uids();
  const repo = await git.createRepository('shop', { 'README.md': 'moved here\n' });
  const provider = record('GitProvider', 'shop', 'repo', {
    url: repo.url,
    allowedBranches: ['main'],
    push: { commitWindow: '0s', minInterval: '0s' },
  });
  // No bell rings until the provider has its new address, so the stored one is never called.
  const paused = cloud.interceptMessages(() => 0);
  await load('records', itemsOf('records'));
  await applyFile(
    openInstallation('backflow', cloud.clientConfig),
    readRecordFile('test', JSON.stringify(provider)),
    () => {},
  );
  await cloud.idle();
  paused();
  await cloud.runSchedule();

  // The repeated create is known to the ledger, so only bob's edit and carol's scale are left to publish.
  await eventually(async () =>
    expect((await repo.log()).slice(0, -1).map(({ author }) => author.name)).toEqual(['carol', 'bob']),
  );
  expect((await repo.read('live/shop/apps/deployments/web.yaml'))?.split('\n')).toEqual(
    expect.arrayContaining(['  paused: true', '  replicas: 4']),
  );
  expect(await uids()).toEqual(stored);
  expect(
    ['ingress', 'commit', 'inventory', 'reconcile'].filter((name) => cloud.logOf(name).includes('"level":"ERROR"')),
  ).toEqual([]);
});
