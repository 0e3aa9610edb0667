import { spawn } from 'node:child_process';
import { createHmac, generateKeyPairSync } from 'node:crypto';
import { rename, writeFile } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createSigner, openRepository } from '#core/git';
import { trustedKeys } from '../../../layers/core/git/credentials/known-hosts.ts';
import { listenOnLoopback } from '../../../lib/local/server-process.ts';
import { BareRepository } from '../../support/git-repository.ts';
import { type GitServer, startGitServer } from '../../support/git-server.ts';
import { lacks } from '../../support/programs.ts';
import { sshKeyPair } from '../../support/ssh-keys.ts';
import { details, openCold, prepare, problem, textAt } from './scenario.ts';

describe('known_hosts', () => {
  const salt = Buffer.from('twenty bytes of salt');
  const hashed = `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update('git.example.com').digest('base64')}`;
  it.each([
    ['other,GIT.example.com ssh-ed25519 AAAA comment\r', 1],
    [`${hashed} ssh-ed25519 AAAA`, 1],
    ['*.exampl?.com ssh-ed25519 AAAA', 1],
    ['*.example.com,!git.* ssh-ed25519 AAAA', 0],
    ['[git.example.com]:2222 ssh-ed25519 AAAA', 0],
    ['example.com,git.example.co ssh-ed25519 AAAA', 0],
    ['# git.example.com ssh-ed25519 AAAA', 0],
    ['@cert-authority * ssh-ed25519 AAAA', 0],
    ['git.example.com ssh-ed25519 AAAA\n@revoked * ssh-ed25519 AAAA', 0],
  ])('%j trusts %i keys for git.example.com', (file, count) => {
    expect(trustedKeys(file, 'git.example.com')).toHaveLength(count);
  });
});

describe.skipIf(lacks('ssh-keygen'))('SSH keys', () => {
  let server: GitServer;
  beforeAll(async () => {
    server = await startGitServer();
  });
  afterAll(() => server.stop());
  const pkcs8 = ({ privateKey }: ReturnType<typeof generateKeyPairSync>) =>
    privateKey.export({ format: 'pem', type: 'pkcs8' }) as string;

  it('sign commits that git verify-commit accepts, in each type and form', async () => {
    const remote = await server.createRepository();
    const repository = openCold(remote);
    const builder = await repository.checkout(undefined);
    const ed25519 = await sshKeyPair();
    const secrets = [
      { 'signing.key': ed25519.privateKey },
      { sshPrivateKey: (await sshKeyPair('-t', 'rsa', '-b', '2048')).privateKey },
      {
        identity: (await sshKeyPair('-t', 'ecdsa', '-b', '521', '-N', 'secret', '-a', '1')).privateKey,
        password: 'secret',
      },
      { identity: pkcs8(generateKeyPairSync('ed25519')) },
      { identity: pkcs8(generateKeyPairSync('ec', { namedCurve: 'P-384' })) },
      { identity: pkcs8(generateKeyPairSync('ec', { namedCurve: 'P-256' })) },
      { identity: pkcs8(generateKeyPairSync('rsa', { modulusLength: 2048 })) },
    ];
    const signers = await Promise.all(secrets.map(createSigner));
    expect(signers[0].publicKey).toBe(ed25519.publicKey);
    const commits = [];
    for (const signer of signers)
      commits.push(await builder.commit({ ...details('Süß\n\nBody'), signer, allowEmpty: true }));
    await repository.push({ updates: [{ ref: 'main', from: undefined, to: builder.head }] });
    const allowed = join(remote.directory, 'allowed-signers');
    await writeFile(allowed, signers.map(({ publicKey }, index) => `signer-${index} ${publicKey}\n`).join(''));
    await remote.git('config', 'gpg.ssh.allowedSignersFile', allowed);
    await remote.git('verify-commit', ...commits);
    expect(await remote.git('log', '--reverse', '--format=%G? %GS')).toBe(
      signers.map((_, index) => `G signer-${index}`).join('\n'),
    );
    await remote.fsck();
  });

  it('are refused, with the fix, when missing, public, OpenPGP or locked', async () => {
    const locked = await sshKeyPair('-N', 'secret', '-a', '1');
    for (const [secret, message] of [
      [{}, /no key.*signing\.key/],
      [{ 'git.asc': 'x' }, /OpenPGP/],
      [{ identity: locked.publicKey }, /private/],
      [{ identity: locked.privateKey, password: 'wrong' }, /passphrase/],
    ] as const) {
      await expect(createSigner(secret)).rejects.toMatchObject(problem('SigningKeyInvalid', message));
    }
  });

  /** An SSH server that hands its commands to a shell, and like a default sshd drops the request for version 2. */
  async function serveShell(cwd: string, { silent = false } = {}) {
    const { privateKey, publicKey } = await sshKeyPair();
    const sockets: Socket[] = [];
    const sshServer = new ssh2.Server({ hostKeys: [privateKey] }, (client) => {
      client.on('error', () => {});
      client.on('authentication', (context) => (context.method === 'publickey' ? context.accept() : context.reject()));
      client.on('session', (accept) => {
        accept().on('exec', (start, _, { command }) => {
          const channel = start();
          if (silent) return;
          const child = spawn('sh', ['-c', command.replace(/^git-/, 'git ')], { cwd, env: { PATH: process.env.PATH } });
          channel.pipe(child.stdin).on('error', () => {});
          child.stdout.pipe(channel, { end: false });
          child.stderr.pipe(channel.stderr, { end: false });
          child.on('close', () => channel.end());
        });
      });
    });
    const listener = createServer((socket) => {
      sockets.push(socket.setNoDelay());
      sshServer.injectSocket(socket);
    });
    const port = await listenOnLoopback(listener);
    return {
      origin: `ssh://git@127.0.0.1:${port}`,
      secret: { identity: pkcs8(generateKeyPairSync('ed25519')), known_hosts: `[127.0.0.1]:${port} ${publicKey}` },
      stop() {
        listener.close();
        for (const socket of sockets) socket.destroy();
      },
    };
  }

  it('reach a plain host over the original protocol, at a path that stays text in its shell', async () => {
    const { directory } = await server.createRepository('plain', { a: 'old' });
    const remote = new BareRepository(join(directory, "../it's $HOME!.git"));
    await rename(directory, remote.directory);
    const old = (await remote.tip()) as string;
    await remote.commit({ a: 'new' });
    const host = await serveShell(remote.directory);
    try {
      const repository = openCold({ url: host.origin + encodeURI(remote.directory), secret: host.secret });
      expect(await (await prepare(repository, { b: '1' })).push()).toEqual({ outcome: 'pushed' });
      expect(await remote.files()).toEqual(['a', 'b']);
      expect(await textAt(await repository.checkout(old), 'a')).toBe('old');
      const missing = openCold({ url: host.origin + directory, secret: host.secret });
      await expect(missing.tip('main')).rejects.toMatchObject(problem('RepositoryNotFound'));
    } finally {
      host.stop();
    }
  });

  it('give up on a host that is silent or down, and never reach one that the policy forbids', async () => {
    const host = await serveShell('.', { silent: true });
    const options = { url: `${host.origin}/repo.git`, secret: host.secret };
    const guarded = openRepository({ ...options, network: { allowLoopback: false, allowPlainHttp: false } });
    await expect(guarded.tip('main')).rejects.toMatchObject(problem('AddressNotAllowed'));
    await expect(openCold(options, 300).tip('main')).rejects.toMatchObject(problem('Unreachable', /0.3 s/));
    host.stop();
    await expect(openCold(options).tip('main')).rejects.toMatchObject(problem('Unreachable', /over SSH/));
  });
});
