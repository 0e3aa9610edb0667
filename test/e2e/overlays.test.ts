import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { emitYaml } from '#core/manifest/yaml';
import { run } from '../cli/run.ts';
import { realBuild } from '../core/manifest/folder/kustomized.ts';
import {
  configMap,
  deployment,
  record,
  SERVERS,
  startInstallation,
  type TestInstallation,
} from '../support/installation.ts';
import { ALWAYS } from '../support/inventoried.ts';
import { lacks } from '../support/programs.ts';

const buildOf = (files) => Object.values(realBuild({ snapshot: () => files }));

describe.skipIf(lacks(...SERVERS, 'kustomize'))('a target on an overlay', () => {
  let world: TestInstallation;
  beforeAll(async () => {
    world = await startInstallation({ schedule: false });
  });
  afterAll(() => world?.stop());

  const backflow = (command: string) =>
    run(command, {
      clientConfig: world.cloud.clientConfig,
      env: { PATH: process.env.PATH, HOME: world.cloud.dir, ...world.cloud.env },
    });

  it("follows a generated ConfigMap's edits with a commit each, in the committer and the commands", async () => {
    const web = deployment('web');
    web.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: 'settings' } }];
    const kustomization = `namespace: shop
namePrefix: prod-
resources: [../base]
configMapGenerator:
  - name: settings
    literals:
      - pool=5 # per pod
`;
    const files = {
      'base/kustomization.yaml': 'resources: [web.yaml]\n',
      'base/web.yaml': emitYaml(web),
      'live/kustomization.yaml': kustomization,
    };
    const apply = (user: string, objects) =>
      world.api.kubectl(user, ['apply', '-f', '-'], { stdin: objects.map((one) => emitYaml(one)).join('---\n') });
    const first = buildOf(files);
    const old = first.find(({ kind }) => kind === 'ConfigMap').metadata.name;
    const shop = await world.mirror('shop', { files, target: ALWAYS, before: () => apply('admin', first) });
    expect(await shop.commits()).toHaveLength(1);

    await shop.publish(await shop.send('alice', 'PATCH', `configmaps/${old}`, { data: { pool: '50' } }));
    // The event of this edit is lost. The cluster then lacks the new hash, which is neither a deletion nor drift.
    await shop.send('carol', 'PATCH', `configmaps/${old}`, { data: { size: '2' } });
    await shop.target.reconcile();
    const edited = `${kustomization.replace('pool=5 ', 'pool=50 ')}      - size=2\n`;
    expect(await shop.repo.read('live/kustomization.yaml')).toBe(edited);
    const commits = await shop.commits();
    expect(commits.slice(1)).toEqual([
      `alice (audit): Update ConfigMap shop/${old}: data.pool`,
      expect.stringMatching(/^Unknown \(inventory\)/),
    ]);
    expect(await backflow('diff live -n shop')).toMatchObject({ code: 0 });

    const second = buildOf({ ...files, 'live/kustomization.yaml': edited });
    await shop.publish(...(await shop.capture(() => apply('bob', second))));
    await shop.target.reconcile();
    await shop.publish(await shop.send('bob', 'DELETE', `configmaps/${old}`));
    await shop.target.reconcile();
    expect(await shop.commits()).toEqual(commits);
    expect(await backflow('diff live -n shop')).toMatchObject({ code: 0 });

    const now = second.find(({ kind }) => kind === 'ConfigMap').metadata.name;
    expect((await backflow(`blame cm/${now} -n shop`)).stdout).toMatch(/data\.pool.*alice|alice.*data\.pool/);
    expect((await backflow(`log cm/${now} -n shop`)).stdout).toMatch(/alice.*data\.pool/);
    const { stdout } = await backflow(`restore live -n shop --at ${await shop.repo.tip()}`);
    expect(parseAllDocuments(stdout).map((one) => one.toJS())).toEqual(second);
  });

  it("stops alone, with kustomize's words, while it cannot be built, and loses nothing", async () => {
    const kustomization = 'namespace: bank\nresources: [a.yaml]\n';
    const bank = await world.mirror('bank', {
      files: { 'live/kustomization.yaml': kustomization, 'live/a.yaml': emitYaml(configMap('a')) },
      before: () => world.api.request('admin', 'POST', '/api/v1/namespaces/bank/configmaps', configMap('a')),
    });
    await world.apply(
      record('GitTarget', 'bank', 'plain', {
        gitBranchRef: { name: 'main' },
        kubeProviderRef: { name: 'prod' },
        path: 'plain',
      }),
      record('WatchRule', 'bank', 'plain', { targetRef: { name: 'plain' }, rules: [{ resources: ['configmaps'] }] }),
    );
    await world.handle('GitTarget', 'bank', 'plain').ready();
    await bank.repo.commit({ 'live/kustomization.yaml': `${kustomization}replicas: [{name: gone, count: 1}]\n` });
    await bank.deliver(await bank.send('alice', 'PATCH', 'configmaps/a', { data: { key: 'two' } }));
    const message = expect.stringMatching(/live\/kustomization.yaml: .*name gone does not match/);
    await bank.target.condition('AllWritten', { status: 'False', message });
    expect(await bank.repo.read('plain/bank/configmaps/a.yaml')).toContain('key: two');

    await bank.repo.commit({ 'live/kustomization.yaml': kustomization });
    await bank.drained();
    expect(await bank.repo.read('live/a.yaml')).toContain('key: two');
    expect((await bank.commits()).at(-1)).toBe('alice (audit): Update ConfigMap bank/a: data.key');
  });
});
