import { tryReading } from '#core/data';
import { DEFAULT_PORTS, parseRepositoryUrl } from './repository-url.ts';

const AZURE = 'dev.azure.com';
const AZURE_SSH_HOSTS = ['ssh.dev.azure.com', 'vs-ssh.visualstudio.com'];
const HOST_ALIASES = new Map([
  ['www.github.com', 'github.com'],
  ['ssh.github.com', 'github.com'],
  ['altssh.gitlab.com', 'gitlab.com'],
  ['altssh.bitbucket.org', 'bitbucket.org'],
]);

/**
 * One text for every spelling of a repository, such as `github.com/org/repo`. An SSH port is left out, because hosts
 * serve the same repositories on an SSH port of their choice; another HTTP port is another server.
 */
export function repositoryId(text: string): string {
  const url = parseRepositoryUrl(text);
  const name = url.host.replace(/\.$/, '');
  const host = HOST_ALIASES.get(name) ?? name;
  const port = url.protocol === 'ssh' || url.port === DEFAULT_PORTS[url.protocol] ? '' : `:${url.port}`;
  const decoded = tryReading(() => decodeURIComponent(url.path)) ?? url.path;
  const path = url.protocol === 'ssh' && !isAzure(host) ? url.path : decoded;
  const segments = path
    .toLowerCase()
    .replace(/\.git$/, '')
    .split('/')
    .filter((segment) => segment !== '' && segment !== '.');
  return (isAzure(host) ? [AZURE, ...azurePath(host, segments)] : [host + port, ...segments]).join('/');
}

function isAzure(host: string): boolean {
  return host === AZURE || AZURE_SSH_HOSTS.includes(host) || host.endsWith('.visualstudio.com');
}

/** Organization, project and repository. A URL may leave out a project that has the repository's name. */
function azurePath(host: string, segments: string[]): string[] {
  if (AZURE_SSH_HOSTS.includes(host)) return segments[0] === 'v3' ? segments.slice(1) : segments;
  const named = segments.filter((segment) => !['_git', '_optimized', '_full'].includes(segment));
  const withoutCollection = named[0] === 'defaultcollection' ? named.slice(1) : named;
  const path = host === AZURE ? named : [host.slice(0, host.indexOf('.')), ...withoutCollection];
  return path.length === 2 ? [...path, ...path.slice(1)] : path;
}
