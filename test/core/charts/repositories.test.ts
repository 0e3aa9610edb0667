import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { listenOnLoopback } from '../../../lib/local/server-process.ts';
import { argoChart, chartYaml, fluxSource, helmRelease, packaged, refusal, secretOf, sourcesWith } from './fixtures.ts';

const sha256 = (content) => createHash('sha256').update(content).digest('hex');
const LOGIN = { username: 'reader', password: 'hunter2' };
const BASIC = `Basic ${btoa('reader:hunter2')}`;
let hosts = 0;

/** Serves `replies` by path, each a body or `{status, headers, body}`. `url` is new each time, as charts are cached by it. */
async function host(replies = {}) {
  const seen = [];
  const prefix = `/${++hosts}`;
  const server = createServer(({ url, headers: { authorization } }, response) => {
    const path = url.replace(prefix, '');
    seen.push(authorization ? [path, authorization] : path);
    const reply = replies[path] ?? { status: 404 };
    const { status = 200, headers, body } = reply.status || reply.headers ? reply : { body: reply };
    response.writeHead(status, headers).end(body);
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}${prefix}`;
  onTestFinished(() => void server.close());
  return { url, replies, seen };
}

async function repository(...versions: string[]) {
  const served = await host();
  const web = [];
  for (const version of versions) {
    const archive = await packaged('web', version, { from: version });
    served.replies[`/web-${version}.tgz`] = archive;
    web.push({ version, urls: [`web-${version}.tgz`], digest: sha256(archive) });
  }
  const index = { apiVersion: 'v1', entries: { other: [{ version: '9.0.0' }], web, zoo: [] }, generated: 'today' };
  served.replies['/index.yaml'] = stringify(index, { indentSeq: false });
  return {
    ...served,
    index,
    load: (version = '', options = {}, installed?: string) =>
      argoChart({ repoURL: served.url, chart: 'web', targetRevision: version }, options, installed),
  };
}

function fromFlux(url: string, spec = {}, options = {}) {
  const objects = [
    fluxSource('HelmRepository', { url, secretRef: { name: 'login' }, ...spec }),
    secretOf('login', LOGIN),
  ];
  return sourcesWith({ objects, ...options }).ofHelmRelease(helmRelease('HelmRepository', {}), 'web');
}

describe('a chart repository', () => {
  it.each([
    ['', undefined, 'v2.0.0'],
    ['1.2.0', undefined, '1.2.0'],
    ['2.0.0', undefined, 'v2.0.0'],
    ['>=1.0.0, <2', undefined, '1.10.0'],
    ['1.x', '1.2.0', '1.2.0'],
    ['^2', '1.2.0', 'v2.0.0'],
    ['>=1.0.0-0', undefined, '3.0.0-rc.1'],
    ['!=1.10.0', '1.2.0', '1.2.0'],
  ])('gives for %j, with %s installed, the version %s', async (range, installed, version) => {
    const { load } = await repository('1.2.0', '1.10.0', 'v2.0.0', '3.0.0-rc.1');
    expect(await load(range, {}, installed)).toMatchObject({ name: 'web', version, values: { from: version } });
  });

  it('is asked once for a chart, and again with another credential', async () => {
    const { url, seen } = await repository('1.0.0');
    await fromFlux(url);
    await fromFlux(url);
    await fromFlux(url, {}, { forbidden: ['Secret'] });
    expect(seen).toEqual([['/index.yaml', BASIC], ['/web-1.0.0.tgz', BASIC], '/index.yaml', '/web-1.0.0.tgz']);
  });

  it('may have an index in JSON, or a large and compressed one', async () => {
    const { replies, index, load } = await repository('1.0.0', '1.1.0');
    const filler = `  filler:\n${'  - description: a chart like many others\n'.repeat(500_000)}`;
    const body = gzipSync(replies['/index.yaml'].replace('entries:\n', `entries:\n${filler}`), { level: 1 });
    replies['/index.yaml'] = { headers: { 'content-encoding': 'gzip' }, body };
    expect((await load('1.0.0')).version).toBe('1.0.0');
    replies['/index.yaml'] = JSON.stringify(index);
    expect((await load('1.1.0')).version).toBe('1.1.0');
  });

  it('gets its credential, which goes to another host only with passCredentials, and never by a redirect', async () => {
    const store = await host({ '/web.tgz': await packaged('web') });
    const indexFor = (location) => stringify({ entries: { web: [{ version: '1.0.0', urls: [location] }] } });
    const linking = await host({ '/index.yaml': indexFor(`${store.url}/web.tgz`) });
    const moved = { status: 302, headers: { location: `${store.url}/web.tgz` } };
    const redirecting = await host({ '/index.yaml': indexFor('web.tgz'), '/web.tgz': moved });
    await fromFlux(linking.url);
    await fromFlux(linking.url, { passCredentials: true });
    await fromFlux(redirecting.url, { passCredentials: true });
    expect(store.seen).toEqual(['/web.tgz', ['/web.tgz', BASIC], '/web.tgz']);
  });

  it("gets Argo CD's credential for its URL and project", async () => {
    const { url, seen, load } = await repository('1.0.0');
    const secret = (type, data) => secretOf('a', { ...LOGIN, ...data }, { 'argocd.argoproj.io/secret-type': type });
    const others = [secret('repo-creds', { url: url.slice(0, -1) }), secret('repository', { url, project: 'other' })];
    await load('', { objects: others });
    await load('', { objects: [...others, secret('repo-creds', { url: new URL(url).origin })] });
    expect([seen[0], seen[2]]).toEqual(['/index.yaml', ['/index.yaml', BASIC]]);
  });

  it('gives the dependency of a chart in the tree, at the locked version', async () => {
    const { url } = await repository('1.0.0', '1.1.0');
    const files = {
      'shop/Chart.yaml': chartYaml('shop', '1.0.0', {
        dependencies: [{ name: 'web', version: '^1', repository: url }],
      }),
      'shop/Chart.lock': stringify({ dependencies: [{ name: 'web', version: '1.0.0', repository: url }] }),
    };
    expect((await argoChart({ path: 'shop' }, { files })).values).toEqual({ web: { from: '1.0.0' } });
  });

  it('gives slow dependencies over several attempts', async () => {
    const [first, second] = [await repository('1.0.0'), await repository('2.0.0')];
    const dependencies = [first, second].map(({ url }, index) => ({
      name: 'web',
      version: `${index + 1}.0.0`,
      repository: url,
    }));
    const files = { 'shop/Chart.yaml': chartYaml('shop', '1.0.0', { dependencies }) };
    const start = Date.now();
    const clock = vi.spyOn(Date, 'now').mockImplementation(() => start + first.seen.length * 15_000);
    onTestFinished(() => clock.mockRestore());
    await expect(argoChart({ path: 'shop' }, { files })).rejects.toMatchObject(
      refusal(/slow to fetch/, 'ChartUnreachable'),
    );
    expect((await argoChart({ path: 'shop' }, { files })).files.size).toBe(5);
  });

  it('is behind the address guard, also after a redirect', async () => {
    const { load, replies, seen } = await repository('1.0.0');
    const network = { allowLoopback: false, allowPlainHttp: true };
    await expect(load('', { network })).rejects.toMatchObject(refusal(/is the loopback address/));
    expect(seen).toEqual([]);
    replies['/index.yaml'] = { status: 302, headers: { location: 'file:///index.yaml' } };
    await expect(load()).rejects.toMatchObject(refusal(/is not HTTPS/));
  });

  it.each([
    [{ '/index.yaml': { status: 503, body: 'hunter2' } }, refusal(/answered 503; check that/, 'ChartUnreachable')],
    [{ '/index.yaml': { status: 401 } }, refusal(/answered 401; check the credential/)],
    [{ '/index.yaml': { status: 302, headers: { location: 'index.yaml' } } }, refusal(/redirects more than 5 times/)],
    [{ '/index.yaml': '<html>' }, refusal(/is no index/)],
    [{ '/index.yaml': 'entries: {}' }, refusal(/has no chart web of the version \*/)],
    [{ '/web-1.0.0.tgz': 'another' }, refusal(/does not have the digest/)],
    [{ '/web-1.0.0.tgz': Buffer.alloc(17 << 20) }, refusal(/more than the limit/)],
  ])('fails with a cause, and without the password in its URL: %#', async (replies, expected) => {
    const served = await repository('1.0.0');
    Object.assign(served.replies, replies);
    const error = await argoChart({ repoURL: served.url.replace('//', '//reader:hunter2@'), chart: 'web' }).catch(
      (thrown) => thrown,
    );
    expect(error).toMatchObject(expected);
    expect([error.message.includes('hunter2'), served.seen[0]]).toEqual([false, ['/index.yaml', BASIC]]);
  });

  it('is not asked again in a round in which it failed', async () => {
    const { url, seen } = await host({ '/index.yaml': { status: 503 } });
    const sources = sourcesWith();
    for (const _ of [1, 2])
      await expect(sources.ofApplication({}, { repoURL: url, chart: 'web' })).rejects.toThrow('503');
    expect(seen).toHaveLength(1);
  });
});

describe('a registry', () => {
  it('may list its tags in pages, keep its layers on another host, or ask for a password', async () => {
    const archive = await packaged('web', '1.1.0');
    const digest = `sha256:${sha256(archive)}`;
    const store = await host({ '/layer': archive });
    const { url, seen } = await host({
      '/v2/web/tags/list?n=1000': { status: 401, headers: { 'www-authenticate': 'Basic realm="charts"' } },
    });
    const next = { link: '</v2/web/tags/list?last=1.0.0>; rel="next"' };
    const layers = [{ mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', digest }];
    const registry = await host({
      '/v2/web/tags/list?n=1000': { headers: next, body: '{"tags": ["1.0.0"]}' },
      '/v2/web/tags/list?last=1.0.0': '{"tags": ["1.1.0", "latest"]}',
      '/v2/web/manifests/1.1.0': JSON.stringify({ layers }),
      [`/v2/web/blobs/${digest}`]: { status: 307, headers: { location: `${store.url}/layer` } },
    });
    const from = (address: string) => fromFlux(address.replace('http:', 'oci:'), { insecure: true });
    expect((await from(registry.url)).version).toBe('1.1.0');
    await expect(from(url)).rejects.toMatchObject(refusal(/answered 401/));
    expect(seen.at(-1)).toEqual(['/v2/web/tags/list?n=1000', BASIC]);
  });
});
