import { parseRepositoryUrl } from '#core/git/url';
import type { SecretData } from '#core/remotes';
import { usageError } from '../arguments.ts';
import { readText } from '../read-files.ts';
import type { Session } from '../session.ts';

export interface GitOptions {
  readonly gitUsername?: string;
  readonly gitTokenFile?: string;
  readonly gitCa?: string;
  readonly sshKey?: string;
  readonly knownHosts?: string;
}

/** The keys of the Git secret, if the options give a credential. Secrets come from files or the environment only. */
export async function readGitCredential(
  session: Session,
  url: string,
  options: GitOptions,
): Promise<SecretData | undefined> {
  const { gitUsername, gitTokenFile, gitCa, sshKey, knownHosts } = options;
  const { protocol, host, port, user } = parseRepositoryUrl(url);
  const read = (path: string): Promise<string> => readText(session, path);
  if (protocol === 'ssh') {
    if (gitTokenFile) throw usageError('An SSH URL takes --ssh-key and --known-hosts, and no token');
    if (!sshKey) return undefined;
    if (knownHosts) return { identity: await read(sshKey), known_hosts: await read(knownHosts) };
    throw usageError(`--ssh-key needs --known-hosts; check and save the output of "ssh-keyscan -p ${port} ${host}"`);
  }
  if (sshKey) throw usageError('--ssh-key needs an SSH URL, such as git@host:org/repo.git');
  const password = (gitTokenFile ? await read(gitTokenFile) : session.io.env.BACKFLOW_GIT_TOKEN)?.trim();
  if (gitTokenFile && !password) throw usageError(`${gitTokenFile} is empty; put the access token in it`);
  const data = {
    ...(password && { username: gitUsername ?? user ?? 'git', password }),
    ...(gitCa && { 'ca.crt': await read(gitCa) }),
  };
  return Object.keys(data).length > 0 ? data : undefined;
}
