import { randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { apiTypeSchema, type Cluster, connectCluster } from '#core/kube';
import { MAX_RESPONSE_BYTES } from '../../../layers/core/kube/transport.ts';
import { loopbackCertificate } from '../../../lib/local/certificate.ts';
import { type ApiProxy, startTestApiServer, statusReply, type TestApiServer } from '../../support/api-server.ts';
import { configMap, defineType, kubeconfigWith, nested } from '../../support/kube-objects.ts';
import { lacks } from '../../support/programs.ts';

const network = { allowLoopback: true, allowPlainHttp: false };
const maps = { group: '', version: 'v1', resource: 'configmaps', kind: 'ConfigMap' };
const secrets = { ...maps, resource: 'secrets', kind: 'Secret' };
const widgets = { group: 'example.com', version: 'v1', resource: 'widgets', kind: 'Widget' };
const widget = (name, spec) => ({ apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name }, spec });
const HTML = { headers: { 'content-type': 'text/html' }, body: '<html>Sign in</html>' };

const connect = (kubeconfig, options = {}) =>
  connectCluster({ key: randomUUID(), access: { kubeconfig }, network, ...options });
const fails = (call, reason, words = '') =>
  expect(call).rejects.toMatchObject({ reason, message: expect.stringContaining(words) });

async function namesByPage(pages) {
  const names = [];
  for await (const page of pages) names.push(page.items.map((item) => item.metadata.name));
  return names;
}

describe.skipIf(lacks('etcd', 'kube-apiserver'))('a cluster', () => {
  let server: TestApiServer;
  let proxy: ApiProxy;
  let cluster: Cluster;

  const direct = (user, ca = server.ca, url = server.url) =>
    kubeconfigWith({ server: url, 'certificate-authority-data': Buffer.from(ca).toString('base64') }, user);

  beforeAll(async () => {
    server = await startTestApiServer();
    proxy = await server.startProxy();
    cluster = await connect(proxy.kubeconfig('backflow'));
    await cluster.create({ ...maps, resource: 'namespaces' }, '', { metadata: { name: 'shop' } });
    for (const name of 'abcde')
      await cluster.create(maps, 'shop', { metadata: { name, labels: { name } }, data: { name } });
    await defineType(server, 'Widget', ['v1', 'v1beta1']);
    await defineType(server, 'Gadget', ['v1beta1']);
  });
  beforeEach(() => {
    proxy.override();
    proxy.requests.length = 0;
  });
  afterAll(() => server?.stop());

  describe('connection', () => {
    it('is checked for a user with no rights too', async () => {
      expect((await (await connect(server.kubeconfig('limited'))).check()).version).toMatch(/^v1\.\d+/);
    });

    it.each([{ token: 'wrong' }, {}])('is Unauthorized with the credential %j', async (user) => {
      await fails((await connect(direct(user))).check(), 'Unauthorized', 'store a kubeconfig');
    });

    it('is Unreachable under another CA', async () => {
      const { cert } = await loopbackCertificate();
      await fails(
        (await connect(direct({ token: server.token('admin') }, cert))).check(),
        'Unreachable',
        'certificate',
      );
    });

    it('impersonates the user that the kubeconfig names', async () => {
      const borrowed = await connect(direct({ token: server.token('admin'), as: 'dana' }));
      await fails(borrowed.get(maps, 'shop', 'a'), 'Forbidden', 'dana');
    });

    it("keeps the path of a gateway's address", async () => {
      proxy.override(() => ({ status: 200, body: configMap('a') }));
      await (await connect(direct({}, proxy.ca, `${proxy.url}/clusters/one/`))).get(maps, 'shop', 'a');
      expect(proxy.requests[0].path).toBe('/clusters/one/api/v1/namespaces/shop/configmaps/a');
    });

    it('is kept until its access or the network policy changes', async () => {
      const key = 'provider';
      const first = await connect(proxy.kubeconfig('backflow'), { key });
      expect(await connect(proxy.kubeconfig('backflow'), { key })).toBe(first);
      await fails((await connect(proxy.kubeconfig('limited'), { key })).get(maps, 'shop', 'a'), 'Forbidden');
      const guarded = await connect(proxy.kubeconfig('limited'), {
        key,
        network: { ...network, allowLoopback: false },
      });
      await fails(guarded.check(), 'AddressNotAllowed');
      expect(proxy.requests).toHaveLength(1);
    });

    it('gives up at its deadline', async () => {
      proxy.override(() => new Promise(() => {}));
      await fails((await connect(proxy.kubeconfig('admin'), { timeoutMs: 100 })).check(), 'Unreachable', 'no answer');
    });

    it('makes no more calls than qps and burst allow', async () => {
      const slow = await connect('', { access: { kubeconfig: proxy.kubeconfig('admin'), qps: 0.001, burst: 1 } });
      await slow.get(maps, 'shop', 'a');
      await fails(slow.get(maps, 'shop', 'a'), 'Throttled', 'client.qps');
      expect(proxy.requests).toHaveLength(1);
    });

    it('waits as long as Retry-After says', async () => {
      const times = [];
      proxy.override(() => (times.push(Date.now()) > 1 ? undefined : { status: 429, headers: { 'retry-after': '1' } }));
      expect(await cluster.get(maps, 'shop', 'a')).toBeDefined();
      expect(times[1] - times[0]).toBeGreaterThan(900);
    });

    it.each([
      ['0', 5],
      ['3600', 1],
    ])('is Throttled when Retry-After stays %s, after %i tries', async (seconds, tries) => {
      proxy.override(() => ({ status: 429, headers: { 'retry-after': seconds } }));
      await expect(cluster.get(maps, 'shop', 'a')).rejects.toMatchObject({
        reason: 'Throttled',
        retryAfterMs: seconds * 1000,
      });
      expect(proxy.requests).toHaveLength(tries);
    });
  });

  describe('get', () => {
    it('gives undefined for a missing object, in a missing namespace too', async () => {
      expect(await cluster.get(maps, 'shop', 'missing')).toBeUndefined();
      expect(await cluster.get(widgets, 'nowhere', 'missing')).toBeUndefined();
    });

    it.each([
      { ...maps, resource: 'gizmos' },
      { ...widgets, resource: 'gizmos' },
      { ...widgets, version: 'v9' },
      { ...widgets, group: 'gone.example.com' },
    ])('tells the missing type $resource in $group/$version from a missing object', async (type) => {
      await fails(cluster.get(type, 'shop', 'a'), 'TypeNotFound');
      await fails(cluster.listPage(type), 'TypeNotFound');
    });

    it.each([
      ["a gateway's 404", { status: 404, ...HTML }],
      ['a redirect', { status: 302, headers: { location: '/login' } }],
      ['another object', { status: 200, body: configMap('b') }],
      ['broken gzip', { status: 200, headers: { 'content-encoding': 'gzip' }, body: '{}' }],
    ])('takes %s as a BadResponse', async (_case, reply) => {
      proxy.override(() => reply);
      await fails(cluster.get(maps, 'shop', 'a'), 'BadResponse');
    });

    it('names the rule to add when it is forbidden', async () => {
      const limited = await connect(server.kubeconfig('limited'));
      await fails(
        limited.get(widgets, 'shop', 'a'),
        'Forbidden',
        '{apiGroups: ["example.com"], resources: ["widgets"], verbs: ["get"]}',
      );
    });

    it('sends a name as text', async () => {
      const roles = { group: 'rbac.authorization.k8s.io', version: 'v1', resource: 'clusterroles' };
      const name = 'x:y ?watch=1#é\\..';
      await cluster.create(roles, '', { metadata: { name } });
      expect(await cluster.get(roles, '', name)).toMatchObject({ metadata: { name } });
    });

    it.each(['', '.', '..', 'a/status', '%2e%2e'])('sends nothing for the impossible name %j', async (name) => {
      await fails(cluster.get(maps, 'shop', name), 'Invalid');
      await fails(cluster.delete(maps, 'shop', name), 'Invalid');
      expect(proxy.requests).toEqual([]);
    });

    it('keeps 64-bit integers, in a response big enough to be compressed', async () => {
      const spec = { size: 9007199254740993n, text: 'x'.repeat(200_000) };
      await cluster.create(widgets, 'shop', widget('big', spec));
      expect((await cluster.get(widgets, 'shop', 'big')).spec).toEqual(spec);
    });

    it('refuses an over-deep object, whose metadata can still be listed', async () => {
      await server.request(
        'admin',
        'POST',
        '/apis/example.com/v1/namespaces/default/widgets',
        widget('deep', nested(400)),
      );
      await fails(cluster.get(widgets, 'default', 'deep'), 'Invalid', 'nested');
      expect(await namesByPage(cluster.list(widgets, { namespace: 'default', metadataOnly: true }))).toEqual([
        ['deep'],
      ]);
    });
  });

  describe('list', () => {
    it('gives every page of a consistent read', async () => {
      expect(await namesByPage(cluster.list(maps, { namespace: 'shop', limit: 2 }))).toEqual([
        ['a', 'b'],
        ['c', 'd'],
        ['e'],
      ]);
      expect(proxy.requests.map(({ query }) => query.has('resourceVersion'))).toEqual([false, false, false]);
    });

    it.each([false, true])('selects by label and names the type, with metadataOnly %s', async (metadataOnly) => {
      const { items } = await cluster.listPage(maps, { labelSelector: 'name in (b)', metadataOnly });
      expect(items).toMatchObject([{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'b' } }]);
      expect('data' in items[0]).toBe(!metadataOnly);
      expect(await cluster.listPage(maps, { labelSelector: 'name=none', metadataOnly })).toEqual({ items: [] });
    });

    it("leaves a Secret's copy out of its metadata", async () => {
      const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":"canary"}', kept: 'yes' };
      await cluster.create(secrets, 'shop', { metadata: { name: 'key', annotations } });
      const { items } = await cluster.listPage(secrets, { namespace: 'shop', metadataOnly: true });
      expect(items[0].metadata.annotations).toEqual({ kept: 'yes' });
    });

    it.each([
      ['a 500', statusReply(500, 'InternalError'), 'ServerError'],
      ['a 403', statusReply(403, 'Forbidden'), 'Forbidden'],
      ['a 410', statusReply(410, 'Expired'), 'Expired'],
      ['HTML', { status: 200, ...HTML }, 'BadResponse'],
      ['JSON without items', { status: 200, body: { kind: 'ConfigMapList' } }, 'BadResponse'],
      ['items without names', { status: 200, body: { items: [{}] } }, 'BadResponse'],
    ])('fails when page 2 is %s', async (_case, reply, reason) => {
      proxy.override(({ query }) => (query.has('continue') ? reply : undefined));
      await fails(namesByPage(cluster.list(maps, { namespace: 'shop', limit: 2 })), reason);
    });

    it('fails instead of following one token for ever', async () => {
      proxy.override(() => ({ status: 200, body: { items: [], metadata: { continue: 'again' } } }));
      await fails(namesByPage(cluster.list(maps)), 'BadResponse', 'repeats');
    });

    it('asks for smaller pages after one that is too large', async () => {
      const body = gzipSync(Buffer.alloc(MAX_RESPONSE_BYTES + 1), { level: 1 });
      proxy.override(({ query }) =>
        query.get('limit') > 3 ? { status: 200, headers: { 'content-encoding': 'gzip' }, body } : undefined,
      );
      expect((await namesByPage(cluster.list(maps, { namespace: 'shop', limit: 15 }))).flat()).toEqual([...'abcde']);
      expect(proxy.requests.map(({ query }) => query.get('limit'))).toEqual(['15', '3', '3']);
    });
  });

  describe('writes', () => {
    it('apply, and take a field from another manager only by force', async () => {
      const apply = (value, options) => cluster.apply(maps, 'default', 'owned', configMap('owned', { value }), options);
      await apply('1', { fieldManager: 'other' });
      await fails(apply('2'), 'Conflict', 'other');
      expect(await apply('2', { force: true })).toMatchObject({
        data: { value: '2' },
        metadata: { managedFields: [{ manager: 'backflow' }] },
      });
    });

    it('patch by merging or by operations', async () => {
      await cluster.create(maps, 'default', configMap('patched', { a: '1' }));
      await cluster.patch(maps, 'default', 'patched', { data: { b: '2' } });
      expect((await cluster.patch(maps, 'default', 'patched', [{ op: 'remove', path: '/data/a' }])).data).toEqual({
        b: '2',
      });
      await fails(cluster.patch(maps, 'default', 'patched', [{ op: 'test', path: '/data/b', value: '3' }]), 'Invalid');
      await fails(cluster.patch(maps, 'default', 'missing', {}), 'NotFound');
    });

    it('delete under preconditions, and say when the object was already gone', async () => {
      const { uid } = (await cluster.create(maps, 'default', configMap('doomed'))).metadata;
      await fails(cluster.delete(maps, 'default', 'doomed', { preconditions: { uid: 'other' } }), 'Conflict');
      expect(await cluster.delete(maps, 'default', 'doomed', { preconditions: { uid } })).toBe(true);
      expect(await cluster.delete(maps, 'default', 'doomed')).toBe(false);
    });

    it('are not repeated after a server error', async () => {
      proxy.override(() => ({ status: 503, headers: { 'retry-after': '0' } }));
      await fails(cluster.create(maps, 'default', configMap('once')), 'ServerError');
      expect(proxy.requests).toHaveLength(1);
    });

    it("keep a refused Secret's content out of the error", async () => {
      const error = await cluster.patch(secrets, 'shop', 'key', { data: { key: 'canary!' } }).catch((thrown) => thrown);
      expect(error).toMatchObject({ reason: 'Invalid', message: expect.not.stringContaining('canary') });
    });
  });

  describe('discovery', () => {
    const unaggregated = (_request, forward) => forward({ accept: 'application/json' });
    const sorted = ({ types }) =>
      types
        .map((type) => ({ ...type, verbs: type.verbs.toSorted() }))
        .sort((a, b) => `${a.group}/${a.resource}`.localeCompare(`${b.group}/${b.resource}`));

    it("gives each resource's own preferred version in two calls, and the same types without aggregation", async () => {
      const aggregated = await cluster.discover();
      expect(proxy.requests).toHaveLength(2);
      expect(aggregated.failedGroups).toEqual([]);
      expect(apiTypeSchema.array().parse(aggregated.types)).toEqual(
        expect.arrayContaining([
          {
            ...maps,
            versions: ['v1'],
            singular: 'configmap',
            shortNames: ['cm'],
            namespaced: true,
            verbs: expect.arrayContaining(['list']),
          },
          expect.objectContaining({ ...widgets, versions: ['v1', 'v1beta1'] }),
          expect.objectContaining({ resource: 'gadgets', version: 'v1beta1' }),
        ]),
      );
      proxy.override(unaggregated);
      expect(sorted(await cluster.discover())).toEqual(sorted(aggregated));
    });

    it.each([
      ['with', undefined],
      ['without', unaggregated],
    ])('names an aggregated API that is down and goes on, %s aggregation', async (_case, override) => {
      const group = 'down.example.com';
      const name = `v1.${group}`;
      const service = { namespace: 'default', name: 'absent' };
      const spec = { group, version: 'v1', service, groupPriorityMinimum: 100, versionPriority: 1 };
      const type = { group: 'apiregistration.k8s.io', version: 'v1', resource: 'apiservices' };
      await cluster.apply(type, '', name, {
        apiVersion: `${type.group}/v1`,
        kind: 'APIService',
        metadata: { name },
        spec,
      });
      proxy.override(override);
      const { types } = await vi.waitFor(
        async () => {
          const discovery = await cluster.discover();
          expect(discovery.failedGroups).toEqual([{ group, message: expect.stringContaining(group) }]);
          return discovery;
        },
        { timeout: 60_000, interval: 200 },
      );
      expect(types).toContainEqual(expect.objectContaining(widgets));
    });

    it('fails as a whole when the list of groups is not one', async () => {
      proxy.override(({ path }) => (path === '/apis' ? { status: 200, body: {} } : undefined));
      await fails(cluster.discover(), 'BadResponse');
    });
  });
});
