import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createSigner } from '#core/git';
import { type Gitea, startGitea } from '../../support/gitea.ts';
import { serveHttps } from '../../support/loopback-https.ts';
import { lacks } from '../../support/programs.ts';
import { sshKeyPair } from '../../support/ssh-keys.ts';
import { details, manyFiles, openCold, prepare, problem, textAt } from './scenario.ts';

describe.skipIf(lacks('gitea', 'ssh-keygen'))('a real Gitea', () => {
  let gitea: Gitea;
  let remote: Awaited<ReturnType<Gitea['createRepository']>>;
  let ssh: { url: string; secret: Record<string, string> };
  beforeAll(async () => {
    gitea = await startGitea();
    remote = await gitea.createRepository('live');
    ssh = { url: remote.sshUrl, secret: await remote.addKey() };
    expect(await (await prepare(openCold(remote), manyFiles(200))).push()).toEqual({ outcome: 'pushed' });
  });
  afterAll(() => gitea?.stop());

  it('takes a signed commit over SSH on top of one over HTTPS, and calls its webhook', async () => {
    const pushed: string[] = [];
    const receiver = await serveHttps((_, body, response) => {
      pushed.push(JSON.parse(body.toString()).after);
      response.end();
    });
    await remote.addWebhook(receiver.url, 'token');
    const repository = openCold(ssh);
    const from = await repository.fetch('main');
    const builder = await repository.checkout(from);
    expect(await textAt(builder, 'live/file-7.yaml')).toBe('value: 7\n');
    await builder.write('live/file-7.yaml', Buffer.from('over SSH\n'));
    const to = (await builder.commit({ ...details(), signer: await createSigner(ssh.secret) })) as string;
    expect(await repository.push({ updates: [{ ref: 'main', from, to }], options: ['a=b'] })).toEqual({
      outcome: 'pushed',
    });

    const reader = openCold(remote);
    expect(await textAt(await reader.checkout(await reader.fetch('main')), 'live/file-7.yaml')).toBe('over SSH\n');
    expect(await reader.contains({ tip: to, commit: from as string, base: undefined })).toBe(true);
    await remote.bare.fsck();
    await expect.poll(() => pushed, { timeout: 60_000 }).toContain(to);
    await receiver.stop();
  });

  it('splits a batch of files that is too long for one reply over SSH', async () => {
    const large = await gitea.createRepository('large');
    await large.bare.commit({ a: randomBytes(9_000_000), b: randomBytes(9_000_000) });
    const repository = openCold({ url: large.sshUrl, secret: await large.addKey() });
    const builder = await repository.checkout(await repository.fetch('main'));
    const contents = await builder.read(await builder.list(''));
    expect([...contents.values()].map(({ length }) => length)).toEqual([9_000_000, 9_000_000]);
  });

  it("passes on Gitea's words for a protected branch", async () => {
    await remote.protect('release');
    const change = await prepare(openCold(ssh), { a: '1' }, 'release');
    expect(await change.push()).toEqual({
      outcome: 'refused',
      message: expect.stringMatching(/protected branch release/),
    });
  });

  it('lets a read-only key with a passphrase read, knowing only the second host key, and says that it cannot push', async () => {
    const secret = await remote.addKey({ readOnly: true, pair: await sshKeyPair('-N', 'open sesame', '-a', '1') });
    const repository = openCold({
      ...ssh,
      secret: { ...secret, password: 'open sesame', known_hosts: gitea.knownHosts[1] },
    });
    expect(await repository.tip('main')).toBe(await remote.bare.tip());
    await expect(repository.checkPush()).rejects.toMatchObject(problem('PermissionDenied'));
  });

  it('tells a wrong host key, key, password and repository apart', async () => {
    const other = await sshKeyPair();
    const known_hosts = `${gitea.knownHosts[0].split(' ')[0]} ${other.publicKey}`;
    for (const [options, expected] of [
      [{ ...ssh, secret: { ...ssh.secret, known_hosts } }, problem('HostKeyMismatch', /SHA256:.*known_hosts/)],
      [
        { ...ssh, secret: { ...ssh.secret, identity: other.privateKey } },
        problem('AuthenticationFailed', /deploy key/),
      ],
      [{ ...ssh, url: ssh.url.replace('live', 'gone') }, problem('RepositoryNotFound')],
      [{ ...remote, secret: { ...remote.secret, password: 'wrong' } }, problem('AuthenticationFailed')],
      [{ ...remote, url: remote.url.replace('live', 'gone') }, problem('RepositoryNotFound')],
    ] as const) {
      await expect(openCold(options).tip('main')).rejects.toMatchObject(expected);
    }
  });
});
