import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { routedTargets } from '#core/state';
import { requestReconcile } from '../../lib/cli/wait.ts';
import { AwsError } from '../../lib/local/services/service.ts';
import { type ProxyReply, statusReply } from '../support/api-proxy.ts';
import {
  configMap,
  deployment,
  eventually,
  record,
  SERVERS,
  startInstallation,
  type TestInstallation,
} from '../support/installation.ts';
import { ALWAYS, inventoried, isList, logLines, NO_AUDIT, numbered } from '../support/inventoried.ts';
import { defineType } from '../support/kube-objects.ts';
import { lacks } from '../support/programs.ts';

const configMaps = [{ resources: ['configmaps'] }];
const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
};

describe.skipIf(lacks(...SERVERS)).concurrent('cycles, under an audit policy that is all Metadata', () => {
  let world: TestInstallation;
  beforeAll(async () => {
    const file = fileURLToPath(new URL('../support/hurried-inventory.mjs', import.meta.url));
    const overrides = { inventory: { file } };
    world = await startInstallation({ auditPolicy, overrides, schedule: false, props: { inferredRemoval: false } });
  });
  afterAll(() => world?.stop());

  it('mirrors a cluster with no audit by the interval alone, and falls back from a bad interval', async () => {
    const provider = { ...NO_AUDIT, inventory: { interval: '1s' } };
    const mirror = await inventoried(world, 'unaudited', { provider, rules: configMaps, seed: ['a', 'b'] });
    await mirror.send('alice', 'PATCH', 'configmaps/a', { data: { key: 'two' } });
    await eventually(async () => expect((await mirror.document('configmaps/a')).data).toEqual({ key: 'two' }));
    await mirror.vanish('b');
    await eventually(async () => expect((await mirror.target.status()).retention.retainedDocuments).toBe(1));
    expect(await mirror.commits()).toEqual([
      expect.stringMatching(/^unknown \(inventory\): Snapshot 2 ConfigMap objects/i),
      expect.stringMatching(/^unknown \(inventory\): Update ConfigMap unaudited\/a/i),
    ]);

    const spec = { secretRef: { name: 'prod' }, inventory: { interval: '-3s' } };
    await world.client.records.store(mirror.provider.ref, spec, {});
    expect(JSON.stringify(await mirror.provider.status())).toContain('so 5m is used');
    await mirror.target.reconcile();
    // A cycle's report can be published before the cycle has stored its progress.
    await eventually(async () => {
      const { nextAt, endedAt } = await mirror.progress();
      expect(nextAt - endedAt).toBe(300_000);
    });
  });

  it('starts a requested cycle although the first bell for it could not be sent', async () => {
    const mirror = await inventoried(world, 'unrung', { provider: NO_AUDIT, rules: configMaps, seed: ['a'] });
    await mirror.send('alice', 'PATCH', 'configmaps/a', { data: { key: 'two' } });
    const bell = JSON.stringify({ to: 'inventory', key: mirror.provider.key });
    let refused = 0;
    const stop = world.cloud.intercept(({ functionName, input }, proceed) => {
      if (functionName !== 'reconcile' || input.MessageBody !== bell || refused > 0) return proceed();
      refused++;
      throw new AwsError('KmsDisabled', 'The key is disabled');
    });
    await mirror.target.reconcile().finally(stop);
    expect([refused, (await mirror.document('configmaps/a')).data]).toEqual([1, { key: 'two' }]);
  });

  it('lists only metadata, commits nothing and writes no object in a quiet cycle, whatever status does', async () => {
    const mirror = await inventoried(world, 'quiet', {
      provider: NO_AUDIT,
      rules: [
        {
          resources: ['configmaps', 'deployments', 'serviceaccounts'],
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'quiet' } },
        },
      ],
      seed: ['a', 'kube-root-ca.crt'],
      async before() {
        await world.api.request('admin', 'POST', '/apis/apps/v1/namespaces/quiet/deployments', deployment('web'));
        await world.api.request('admin', 'POST', '/api/v1/namespaces/quiet/serviceaccounts', {
          metadata: { name: 'default' },
        });
      },
    });
    const [ledger, tip, writes] = [await mirror.ledger(), await mirror.repo.tip(), []];
    const stop = world.cloud.intercept(({ action, input }, proceed) => {
      if (/Put|Write|Update/.test(action) && JSON.stringify(input).includes(`"${ledger}"`)) writes.push(input);
      return proceed();
    });
    await mirror.send('admin', 'PATCH', 'deployments/web/status', { status: { replicas: 1 } });
    mirror.proxy.requests.length = 0;
    const status = await mirror.target.reconcile();

    const reads = mirror.proxy.requests.filter(({ path }) => !/^\/(api|apis|version)$/.test(path));
    expect(reads.map(({ path }) => path.split('/').at(-1)).sort()).toEqual([
      'configmaps',
      'deployments',
      'namespaces',
      'serviceaccounts',
    ]);
    for (const { headers } of reads) expect(headers.accept).toContain('PartialObjectMetadataList');
    expect([writes, await mirror.repo.tip(), await mirror.names()]).toEqual([[], tip, ['a', 'web']]);
    expect(mirror.cycles().at(-1)).toMatchObject({
      cycle: status.lastCompleteCycle.id,
      durationMs: expect.any(Number),
      counts: { serviceaccounts: expect.any(Number) },
      incomplete: [],
      findings: 0,
    });

    // Metadata does not show this edit of an object that was skipped so far.
    await mirror.send('alice', 'PATCH', 'serviceaccounts/default', { imagePullSecrets: [{ name: 'registry' }] });
    await mirror.target.reconcile();
    stop();
    expect([writes.length, await mirror.names()]).toEqual([1, ['a', 'default', 'web']]);
  });

  it('lists each type once for all targets, and leaves noise out of "*"', async () => {
    const mirror = await inventoried(world, 'shared', {
      provider: NO_AUDIT,
      rules: [{ resources: ['*'], apiGroups: ['', 'coordination.k8s.io'], excludeResources: ['services'] }],
      seed: ['a'],
    });
    const second = world.handle('GitTarget', 'shared', 'second');
    await world.apply(
      record('GitTarget', 'shared', 'second', {
        gitBranchRef: { name: 'main' },
        kubeProviderRef: { name: 'prod' },
        path: 'second',
      }),
      record('WatchRule', 'shared', 'second', { targetRef: { name: 'second' }, rules: configMaps }),
    );
    await second.ready();
    // A cycle leaves out a target whose last report is still in the journal.
    await mirror.drained();
    await mirror.send('alice', 'PATCH', 'configmaps/a', { data: { key: 'two' } });
    mirror.proxy.requests.length = 0;
    // As the ingress does when it sees a CRD: one cycle for all targets.
    const body = JSON.stringify({ to: 'inventory', key: mirror.provider.key, since: Date.now() });
    await world.cloud.invoke('inventory', { Records: [{ eventSource: 'aws:sqs', eventSourceARN: '', body }] });
    for (const folder of ['live', 'second'])
      await eventually(async () =>
        expect(await mirror.repo.read(`${folder}/shared/configmaps/a.yaml`)).toContain('two'),
      );

    const paths = mirror.proxy.requests.map(({ path }) => path.replace('/api/v1/namespaces/shared/', ''));
    expect(paths.filter((path) => path.startsWith('configmaps'))).toEqual(['configmaps', 'configmaps/a']);
    expect(paths).toContain('persistentvolumeclaims');
    expect(paths.filter((path) => /events|leases|services$|secrets/.test(path))).toEqual([]);
  });

  it('folds the requests made during a cycle into one more, and lets other clusters go on meanwhile', async () => {
    const [slow, live] = await Promise.all(
      ['folded', 'bystander'].map((name) => inventoried(world, name, { rules: configMaps })),
    );
    const before = slow.cycles().length;
    slow.proxy.requests.length = 0;
    const list = slow.holdList();
    const uid = await slow.provider.uid();
    for (let count = 0; count < 4; count++) {
      await requestReconcile(world.client, slow.target.ref);
      const { reconcileRequestedAt } = (await world.client.records.get(slow.target.ref)).requests;
      await eventually(async () =>
        expect((await routedTargets(world.state, uid))[0].request).toBe(reconcileRequestedAt),
      );
      await list.reached;
    }
    await live.send('alice', 'POST', 'configmaps', configMap('a'));
    await live.target.reconcile();
    expect([await live.names(), slow.cycles().length]).toEqual([['a'], before]);

    list.release();
    await slow.target.ready();
    await slow.drained();
    expect(slow.cycles().length).toBe(before + 2);
    expect(slow.proxy.requests.filter((request) => isList(request) && !request.query.has('continue'))).toHaveLength(2);
  });

  it('ends a reconcile of a dead cluster with the reason, and recovers by itself', async () => {
    const mirror = await inventoried(world, 'dead', { provider: NO_AUDIT, rules: configMaps, seed: ['a'] });
    mirror.proxy.override(() => Promise.reject(new Error('down')));
    const { conditions } = await mirror.target.reconcile();
    expect(conditions).toContainEqual(
      expect.objectContaining({ type: 'SourceClusterReachable', status: 'False', reason: 'Unreachable' }),
    );
    await mirror.send('alice', 'POST', 'configmaps', configMap('b'));
    mirror.proxy.override();
    await eventually(async () => expect(await mirror.names()).toEqual(['a', 'b']));
    await mirror.target.condition('SourceClusterReachable', { status: 'True' });
  });

  it('starts a cycle when a mirrored CRD appears', async () => {
    const group = 'late.example.com';
    const mirror = await inventoried(world, 'crd', {
      provider: { audit: { secretRef: { name: 'audit' }, grace: '0s' } },
      rules: [{ resources: ['gadgets'], apiGroups: [group] }],
    });
    expect(JSON.stringify(await mirror.target.status())).toContain('serves no resource gadgets');
    const events = await world.api.capture(() => defineType(world.api, 'Gadget', ['v1'], { group }));
    await mirror.send('alice', 'POST', `/apis/${group}/v1/namespaces/crd/gadgets`, {
      apiVersion: `${group}/v1`,
      kind: 'Gadget',
      metadata: { name: 'g' },
    });
    await mirror.deliver(...events.filter((event) => JSON.stringify(event.objectRef ?? '').includes(group)));
    await eventually(async () => expect(await mirror.names()).toEqual(['g']));
  });

  it('waits as long as a 429 asks, and restarts a list whose continue token has expired', async () => {
    const mirror = await inventoried(world, 'refused', { provider: NO_AUDIT, rules: configMaps, seed: numbered(5) });
    await mirror.vanish('c00');
    await mirror.send('alice', 'PATCH', 'configmaps/c04', { data: { key: 'two' } });
    // Eleven seconds are more than a call waits by itself, so the cycle is paused.
    const faults: ProxyReply[] = [
      { ...statusReply(429, 'TooManyRequests'), headers: { 'retry-after': '11' } },
      statusReply(410, 'Expired'),
    ];
    const lists: { at: number; first: boolean }[] = [];
    mirror.proxy.override((request) => {
      if (!isList(request)) return undefined;
      lists.push({ at: Date.now(), first: !request.query.has('continue') });
      return (request.query.has('continue') && faults.shift()) || mirror.page(request, 2);
    });
    const status = await mirror.target.reconcile();
    expect(lists.map(({ first }) => first)).toEqual([true, false, false, true, false]);
    expect(lists[2].at - lists[1].at).toBeGreaterThanOrEqual(11_000);
    expect(status).toMatchObject({ retention: { retainedDocuments: 1 }, lastCompleteCycle: { objects: 4 } });
    expect((await mirror.document('configmaps/c04')).data).toEqual({ key: 'two' });
  });

  it('hands a cycle on when time runs out, with what it has found missing so far', async () => {
    const mirror = await inventoried(world, 'hurried', { provider: NO_AUDIT, seed: numbered(8) });
    await mirror.vanish('c00', 'c03', 'c07');
    await mirror.send('alice', 'PATCH', 'configmaps/c06', { data: { key: 'two' } });
    const [cluster, heads] = [await mirror.provider.uid(), []];
    const stop = world.cloud.intercept(({ action, input }, proceed) => {
      const text = JSON.stringify(input);
      if (action === 'dynamodb:PutItem' && text.includes(cluster) && text.includes('"cycle"')) heads.push(input);
      return proceed();
    });
    mirror.proxy.requests.length = 0;
    mirror.proxy.override((request) => (isList(request) ? mirror.page(request, 2) : undefined));
    const status = await mirror.target.reconcile();
    stop();
    expect(heads).toHaveLength(3);
    expect(mirror.proxy.requests.filter((request) => isList(request))).toHaveLength(3);
    expect(status.prune.kept.map(({ object }) => object.slice(-3))).toEqual(['c00', 'c03', 'c07']);
    expect(status.lastCompleteCycle.objects).toBe(5);
    expect((await mirror.document('configmaps/c06')).data).toEqual({ key: 'two' });
  });

  it('lets the author of an edit that races a cycle keep the commit', async () => {
    const rules = [{ resources: ['configmaps'], labelSelector: '!private' }];
    const hidden = configMap('old', { key: 'one' }, { labels: { private: 'yes' } });
    const before = () => world.api.request('admin', 'POST', '/api/v1/namespaces/race/configmaps', hidden);
    const provider = { audit: { secretRef: { name: 'audit' }, grace: '1h' } };
    const mirror = await inventoried(world, 'race', { provider, rules, seed: ['a', 'b'], before });
    const events = [
      await mirror.send('alice', 'PATCH', 'configmaps/a', { data: { key: 'two' } }),
      await mirror.send('bob', 'DELETE', 'configmaps/b'),
      await mirror.send('carol', 'PATCH', 'configmaps/old', { metadata: { labels: null } }),
    ];
    expect(events[0]).toMatchObject({ level: 'Metadata' });
    await mirror.patientCycle();
    expect([mirror.cycles().at(-1).deferred, (await mirror.commits()).length]).toEqual([3, 1]);

    await mirror.deliver(...events);
    await eventually(async () => expect(await mirror.commits()).toHaveLength(4));
    await mirror.target.reconcile();
    expect((await mirror.commits()).slice(1).map((line) => line.split(':')[0])).toEqual([
      'alice (read-back)',
      'bob (read-back)',
      'carol (read-back)',
    ]);
    expect(await mirror.names()).toEqual(['a', 'old']);
  });

  it('never lets a stale list undo a newer event or revive an object, yet follows a restored cluster', async () => {
    const mirror = await inventoried(world, 'restored', { rules: configMaps, seed: ['edited', 'deleted', 'renewed'] });
    for (const name of ['edited', 'deleted'])
      await mirror.send('admin', 'PATCH', `configmaps/${name}`, { data: { key: 'backup' } });
    const base = '/api/v1/namespaces/restored/configmaps';
    const backup = new Map<string, ProxyReply>();
    for (const path of [base, ...['edited', 'deleted', 'renewed'].map((name) => `${base}/${name}`)])
      backup.set(path, { status: 200, body: (await world.api.request('admin', 'GET', path)).text });

    // The list is read now, and its reply arrives after newer events have been published.
    const list = mirror.holdList(() => {
      mirror.proxy.override(({ path }) => backup.get(path));
      return backup.get(base);
    });
    const cycle = mirror.target.reconcile();
    await list.reached;
    await mirror.publish(
      await mirror.send('alice', 'PATCH', 'configmaps/edited', { data: { key: 'newer' } }),
      await mirror.send('alice', 'DELETE', 'configmaps/deleted'),
    );
    const commits = await mirror.commits();
    list.release();
    await cycle;
    expect(mirror.cycles().at(-1)).toMatchObject({ incomplete: [], counts: { configmaps: 3 } });
    expect([await mirror.commits(), await mirror.names()]).toEqual([commits, ['edited', 'renewed']]);

    // The same replies to a list begun later can only come from a cluster that has gone backwards.
    await mirror.target.reconcile();
    for (const name of ['edited', 'deleted'])
      expect((await mirror.document(`configmaps/${name}`)).data).toEqual({ key: 'backup' });

    mirror.proxy.override();
    await mirror.vanish('renewed');
    await mirror.send('bob', 'POST', 'configmaps', configMap('renewed', { other: 'object' }));
    expect(await mirror.retained()).toBe(1);
    expect((await mirror.document('configmaps/renewed')).data).toEqual({ other: 'object' });
  });

  it('makes up the snapshot of a type that could not be listed when the settings changed', async () => {
    const mirror = await inventoried(world, 'owed', { target: { ignore: { fields: ['data.key'] } }, seed: ['a'] });
    mirror.proxy.override((request) => (isList(request) ? statusReply(500, 'InternalError') : undefined));
    await mirror.target.edit({ ignore: {} });
    await mirror.target.condition('InventoryComplete', { reason: 'InventoryIncomplete' });
    expect((await mirror.document('configmaps/a')).data?.key).toBeUndefined();
    await eventually(() =>
      expect(world.cloud.logOf('inventory')).toMatch(/"source_cluster":"owed\/prod".*"inventory_incomplete_types":1/),
    );
    mirror.proxy.override();
    await mirror.target.reconcile();
    expect((await mirror.document('configmaps/a')).data).toEqual({ key: 'one' });
    expect(Object.values((await mirror.progress()).served)).toMatchObject([{ owed: [] }]);
  });

  it('infers no removal while the installation forbids that, and still removes what it sees deleted', async () => {
    const mirror = await inventoried(world, 'switch', { target: ALWAYS, rules: configMaps, seed: ['seen', 'unseen'] });
    await mirror.vanish('unseen');
    await mirror.publish(await mirror.send('alice', 'DELETE', 'configmaps/seen'));
    const { prune } = await mirror.target.reconcile();
    expect(prune.kept).toEqual([
      { object: 'configmaps/switch/unseen', path: mirror.path('configmaps/unseen'), missingSince: expect.any(String) },
    ]);
    expect(await mirror.names()).toEqual(['unseen']);
  });

  it.sequential('measures the backlog and the silence of audit, and takes no suspended work for late', async () => {
    const mirror = await inventoried(world, 'suspended', { rules: configMaps, target: { suspend: true }, wait: false });
    await mirror.target.condition('Ready', { reason: 'Suspended' });
    await mirror.target.condition('SourceClusterReachable', { status: 'True' });
    await eventually(async () => expect((await mirror.journal()).map(({ value }) => value.type)).toEqual(['cycle']));
    expect(await mirror.target.status()).not.toHaveProperty('retention');
    await mirror.deliver(await mirror.send('alice', 'POST', 'configmaps', configMap('a')));
    expect((await mirror.target.reconcile()).conditions).toContainEqual(
      expect.objectContaining({ reason: 'Suspended' }),
    );
    await world.cloud.idle();
    await world.cloud.runSchedule();
    const metric = (name: string) =>
      eventually(() => logLines(world, 'inventory').findLast((line) => name in line)[name]);
    expect(await metric('journal_age')).toBe(0);
    expect(await metric('journal_entries')).toBeGreaterThanOrEqual(2);
    expect(await metric('audit_silence')).toBeGreaterThan(0);
    const { source_cluster } = logLines(world, 'inventory').find(({ message }) => message === 'Longest audit silence');
    expect(['unaudited/prod', 'quiet/prod', 'dead/prod']).not.toContain(source_cluster);
  });
});
