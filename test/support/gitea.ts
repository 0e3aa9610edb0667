import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { vi } from 'vitest';
import { HttpClient } from '#core/net';
import { loopbackCertificate } from '../../lib/local/certificate.ts';
import { freePort, startServerProcess } from '../../lib/local/server-process.ts';
import { BareRepository } from './git-repository.ts';
import { sshKeyPair } from './ssh-keys.ts';

const OWNER = 'owner';

const settings = (root: string, port: number, sshPort: number) => `
RUN_USER = ${userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = ${root}
[server]
PROTOCOL = https
DOMAIN = 127.0.0.1
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
CERT_FILE = ${root}/tls.crt
KEY_FILE = ${root}/tls.key
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = ${sshPort}
SSH_ROOT_PATH = ${root}/ssh
SSH_SERVER_HOST_KEYS = ${root}/host-ed25519, ${root}/host-ecdsa
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[repository]
ROOT = ${root}/repositories
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[webhook]
ALLOWED_HOST_LIST = loopback
SKIP_TLS_VERIFY = true
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = warn
`;

/** A real Gitea, offline, with HTTPS and SSH on loopback. Needs `gitea` and `ssh-keygen`. */
export async function startGitea() {
  const root = await mkdtemp(join(tmpdir(), 'backflow-gitea-'));
  const [port, sshPort] = await Promise.all([freePort(), freePort()]);
  const { cert, key } = await loopbackCertificate();
  const hostKeys = await Promise.all([sshKeyPair(), sshKeyPair('-t', 'ecdsa')]);
  const files = {
    'app.ini': settings(root, port, sshPort),
    'tls.crt': cert,
    'tls.key': key,
    'host-ed25519': hostKeys[0].privateKey,
    'host-ecdsa': hostKeys[1].privateKey,
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(root, name), text, { mode: 0o600 });

  const origin = `https://127.0.0.1:${port}`;
  const password = randomBytes(12).toString('hex');
  const client = new HttpClient({ allowLoopback: true, allowPlainHttp: false }, { ca: cert });
  const headers = { authorization: `Basic ${btoa(`${OWNER}:${password}`)}`, 'content-type': 'application/json' };
  const send = (method: string, path: string, body?: object) =>
    client.send({
      url: new URL(origin + path),
      method,
      headers,
      body: JSON.stringify(body),
      timeoutMs: 60_000,
      maxResponseBytes: 1e7,
    });
  /** Calls Gitea's API as the owner. */
  const api = async (method: string, path: string, body?: object) => {
    const reply = await send(method, `/api/v1${path}`, body);
    if (reply.status >= 300) throw new Error(`Gitea answered ${method} ${path} with ${reply.status}: ${reply.body}`);
    return reply.body.length > 0 ? JSON.parse(reply.body.toString()) : undefined;
  };

  const config = ['--config', join(root, 'app.ini'), '--work-path', root];
  const server = startServerProcess('gitea', [...config, 'web'], join(root, 'gitea.log'));
  const stop = async () => {
    client.close();
    await server.stop();
    await rm(root, { recursive: true, force: true, maxRetries: 5 });
  };
  try {
    await server.until(async () => (await send('GET', '/api/healthz')).status === 200);
    const user = [
      '--username',
      OWNER,
      '--password',
      password,
      '--email',
      'owner@example.com',
      '--must-change-password=false',
      '--admin',
    ];
    await promisify(execFile)('gitea', [...config, 'admin', 'user', 'create', ...user]);
  } catch (error) {
    await stop();
    throw error;
  }
  /** A line for each of the host's keys: Ed25519, then ECDSA. */
  const knownHosts = hostKeys.map(({ publicKey }) => `[127.0.0.1]:${sshPort} ${publicKey}`);

  return {
    origin,
    knownHosts,
    owner: { username: OWNER, password, 'ca.crt': cert },
    api,
    stop,
    /** Another user, and a secret with a token of theirs. */
    async createUser(username: string, scopes = ['write:repository', 'write:issue']) {
      await api('POST', '/admin/users', {
        username,
        password,
        email: `${username}@example.com`,
        must_change_password: false,
      });
      const token = async (...wanted: string[]): Promise<string> =>
        (await api('POST', `/users/${username}/tokens`, { name: randomBytes(4).toString('hex'), scopes: wanted })).sha1;
      return { token, secret: { username, password: await token(...scopes), 'ca.crt': cert } };
    },
    /** Private and empty. */
    async createRepository(name: string) {
      await api('POST', '/user/repos', { name, private: true, default_branch: 'main' });
      const path = `/repos/${OWNER}/${name}`;
      return {
        url: `${origin}/${OWNER}/${name}.git`,
        sshUrl: `ssh://git@127.0.0.1:${sshPort}/${OWNER}/${name}.git`,
        secret: { username: OWNER, password, 'ca.crt': cert },
        /** For reading; a commit made through it would go unnoticed by Gitea. */
        bare: new BareRepository(join(root, 'repositories', OWNER, `${name}.git`)),
        /** Adds a deploy key, a new one by default, and returns the secret that goes with `sshUrl`. */
        async addKey(options: { readOnly?: boolean; pair?: { privateKey: string; publicKey: string } } = {}) {
          const { privateKey, publicKey } = options.pair ?? (await sshKeyPair());
          const title = randomBytes(4).toString('hex');
          await api('POST', `${path}/keys`, { title, key: publicKey, read_only: options.readOnly ?? false });
          return { identity: privateKey, known_hosts: knownHosts.join('\n') };
        },
        /** The owner adds a file through Gitea, which fires webhooks. */
        addFile: (file: string, text: string, branch = 'main') =>
          api('POST', `${path}/contents/${file}`, { branch, content: Buffer.from(text).toString('base64') }),
        /** The same for a file that is there. */
        async changeFile(file: string, text: string, branch = 'main') {
          const { sha } = await api('GET', `${path}/contents/${file}?ref=${encodeURIComponent(branch)}`);
          return api('PUT', `${path}/contents/${file}`, { branch, sha, content: Buffer.from(text).toString('base64') });
        },
        /** Only pull requests reach the branch. `rules` are Gitea's, such as `required_approvals`. */
        protect: (branch = 'main', rules: object = {}) =>
          api('POST', `${path}/branch_protections`, { rule_name: branch, enable_push: false, ...rules }),
        addCollaborator: (user: string, permission = 'write') =>
          api('PUT', `${path}/collaborators/${user}`, { permission }),
        /** Oldest first, as Gitea gives them: `number`, `title`, `body`, `state`, `merged`, `head.label`, `html_url`. */
        pullRequests: (state: 'open' | 'closed' | 'all' = 'all') =>
          api('GET', `${path}/pulls?state=${state}&sort=oldest&limit=50`),
        comments: async (number: number): Promise<string[]> =>
          (await api('GET', `${path}/issues/${number}/comments`)).map(({ body }: { body: string }) => body),
        /** The owner merges, once Gitea has checked that it can be done. */
        async merge(number: number, method: 'merge' | 'rebase' | 'squash' = 'merge', { deleteBranch = false } = {}) {
          const form = { Do: method, delete_branch_after_merge: deleteBranch };
          await vi.waitFor(() => api('POST', `${path}/pulls/${number}/merge`, form), {
            timeout: 60_000,
            interval: 200,
          });
        },
        close: (number: number) => api('PATCH', `${path}/pulls/${number}`, { state: 'closed' }),
        /** Calls the API below this repository's path. */
        api: (method: string, below: string, body?: object) => api(method, path + below, body),
        /** Posts each push to a loopback URL. */
        addWebhook: (url: string, secret: string) =>
          api('POST', `${path}/hooks`, {
            type: 'gitea',
            active: true,
            events: ['push'],
            config: { url, secret, content_type: 'json' },
          }),
      };
    },
  };
}

export type Gitea = Awaited<ReturnType<typeof startGitea>>;
