import { describe, expect, it } from 'vitest';
import { parseSpec } from '#core/records';
import { Remotes, SecretStore } from '#core/remotes';
import { serveHttps } from '../../support/loopback-https.ts';

/** `stored` has each secret's text, or the name of the error that reading it gives. */
function remotesWith(stored: Record<string, string | { error: string }>, inClusterKubeProviders: string[] = []) {
  const send = async ({ input }) => {
    const found = stored[input.SecretId] ?? { error: 'ResourceNotFoundException' };
    if (typeof found === 'string') return { SecretString: found };
    throw Object.assign(new Error('refused'), { name: found.error });
  };
  const settings = { inClusterKubeProviders, allowLoopbackRemotes: false, allowPlainHttpRemotes: false };
  return new Remotes(new SecretStore({ send }, 'backflow'), settings);
}

function loaded(kind: string, spec: object, namespace = 'shop') {
  const ref = { kind, namespace, name: 'prod' };
  return { ...ref, uid: 'uid', spec: parseSpec(ref, spec) };
}

const viaSecret = loaded('KubeProvider', { secretRef: { name: 'prod' }, client: { qps: 3, burst: 4 } });
const inCluster = { clusterName: 'prod' };

describe("a cluster's credential", () => {
  it.each(['kubeconfig', 'value', 'value.yaml'])('is read from the key %s, with its rate limit', async (key) => {
    const remotes = remotesWith({ 'backflow/shop/prod': JSON.stringify({ [key]: 'text' }) });
    expect(await remotes.clusterAccess(viaSecret)).toEqual({ kubeconfig: 'text', qps: 3, burst: 4 });
  });

  it.each([
    ['SecretNotFound', undefined],
    ['SecretNotFound', { error: 'InvalidRequestException' }],
    ['SecretUnreadable', { error: 'DecryptionFailure' }],
    ['SecretInvalid', '{"kubeconfig": " ", "other": "canary"}'],
    ['SecretInvalid', 'token: canary'],
  ])('is %s for %j, and a listed provider does not fall back to our identity', async (reason, stored) => {
    const remotes = remotesWith({ 'backflow/shop/prod': stored, 'backflow/other/prod': '{"kubeconfig":"a"}' }, [
      'shop/prod',
    ]);
    await expect(remotes.clusterAccess(viaSecret)).rejects.toMatchObject({
      reason,
      message: expect.not.stringContaining('canary'),
    });
  });

  it("is the installation's identity only while the stack lists exactly that provider", async () => {
    const listed = ['shop/prod', 'other/*', 'other/production'];
    const remotes = remotesWith({}, listed);
    const access = (namespace: string) => remotes.clusterAccess(loaded('KubeProvider', { inCluster }, namespace));
    expect(await access('shop')).toEqual({ inCluster });
    await expect(access('other')).rejects.toMatchObject({ reason: 'InClusterNotAuthorized' });
    listed.shift();
    await expect(access('shop')).rejects.toMatchObject({ reason: 'InClusterNotAuthorized' });
  });
});

it('calls no loopback cluster or repository unless the stack allows it', async () => {
  let requests = 0;
  const server = await serveHttps((_request, _body, response) => response.end(String(++requests)));
  const kubeconfig = JSON.stringify({
    clusters: [{ name: 'c', cluster: { server: server.url, 'certificate-authority-data': btoa(server.ca) } }],
    users: [{ name: 'u', user: { token: 't' } }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
  });
  const remotes = remotesWith({ 'backflow/shop/prod': JSON.stringify({ kubeconfig, 'ca.crt': server.ca }) });
  const git = loaded('GitProvider', {
    url: `${server.url}/a.git`,
    secretRef: { name: 'prod' },
    allowedBranches: 'main',
  });
  const results = await Promise.allSettled([
    remotes.cluster(viaSecret).then((cluster) => cluster.check()),
    remotes.repository(git).then((repository) => repository.checkPush()),
  ]);
  await server.stop();
  expect([results.map(({ reason }) => reason?.reason), requests]).toEqual([
    ['AddressNotAllowed', 'AddressNotAllowed'],
    0,
  ]);
});
