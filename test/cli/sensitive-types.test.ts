import { generateIdentity, identityToRecipient } from 'age-encryption';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { configMap, deployment, SERVERS, startInstallation, type TestInstallation } from '../support/installation.ts';
import { lacks } from '../support/programs.ts';
import { serveAsTenant } from './fake-aws.ts';
import { run } from './run.ts';

describe.skipIf(lacks(...SERVERS))('diff, where the stack treats ConfigMaps like Secrets', () => {
  let site: TestInstallation;
  const diff = (namespace: string, clientConfig = site.cloud.clientConfig) =>
    run(`diff live -n ${namespace}`, { clientConfig, env: site.cloud.env });

  /** A suspended target whose folder has a plain ConfigMap and a Deployment, both changed in the cluster. */
  async function drifted(namespace: string, target: object) {
    const mirror = await site.mirror(namespace, { target });
    await mirror.target.edit({ suspend: true });
    await mirror.target.status();
    await mirror.repo.commit({
      'live/login.yaml': JSON.stringify(configMap('login', { password: 'trout' }, { namespace })),
      'live/web.yaml': JSON.stringify(deployment('web', {}, { namespace })),
    });
    await mirror.send('alice', 'POST', 'configmaps', configMap('login', { password: 'swordfish' }));
    await mirror.send('alice', 'POST', 'deployments', deployment('web', { replicas: 7 }));
  }

  beforeAll(async () => {
    site = await startInstallation({ schedule: false, props: { sensitiveTypes: ['configmaps'] } });
    const recipients = [await identityToRecipient(await generateIdentity())];
    await drifted('sealed', { encryption: { age: { recipients } } });
    await drifted('plain', {});
  });
  afterAll(() => site?.stop());

  it('names their fields without values, and still shows the values of other types', async () => {
    const { stdout } = await diff('sealed');
    expect(stdout).toContain('~ ConfigMap sealed/login differs (live/login.yaml)\n    data.password\n');
    expect(stdout).toContain('+ cluster: 7');
    expect(stdout).not.toMatch(/swordfish|trout/);
  });

  it('leaves them out for a target without encryption, as the committer does', async () => {
    const { stdout } = await diff('plain');
    expect(stdout).toContain('+ cluster: 7');
    expect(stdout).not.toContain('ConfigMap');
  });

  it.each(['sealed', 'plain'])(
    'does the same for a tenant of %s, who cannot read the state table',
    async (namespace) => {
      const { clientConfig, stop } = await serveAsTenant(site.cloud.clientConfig.endpoint, namespace);
      onTestFinished(stop);
      const { code, stdout } = await diff(namespace, clientConfig);
      expect([code, stdout]).toEqual([1, (await diff(namespace)).stdout]);
      expect(stdout).not.toMatch(/swordfish|trout/);
    },
  );
});
