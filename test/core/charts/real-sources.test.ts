import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { connectCluster } from '#core/kube';
import { localRenderer } from '#core/manifest/render';
import { HttpClient } from '#core/net';
import { startTestApiServer } from '../../support/api-server.ts';
import { startGitea } from '../../support/gitea.ts';
import { helm, writeFolder } from '../../support/helm.ts';
import { lacks } from '../../support/programs.ts';
import { chartYaml, fluxSource, helmRelease, refusal, secretOf, sourcesWith } from './fixtures.ts';

const network = { allowLoopback: true, allowPlainHttp: false };
const TEMPLATE = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-{{ .Chart.Name }}}
data: {tag: "{{ .Values.tag }}", file: {{ .Files.Get "note.txt" | quote }}, password: "{{ .Values.password }}"}`;

function chartFiles(name: string, version: string, more = {}) {
  const files = { 'Chart.yaml': chartYaml(name, version, more), 'values.yaml': 'tag: "1.10"', 'note.txt': 'a note' };
  return {
    ...files,
    'templates/a.yaml': TEMPLATE,
    'values.schema.json': '{"properties": {"tag": {"type": "string"}}}',
  };
}

describe.skipIf(lacks('helm', 'gitea', 'ssh-keygen'))("Gitea's chart repository and registry", () => {
  const home = mkdtempSync(join(tmpdir(), 'chart-test-'));
  let gitea: Awaited<ReturnType<typeof startGitea>>;
  let registry: string;

  beforeAll(async () => {
    gitea = await startGitea();
    registry = `${gitea.origin.replace('https:', 'oci:')}/owner`;
    const { username, password, 'ca.crt': ca } = gitea.owner;
    await gitea.api('PATCH', '/admin/users/owner', { login_name: username, visibility: 'private' });
    writeFolder(home, { 'ca.crt': ca });
    const http = new HttpClient(network, { ca });
    for (const version of ['1.0.0', '1.1.0+build.1']) {
      await helm(home, 'package', writeFolder(join(home, 'web'), chartFiles('web', version)));
      const archive = join(home, `web-${version}.tgz`);
      await helm(
        home,
        'push',
        archive,
        registry,
        '--ca-file=ca.crt',
        `--username=${username}`,
        `--password=${password}`,
      );
      const url = new URL(`${gitea.origin}/api/packages/owner/helm/api/charts`);
      const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}` };
      await http.send({
        url,
        method: 'POST',
        headers,
        body: readFileSync(archive),
        timeoutMs: 60_000,
        maxResponseBytes: 1e6,
      });
    }
    http.close();
  });

  afterAll(async () => {
    await gitea?.stop();
    rmSync(home, { recursive: true });
  });

  function sourcesFor(kind: string, spec: object, login = gitea.owner, status = {}) {
    const source = fluxSource(kind, { secretRef: { name: 'login' }, certSecretRef: { name: 'ca' }, ...spec }, status);
    return sourcesWith({ network, objects: [source, secretOf('login', login), secretOf('ca', gitea.owner)] });
  }

  it.each(['repository', 'registry'])('give a private chart from the %s, by range and as installed', async (type) => {
    const url = type === 'registry' ? registry : `${gitea.origin}/api/packages/owner/helm`;
    const load = (installed?: string, login?: object) =>
      sourcesFor('HelmRepository', { url }, login).ofHelmRelease(
        helmRelease('HelmRepository', { version: '1.x' }),
        'web',
        installed,
      );
    expect(await load()).toMatchObject({ version: '1.1.0+build.1', values: { tag: '1.10' } });
    expect((await load('1.0.0')).version).toBe('1.0.0');
    await expect(load(undefined, {})).rejects.toMatchObject(
      refusal(/answered 401; let the KubeProvider's credential read/),
    );
  });

  it('give the chart of an OCIRepository, with a Docker login', async () => {
    const auth = btoa(`owner:${gitea.owner.password}`);
    const login = { '.dockerconfigjson': JSON.stringify({ auths: { [gitea.origin]: { auth } } }) };
    const release = { metadata: { namespace: 'shop' }, spec: { chartRef: { kind: 'OCIRepository', name: 'source' } } };
    const load = (ref: object, status?: object) =>
      sourcesFor('OCIRepository', { url: `${registry}/web`, ref }, login, status).ofHelmRelease(release, 'web');
    expect((await load({ tag: '1.0.0' })).version).toBe('1.0.0');
    expect((await load({ semver: '*' })).version).toBe('1.1.0+build.1');
    const files = await gitea.api('GET', '/packages/owner/container/web/1.0.0/files');
    const revision = `1.0.0@sha256:${files.find(({ name }) => name === 'manifest.json').sha256}`;
    expect((await load({ semver: '*' }, { artifact: { revision } })).version).toBe('1.0.0');
  });
});

describe.skipIf(lacks('helm', 'etcd', 'kube-apiserver'))("Helm's record of a release", () => {
  let api: Awaited<ReturnType<typeof startTestApiServer>>;
  const PASSWORD = 'correct-horse-battery';

  beforeAll(async () => {
    api = await startTestApiServer();
    const install = (name: string, files: object) =>
      helm(
        api.dir,
        'upgrade',
        '--install',
        name,
        writeFolder(join(api.dir, name), files),
        `--set=password=${PASSWORD}`,
        '--namespace=shop',
        '--create-namespace',
        `--kubeconfig=${api.kubeconfigFile('alice')}`,
      );
    await install('web', chartFiles('web', '1.0.0'));
    await install('web', chartFiles('web', '1.1.0'));
    const subchart = Object.entries(chartFiles('db', '1.0.0')).map(([path, text]) => [`charts/db/${path}`, text]);
    await install('nested', { ...chartFiles('web', '1.0.0'), ...Object.fromEntries(subchart) });
  });
  afterAll(() => api?.stop());

  function load(name: string, { user = 'backflow', isGranted = true, version = '*' } = {}) {
    const connect = () => connectCluster({ key: user, access: { kubeconfig: api.kubeconfig(user) }, network });
    const sources = sourcesWith({
      cluster: { connect, mayRead: () => isGranted },
      // The guard refuses it, so nothing is sent.
      network: { allowLoopback: false, allowPlainHttp: false },
      documentOf: async () => fluxSource('HelmRepository', { url: api.url }),
    });
    return sources.ofHelmRelease(helmRelease('HelmRepository', { version }), name);
  }

  it("gives the deployed chart, which renders as it did, and none of the release's values", async () => {
    const chart = await load('web');
    expect([chart.version, chart.values]).toEqual(['1.1.0', { tag: '1.10' }]);
    expect([...chart.files.values()].join()).not.toContain(PASSWORD);
    const values = [{ password: PASSWORD }, { tag: 1 }];
    const [same, misfit] = await localRenderer().helm({ chart, releaseName: 'web', namespace: 'shop', values });
    const live = await api.request('admin', 'GET', '/api/v1/namespaces/shop/configmaps/web-web');
    expect([same.objects[0].object.data, misfit.issue.message]).toEqual([
      live.body.data,
      expect.stringMatching('schema'),
    ]);
  });

  it.each([
    ['nested', {}, 'lacks its subcharts'],
    ['web', { version: '^2' }, 'is of another version'],
    ['web', { user: 'limited' }, 'cannot be read'],
    ['web', { isGranted: false }, 'cannot be read'],
  ])('is passed over for the repository, for %s with %j', async (name, options, fault) => {
    await expect(load(name, options)).rejects.toMatchObject(
      refusal(new RegExp(`^Cannot fetch .* a Secret in shop, ${fault}$`)),
    );
  });
});
