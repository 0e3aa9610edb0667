import { createHash } from 'node:crypto';
import { connect } from 'node:net';
import type { Client, ServerHostKeyAlgorithm } from 'ssh2';
import { bareHost, guardedLookup, type NetworkPolicy, resolveAllowed } from '#core/net';
import { cleanHostText, GitError } from '../base/errors.ts';
import type { Deadline } from '../base/limits.ts';
import { invalidSecret } from '../credentials/secret.ts';
import type { SshCredentials } from '../credentials/ssh-credentials.ts';
import { readSshKey, type SshKey, UNREADABLE_KEY } from '../credentials/ssh-key.ts';
import type { Service, Session, Transport } from '../protocol/session.ts';
import type { RepositoryUrl } from '../url/index.ts';
import { SshCommand } from './ssh-command.ts';

/** Each algorithm, best first, with the type of key that it proves. */
const HOST_KEY_ALGORITHMS: readonly (readonly [ServerHostKeyAlgorithm, string])[] = [
  ['ssh-ed25519', 'ssh-ed25519'],
  ['ecdsa-sha2-nistp256', 'ecdsa-sha2-nistp256'],
  ['ecdsa-sha2-nistp384', 'ecdsa-sha2-nistp384'],
  ['ecdsa-sha2-nistp521', 'ecdsa-sha2-nistp521'],
  ['rsa-sha2-512', 'ssh-rsa'],
  ['rsa-sha2-256', 'ssh-rsa'],
];

/** Git over SSH, with a connection per call: an open one would time out while Lambda freezes the process. */
export class SshTransport implements Transport {
  readonly #url: RepositoryUrl;
  readonly #credentials: SshCredentials;
  readonly #network: NetworkPolicy;
  #key: SshKey | undefined;

  constructor(url: RepositoryUrl, credentials: SshCredentials, network: NetworkPolicy) {
    this.#url = url;
    this.#credentials = credentials;
    this.#network = network;
  }

  async connect(deadline: Deadline): Promise<Session> {
    const { privateKey, passphrase, username, hostKeys } = this.#credentials;
    this.#key ??= await readSshKey(privateKey, passphrase);
    if (!this.#key) throw invalidSecret(`has an SSH key that ${UNREADABLE_KEY}`);
    const { default: ssh2 } = await import('ssh2');
    const client = new ssh2.Client();
    const clean = (text: string): string => cleanHostText(text, [passphrase ?? '']);
    const remaining = deadline.remaining();
    let timer: NodeJS.Timeout | undefined;
    let unknownKey: Buffer | undefined;
    // Every step races against this, so none can outlast the deadline or the connection.
    const failure = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(deadline.error()), remaining);
      client.on('error', (error) => reject(this.#explain(error, unknownKey, clean)));
      client.on('close', () => reject(this.#explain(new Error('the connection was closed'), unknownKey, clean)));
    });
    failure.catch(() => {});
    let destroySocket = (): void => {};
    const close = (): void => {
      clearTimeout(timer);
      client.end();
      destroySocket();
    };

    try {
      const { host, port } = this.#url;
      const addresses = await Promise.race([resolveAllowed(host, this.#network), failure]);
      const lookup = guardedLookup({ ...this.#network, resolve: async () => addresses });
      const sock = connect({ host: bareHost(host), port, lookup, noDelay: true });
      sock.on('error', () => {});
      destroySocket = () => sock.destroy();
      const ready = new Promise<void>((resolve) => client.once('ready', resolve));
      // A host with several keys offers the first type that we ask for, so the types in `known_hosts` go first.
      const known = HOST_KEY_ALGORITHMS.filter(([, type]) => hostKeys.some((key) => key.type === type));
      const serverHostKey = [...new Set([...known, ...HOST_KEY_ALGORITHMS])].map(([name]) => name);
      client.connect({
        sock,
        username,
        privateKey: this.#key.text,
        passphrase,
        readyTimeout: 0,
        algorithms: { serverHostKey },
        hostVerifier: (key: Buffer) => {
          unknownKey = hostKeys.some((trusted) => trusted.key.equals(key)) ? undefined : key;
          return unknownKey === undefined;
        },
      });
      await Promise.race([ready, failure]);
    } catch (error) {
      close();
      throw error;
    }
    return { deadline, clean, close, ...this.#commands(client, failure, clean) };
  }

  #commands(client: Client, failure: Promise<never>, clean: Session['clean']): Pick<Session, 'advertise' | 'exchange'> {
    const waiting = new Map<Service, SshCommand>();
    const start = (service: Service): Promise<SshCommand> =>
      Promise.race([SshCommand.start(client, service, this.#url, clean), failure]);
    return {
      advertise: async (service) => {
        waiting.get(service)?.abandon();
        const command = await start(service);
        waiting.set(service, command);
        return command.advertisement;
      },
      exchange: async (service, request, maxBytes) => {
        const command = waiting.get(service) ?? (await start(service));
        waiting.delete(service);
        return Promise.race([command.finish(request, maxBytes), failure]);
      },
    };
  }

  #explain(error: Error & { level?: string }, unknownKey: Buffer | undefined, clean: Session['clean']): GitError {
    const { host, port, display } = this.#url;
    if (unknownKey) {
      const fingerprint = createHash('sha256').update(unknownKey).digest('base64').replace(/=+$/, '');
      const fix = 'if the host publishes that fingerprint, update "known_hosts" in the secret';
      return new GitError('HostKeyMismatch', `${host} offered the unknown host key SHA256:${fingerprint}; ${fix}`);
    }
    if (error.level === 'client-authentication') {
      const fix = 'add its public half to the repository as a deploy key with write access, and check the user name';
      return new GitError('AuthenticationFailed', `${display} refused the SSH key; ${fix}`);
    }
    const fix = 'check the URL and that the host is up';
    return new GitError('Unreachable', `cannot reach ${host}:${port} over SSH: ${clean(error.message)}; ${fix}`);
  }
}
