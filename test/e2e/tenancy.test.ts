import { GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { HOUR, type JsonObject } from '#core/data';
import { toAttribute } from '#core/records';
import { branchProgressSlot, ledgerSlot, partitions, targetProgressSlot } from '#core/state';
import {
  configMap,
  eventually,
  record,
  SERVERS,
  secret,
  startInstallation,
  type TestInstallation,
  type TestMirror,
} from '../support/installation.ts';
import { AWS_CLI, lacks } from '../support/programs.ts';
import { createConfigMap, outsider, sharedWith, stalled } from '../support/tenants.ts';

const TABLE = 'backflow-records';
const READY = { status: 'True' };

describe.skipIf(lacks(...SERVERS, AWS_CLI)).concurrent('one installation shared by many teams', () => {
  let world: TestInstallation;
  // Without the schedule, a bell that is never rung fails its test.
  beforeAll(async () => {
    world = await startInstallation({ schedule: false });
  });
  afterAll(() => world?.stop());

  const create = (namespace: string, name: string, user?: string) => createConfigMap(world, namespace, name, user);
  const statusText = async (handle: TestMirror['target']) => JSON.stringify(await handle.status());
  const putItem = (item: JsonObject) =>
    world.dynamo.send(new PutItemCommand({ TableName: TABLE, Item: toAttribute(item).M }));
  const accepts = async (route: string, token: string) => (await world.postEvents(route, [], token)).status === 200;
  async function goesOn(mirror: TestMirror, name: string) {
    await mirror.deliver(await create(mirror.namespace, name));
    await eventually(async () => expect(await mirror.repo.files()).toContain(mirror.path(`configmaps/${name}`)));
  }

  describe('grants', () => {
    it('refuse each outsider that lacks one, and the admitted one goes on', async () => {
      const owner = await world.mirror('grant', {
        provider: { accessFrom: { names: ['g-good', 'g-nogit', 'g-path'] } },
        git: { accessFrom: { names: ['g-good', 'g-nokube', 'g-path'] } },
      });
      const [good, noKube, noGit, wrongPath] = await Promise.all([
        outsider(world, owner, 'g-good'),
        outsider(world, owner, 'g-nokube'),
        outsider(world, owner, 'g-nogit'),
        outsider(world, owner, 'g-path', { target: { path: 'g-good' } }),
      ]);
      await noKube.condition('Ready', stalled('NamespaceNotAuthorized', 'KubeProvider grant/prod does not admit'));
      await noGit.condition('Ready', stalled('NamespaceNotAuthorized', 'GitBranch grant/main does not admit'));
      await wrongPath.condition('Ready', stalled('NamespaceNotAuthorized', 'spec.allowedPaths'));
      expect(await statusText(noGit)).not.toContain('grant/repo');
      await good.ready();

      await owner.publish(
        ...(await Promise.all(['g-nokube', 'g-nogit', 'g-path', 'g-good'].map((ns) => create(ns, 'a')))),
      );
      expect(await owner.repo.files()).toEqual(['g-good/g-good/configmaps/a.yaml']);
    });

    it('confine an outsider to its own cluster namespace until sources are allowed', async () => {
      const owner = await world.mirror('reach', sharedWith({ names: ['r-team'] }));
      await world.api.request('admin', 'POST', '/api/v1/namespaces', { metadata: { name: 'r-other' } });
      const other = await create('r-other', 'theirs');
      const team = await outsider(world, owner, 'r-team', {
        rules: [
          { resources: ['configmaps'] },
          { resources: ['configmaps'], sourceNamespace: 'r-other' },
          { resources: ['namespaces', 'priorityclasses'] },
        ],
      });
      const rules = [{ resources: ['namespaces'], labelSelector: 'kubernetes.io/metadata.name=r-other' }];
      await world.apply(record('ClusterWatchRule', 'r-team', 'wide', { targetRef: { name: 'live' }, rules }));
      const refusal = stalled('NamespaceNotAuthorized', 'allowCrossNamespace.sources');
      await world.handle('ClusterWatchRule', 'r-team', 'wide').condition('Ready', refusal);
      await team.condition('Ready', refusal);
      await team.condition('InventoryComplete', READY);
      await owner.publish(other, await create('r-team', 'ours'));
      expect(await owner.repo.files()).toEqual(['r-team/r-team/configmaps/ours.yaml']);

      await owner.provider.edit({ allowCrossNamespace: { sources: true } });
      await team.ready();
      expect(await owner.repo.files()).toEqual([
        'r-team/_cluster/namespaces/r-other.yaml',
        'r-team/r-other/configmaps/theirs.yaml',
        'r-team/r-team/configmaps/ours.yaml',
      ]);
    });

    it("follow the labels that the platform gives a namespace, and not the tenant's own", async () => {
      const owner = await world.mirror('select', sharedWith({ selector: { matchLabels: { tier: 'gold' } } }));
      await putItem({ namespace: 's-team', id: 'Namespace/s-team', spec: { labels: { tier: 'gold' } } });
      await world.handle('Namespace', 's-team', 's-team').condition('Ready', stalled('InvalidSpec', '_platform'));
      const team = await outsider(world, owner, 's-team');
      await team.condition('Ready', stalled('NamespaceNotAuthorized'));

      await putItem({ namespace: '_platform', id: 'Namespace/s-team', labels: { tier: 'gold' } });
      await team.ready();
      const metadata = { name: 's-team', labels: { tier: 'silver' } };
      await world.apply({ apiVersion: 'backflow/v1', kind: 'Namespace', metadata });
      await team.condition('Ready', stalled('NamespaceNotAuthorized'));
    });

    it('keep an outsider from reading a base outside its paths, and are void while they cannot be read', async () => {
      const files = {
        'p-team/kustomization.yaml': 'resources: [../private]\n',
        'private/kustomization.yaml': 'resources: [unspoken.yaml]\n',
      };
      const owner = await world.mirror('peek', { ...sharedWith({ names: ['p-team'] }), files });
      const team = await outsider(world, owner, 'p-team');
      await team.condition('InventoryComplete', READY);
      await owner.deliver(await create('p-team', 'a'));
      await team.condition('AllWritten', stalled('ChangesSetAside', 'private'));
      expect(await statusText(team)).not.toContain('unspoken');

      const { spec } = await world.client.records.get(owner.provider.ref);
      await putItem({ namespace: 'peek', id: 'KubeProvider/prod', spec: { ...spec, acessFrom: {} } });
      await team.condition('Ready', stalled('KubeProviderNotReady', 'invalid spec'));
      await owner.deliver(await create('peek', 'waits'));
      await owner.branch.reconcile();
      expect(await owner.repo.files()).toEqual(Object.keys(files));
      await putItem({ namespace: 'peek', id: 'KubeProvider/prod', spec });
      await eventually(async () => expect((await owner.commits()).at(-1)).toMatch(/^alice \(audit\).*waits/));
    });

    it('stop journaled work when withdrawn, even before the target hears of it', async () => {
      const names = ['w-kube', 'w-git', 'w-path', 'w-source', 'w-good'];
      const but = (name: string) => ({ names: names.filter((other) => other !== name) });
      const provider = { allowCrossNamespace: { sources: true } };
      const owner = await world.mirror('withdraw', sharedWith({ names }, { provider }));
      const rules = (name: string) => [
        { resources: ['configmaps'], sourceNamespace: name.replace('w-source', 'w-good') },
      ];
      const targets = await Promise.all(names.map((name) => outsider(world, owner, name, { rules: rules(name) })));
      await Promise.all(targets.map((target) => target.ready()));
      await owner.drained();

      owner.repo.outage(true);
      await owner.deliver(...(await Promise.all(names.map((name) => create(name, 'a')))));
      await owner.branch.condition('Ready', { status: 'False' });
      expect(new Set((await owner.journal()).map(({ sk }) => sk.split('#')[0])).size).toBe(names.length);
      const hear = world.cloud.interceptMessages(({ body }) => (/"w-\w+\/GitTarget/.test(body) ? 0 : 1));
      await owner.provider.edit({ accessFrom: but('w-kube'), allowCrossNamespace: {} });
      await owner.gitProvider.edit({ accessFrom: but('w-git'), allowedPaths: but('w-path').names });
      // A round that was already under way is bound by the grants that it read.
      const withdrawnAt = Date.now();
      await owner.branch.reconcile();
      await eventually(async () =>
        expect((await world.state.get(branchProgressSlot(owner.branch.key))).failure.at).toBeGreaterThan(withdrawnAt),
      );
      owner.repo.outage(false);
      await owner.branch.reconcile();
      await owner.branch.ready();
      await goesOn(owner, 'later');
      expect(await owner.repo.files()).toEqual([owner.path('configmaps/later'), 'w-good/w-good/configmaps/a.yaml']);

      // Work that was held, and not dropped, keeps its author.
      hear();
      await targets[0].reconcile();
      await targets[0].condition('Ready', stalled('NamespaceNotAuthorized'));
      await owner.provider.edit({ accessFrom: { names } });
      await eventually(async () =>
        expect((await owner.repo.log())[0]).toMatchObject({
          author: { name: 'alice' },
          files: ['w-kube/w-kube/configmaps/a.yaml'],
        }),
      );
    });
  });

  it("goes on with a branch's other targets while one target's state cannot be read", async () => {
    const owner = await world.mirror('damaged', sharedWith({ names: ['d-guest'] }));
    const guest = await outsider(world, owner, 'd-guest');
    await guest.ready();
    const object = { group: '', resource: 'configmaps', namespace: 'd-guest', name: 'a' };
    const slot = ledgerSlot(partitions.ledger(await guest.uid(), await owner.provider.uid()), object);
    await world.state.put(slot, 'not a ledger entry');
    await owner.deliver(await create('d-guest', 'a'));
    await guest.condition('Ready', { status: 'False', reason: 'UnreadableState' });
    await goesOn(owner, 'b');
    await owner.target.reconcile();
    await owner.target.condition('Ready', READY);

    await world.state.delete(slot);
    await owner.drained();
    expect((await owner.repo.files()).filter((file) => file.endsWith('d-guest/configmaps/a.yaml'))).toHaveLength(1);
    await guest.condition('Ready', READY);
  });

  describe('what one record holds against another', () => {
    it('is a folder, for the older admitted target; references are reported first, and rules last', async () => {
      const git = { allowedPaths: ['apps'] };
      const owner = await world.mirror('folder', sharedWith({ names: ['f-old', 'f-new', 'f-squat'] }, { git }));
      // Older than all the others: one that is not admitted, and one whose path is still to be chosen.
      await putItem({ namespace: 'f-squat', id: 'GitTarget/live', spec: {} });
      await world.handle('GitTarget', 'f-squat', 'live').condition('Ready', stalled('InvalidSpec'));
      const stranger = await outsider(world, owner, 'f-stranger', { target: { path: 'apps' }, rules: [] });
      await stranger.condition('Ready', stalled('NamespaceNotAuthorized'));
      const older = await outsider(world, owner, 'f-old', { target: { path: 'apps/shop/hidden' } });
      await older.ready();

      const newer = await outsider(world, owner, 'f-new', { target: { path: 'apps/Shop' }, rules: [] });
      await newer.condition('Ready', stalled('TargetConflict'));
      expect(await statusText(newer)).not.toMatch(/f-old|hidden/);
      const squatter = await outsider(world, owner, 'f-squat', { target: { path: 'apps/shop' } });
      await squatter.condition('Ready', stalled('TargetConflict'));
      await owner.publish(await create('f-squat', 'a'), await create('f-old', 'a'));
      expect(await owner.repo.files()).toEqual(['apps/shop/hidden/f-old/configmaps/a.yaml']);
      await stranger.reconcile();
      await stranger.condition('Ready', stalled('NamespaceNotAuthorized'));

      await older.delete();
      await newer.condition('Ready', stalled('NoRules'));
      await newer.delete();
      await squatter.ready();
      expect(await owner.repo.files()).toEqual([
        'apps/shop/f-squat/configmaps/a.yaml',
        'apps/shop/hidden/f-old/configmaps/a.yaml',
      ]);
    });

    it('is a branch, however its URL is spelled, for the first that can push', async () => {
      const repo = await world.git.createRepository('contested');
      const mayPush = new Set(['b-first', 'b-revoked', 'b-second']);
      repo.intercept = async (request, _body, serve) =>
        request.url?.includes('receive-pack') && !mayPush.has(request.headers.authorization?.split(' ')[1] ?? '')
          ? { status: 403, body: 'read only' }
          : serve();
      const claimant = (namespace: string, url: string) =>
        world.mirror(namespace, {
          git: { url, secretRef: { name: 'git' } },
          before: () => world.apply(secret(namespace, 'git', { bearerToken: namespace })),
          wait: false,
        });
      const reader = await claimant('b-reader', repo.url);
      await reader.branch.condition('Writable', stalled('PermissionDenied'));
      const first = await claimant('b-first', repo.url);
      await first.target.ready();
      const revoked = await claimant('b-revoked', repo.url);
      await revoked.branch.condition('Writable', stalled('BranchConflict'));
      mayPush.delete('b-revoked');
      const second = await claimant('b-second', `${repo.url.replace('http://', 'HTTP://git@')}/`);
      await second.branch.condition('Writable', stalled('BranchConflict'));
      await second.target.condition('Ready', stalled('BranchConflict'));
      expect(await statusText(second.branch)).not.toContain('b-first');

      await second.deliver(await create('b-second', 'waits', 'bob'));
      await first.publish(await create('b-first', 'lands'));
      expect(await repo.files()).toEqual([first.path('configmaps/lands')]);
      await first.branch.delete();
      await second.target.ready();
      expect((await repo.log())[0]).toMatchObject({
        author: { name: 'bob' },
        files: [second.path('configmaps/waits')],
      });

      await second.branch.edit({ branch: 'release' });
      await second.branch.condition('Writable', stalled('BranchNotAllowed', 'spec.allowedBranches'));
    });

    it('is an audit route, for one namespace until its last provider goes', async () => {
      const audit = (route: string) => ({ audit: { secretRef: { name: 'token' }, route } });
      const claimant = (namespace: string, route: string) =>
        world.mirror(namespace, {
          provider: audit(route),
          before: () => world.apply(secret(namespace, 'token', { token: `token-of-${namespace}` })),
          wait: false,
        });
      const holder = await claimant('a-holder', 'common');
      await holder.target.ready();
      const rival = await claimant('a-rival', 'common');
      await rival.provider.condition('Validated', stalled('AuditRouteConflict'));
      await rival.target.condition('Ready', stalled('KubeProviderNotReady', 'AuditRouteConflict'));
      expect(await statusText(rival.provider)).not.toContain('a-holder');
      const sibling = world.handle('KubeProvider', 'a-holder', 'sibling');
      await world.apply(
        record('KubeProvider', 'a-holder', 'sibling', { secretRef: { name: 'prod' }, ...audit('common') }),
        record('KubeProvider', 'a-rival', 'early', { secretRef: { name: 'prod' }, ...audit('a-holder.unused') }),
      );
      await sibling.ready();
      await world.handle('KubeProvider', 'a-rival', 'early').condition('Ready', stalled('AuditRouteConflict'));

      const events = [await create('a-rival', 'a'), await create('a-holder', 'a')];
      expect(await world.postEvents('common', events, 'token-of-a-holder')).toMatchObject({ status: 200 });
      await holder.drained();
      expect([await holder.commits(), await rival.journal()]).toEqual([[expect.stringMatching(/^alice/)], []]);
      expect(await accepts('common', 'token-of-a-rival')).toBe(false);
      expect(await accepts('a-holder.unused', 'token-of-a-rival')).toBe(false);

      // The rival has claimed it for longer than the sibling.
      await holder.provider.delete();
      await eventually(async () => expect(await holder.provider.uid()).toBe(''));
      await rival.provider.reconcile();
      await rival.provider.condition('Validated', stalled('AuditRouteConflict'));
      await sibling.delete();
      await rival.target.ready();
      expect(await accepts('common', 'token-of-a-rival')).toBe(true);
      expect(await accepts('common', 'token-of-a-holder')).toBe(false);
    });
  });

  describe('credentials', () => {
    it('are refused with a reason of their own, and only the reason reaches another team', async () => {
      const kubeconfig = JSON.stringify({
        clusters: [{ name: 'c', cluster: { server: world.api.url } }],
        users: [{ name: 'u', user: { exec: { command: 'true' } } }],
        contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
      });
      const inCluster = { secretRef: null, inCluster: { clusterName: 'prod' } };
      const cases = {
        KubeconfigUnsafe: { kubeconfig },
        InClusterNotAuthorized: { provider: inCluster },
        SecretNotFound: sharedWith({ names: ['c-guest'] }, { provider: { secretRef: { name: 'unspoken' } } }),
      };
      const mirrors = await Promise.all(
        Object.entries(cases).map(async ([reason, options]) => {
          const mirror = await world.mirror(`c-${reason.toLowerCase()}`, { ...options, wait: false });
          await mirror.provider.condition('Validated', stalled(reason));
          await mirror.target.condition('Ready', stalled('KubeProviderNotReady', reason));
          await mirror.target.condition('SourceClusterReachable', stalled(reason));
          return mirror;
        }),
      );
      const guest = await outsider(world, mirrors[2], 'c-guest');
      await guest.condition('Ready', stalled('KubeProviderNotReady', 'SecretNotFound'));
      expect(await statusText(mirrors[2].target)).toContain('unspoken');
      expect(await statusText(guest)).not.toContain('unspoken');

      // Stored as the console would store it, so nothing rings.
      await world.client.secrets.write('c-secretnotfound', 'unspoken', {
        'value.yaml': world.api.kubeconfig('backflow'),
      });
      await guest.ready();
    });

    it('are rotated without a restart, and an audit token opens one route', async () => {
      const good = world.api.kubeconfig('backflow');
      const kubeconfig = good.replace(world.api.token('backflow'), 'expired');
      const mirror = await world.mirror('rotate', { kubeconfig, wait: false });
      await mirror.target.condition('SourceClusterReachable', stalled('Unauthorized'));
      await world.client.secrets.write('rotate', 'prod', { kubeconfig: good });
      const { conditions } = await mirror.provider.reconcile();
      expect(conditions.find(({ type }) => type === 'Reachable')).toMatchObject(READY);
      await mirror.target.ready();

      const opens = (...tokens: string[]) => Promise.all(tokens.map((token) => accepts('rotate.prod', token)));
      await world.apply(secret('rotate', 'audit', { token: 'new', previousToken: 'audit-token' }));
      await mirror.provider.ready();
      expect(await opens('audit-token', 'new', 'other', '')).toEqual([true, true, false, false]);
      await world.apply(secret('rotate', 'audit', { token: 'new' }));
      await mirror.provider.ready();
      expect(await opens('audit-token', 'new')).toEqual([false, true]);
      expect(await accepts('eks:rotate%2Fprod', 'new')).toBe(false);
    });

    it('have a failed push retried at once when mended, or when a person asks', async () => {
      const mirror = await world.mirror('retry', {
        git: { secretRef: { name: 'git' } },
        before: () => world.apply(secret('retry', 'git', { bearerToken: 'one' })),
      });
      const remedies = {
        secret: () => world.apply(secret('retry', 'git', { bearerToken: 'two' })),
        spec: () => mirror.gitProvider.edit({ allowedBranches: ['*'] }),
        provider: () => mirror.gitProvider.reconcile(),
        branch: async () => expect((await mirror.branch.reconcile()).conditions[0]).toMatchObject(READY),
      };
      for (const [name, remedy] of Object.entries(remedies)) {
        // Stands for a push that has failed so often that its next try is far off.
        const at = Date.now();
        const failure = { reason: 'BranchProtected', message: 'No', at, count: 20, retryAt: at + HOUR };
        await mirror.branch.ready();
        await eventually(async () => {
          const change = (now) => (now.leaseUntil === 0 ? { ...now, epoch: now.epoch + 1, failure } : undefined);
          expect(await world.state.update(branchProgressSlot(mirror.branch.key), change)).toBeDefined();
        });
        await mirror.deliver(await create('retry', name));
        expect(await mirror.journal()).not.toEqual([]);
        await remedy();
        await mirror.drained();
        expect(await mirror.repo.files()).toContain(mirror.path(`configmaps/${name}`));
      }
    });
  });

  describe('records', () => {
    it('keep an immutable field, until they are deleted and created again', async () => {
      const mirror = await world.mirror('pinned');
      await mirror.target.edit({ path: 'elsewhere' });
      await mirror.provider.edit({ secretRef: { name: 'missing' } });
      await mirror.target.condition('Ready', stalled('ImmutableFieldChanged', 'spec.path'));
      await mirror.provider.condition('Ready', stalled('ImmutableFieldChanged', 'spec.secretRef'));
      await mirror.provider.condition('Validated', READY);
      await goesOn(mirror, 'a');

      const [uid, item] = [await mirror.target.uid(), await world.client.records.get(mirror.target.ref)];
      await mirror.provider.edit({ secretRef: { name: 'prod' } });
      await mirror.target.delete();
      await putItem({ namespace: 'pinned', id: 'GitTarget/live', spec: item.spec });
      expect(await mirror.target.ready()).toMatchObject({ observedGeneration: 1 });
      expect(await mirror.target.uid()).not.toBe(uid);
      await eventually(async () =>
        expect(await mirror.repo.files()).toEqual(['elsewhere/pinned/configmaps/a.yaml', mirror.path('configmaps/a')]),
      );
    });

    it('make a recreated provider a new one, which inherits no work and no ledger', async () => {
      const mirror = await world.mirror('reborn', { target: { suspend: false } });
      const ledger = targetProgressSlot(partitions.ledger(await mirror.target.uid(), await mirror.provider.uid()));
      await goesOn(mirror, 'kept');
      await mirror.target.edit({ suspend: true });
      await mirror.deliver(await create('reborn', 'ghost'));
      await mirror.send('bob', 'DELETE', 'configmaps/ghost');
      await mirror.send('bob', 'PUT', 'configmaps/kept', configMap('kept', { key: 'two' }));
      expect(await world.state.get(ledger)).toBeDefined();

      await mirror.provider.delete();
      await world.apply(
        secret('reborn', 'next', { value: world.api.kubeconfig('backflow') }),
        record('KubeProvider', 'reborn', 'prod', { secretRef: { name: 'next' } }),
      );
      await mirror.provider.ready();
      await mirror.target.edit({ suspend: false });
      await eventually(async () => expect((await mirror.document('configmaps/kept')).data).toEqual({ key: 'two' }));
      await mirror.drained();
      expect((await mirror.repo.log()).flatMap(({ files }) => files)).not.toContain(mirror.path('configmaps/ghost'));
      expect(await world.state.get(ledger)).toBeUndefined();
      expect(await accepts('reborn.prod', 'audit-token')).toBe(false);
    });

    it('take edits from the aws command line, and lose nothing to an invalid one', async () => {
      const mirror = await world.mirror('console');
      const key = (id: string) => ({ namespace: 'console', id });
      const aws = async (command: string, ...args: (string | JsonObject)[]) => {
        const texts = args.map((arg) => (typeof arg === 'string' ? arg : JSON.stringify(toAttribute(arg).M)));
        expect(await world.cloud.aws('dynamodb', command, '--table-name', TABLE, ...texts)).toMatchObject({ code: 0 });
      };
      const set = (id: string, path: string, value: string) =>
        aws(
          'update-item',
          '--key',
          key(id),
          '--update-expression',
          `SET ${path} = :v`,
          '--expression-attribute-values',
          {
            ':v': value,
          },
        );
      const uid = await mirror.target.uid();

      await set('GitTarget/live', 'spec.suspnd', 'true');
      await mirror.target.condition('Ready', stalled('InvalidSpec', '"suspnd"; did you mean "suspend"?'));
      await mirror.deliver(await create('console', 'waits'));
      await mirror.branch.reconcile();
      expect([(await mirror.journal()).length, await mirror.repo.files()]).toEqual([1, []]);

      const spec = 'gitBranchRef: {name: main}\nkubeProviderRef: {name: prod}\npath: ./live/\n';
      await aws('put-item', '--item', { ...key('GitTarget/live'), spec });
      expect(await mirror.target.ready()).toMatchObject({ observedGeneration: 3 });
      await mirror.drained();
      expect(await mirror.commits()).toEqual([expect.stringMatching(/^alice \(audit\)/)]);
      expect(await mirror.target.uid()).toBe(uid);

      await mirror.send('bob', 'POST', 'serviceaccounts', { metadata: { name: 'robot' } });
      const rules = { targetRef: { name: 'live' }, rules: [{ resources: ['serviceaccounts'] }] };
      await set('WatchRule/rules', 'spec', JSON.stringify(rules));
      await mirror.rule.ready();
      expect(await mirror.repo.files()).toContain(mirror.path('serviceaccounts/robot'));
    });

    it('decide nothing by a status that is forged or dropped', async () => {
      const mirror = await world.mirror('forged');
      const { spec } = await world.client.records.get(mirror.target.ref);
      const status = {
        ...(await mirror.target.status()),
        uid: 'x',
        createdAt: 0,
        creationTimestamp: '2001-01-01T00:00:00Z',
      };
      await putItem({ namespace: 'forged', id: 'GitTarget/a-copy', spec, status });
      await world
        .handle('GitTarget', 'forged', 'a-copy')
        .condition('Ready', stalled('TargetConflict', 'GitTarget/live'));

      await putItem({ namespace: 'forged', id: 'GitTarget/live', spec });
      expect(await mirror.target.ready()).toMatchObject({ observedGeneration: 1 });
      await putItem({ namespace: 'forged', id: 'GitTarget/live', spec: { ...spec, path: 'moved' } });
      await mirror.target.condition('Ready', stalled('ImmutableFieldChanged'));
      await goesOn(mirror, 'a');
      expect(await mirror.repo.files()).toHaveLength(1);
    });

    it('explain an item that is no record, and let none stop the stream', async () => {
      const ids = ['GitTargt/x', 'GitTarget/\uffff', `GitTarget/${'x'.repeat(1014)}`];
      await putItem({ namespace: 'odd', id: 'Full', filler: 'x'.repeat(409_500) });
      await putItem({ namespace: 'odd', id: 'GitBranch/full', filler: 'x'.repeat(409_500) });
      for (const id of ids) await putItem({ namespace: 'odd', id });
      const messages = await Promise.all(
        ids.map((id) =>
          eventually(async () => {
            const Key = toAttribute({ namespace: 'odd', id }).M;
            const { Item } = await world.dynamo.send(new GetItemCommand({ TableName: TABLE, Key }));
            return Item.status.M.conditions.L[0].M.message.S;
          }),
        ),
      );
      const misspelt = expect.stringContaining('lower-case letters');
      expect(messages).toEqual([expect.stringContaining('did you mean "GitTarget"?'), misspelt, misspelt]);
      await eventually(async () => expect(await world.handle('GitBranch', 'odd', 'full').uid()).not.toBe(''));
      expect(world.cloud.logOf('reconcile')).not.toContain('Item size');
    });
  });
});
