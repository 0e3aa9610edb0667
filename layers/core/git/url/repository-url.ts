import { Problem } from '#core/data';

export interface RepositoryUrl {
  readonly protocol: 'https' | 'http' | 'ssh';
  /** In lower case; an IPv6 address keeps its brackets. */
  readonly host: string;
  readonly port: number;
  readonly user: string | undefined;
  /** As the server is asked for it: percent-encoded for HTTP, plain for SSH, where it may be relative. */
  readonly path: string;
  /** Safe for messages: it leaves out the user name, which people sometimes fill with a token. */
  readonly display: string;
}

export const DEFAULT_PORTS = { https: 443, http: 80, ssh: 22 } as const;

const MAX_URL_LENGTH = 2048;
const SCP_SPELLING = /^(?:([^@/:]+)@)?(\[[0-9a-f:.]+\]|[^@/:]{2,}):(.*)$/i;
const EXAMPLES = 'write it as https://host/org/repo.git, ssh://git@host/org/repo.git or git@host:org/repo.git';

// No message repeats the URL: a malformed one may hold a password anywhere.
function invalid(problem: string): Problem<'InvalidUrl'> {
  return new Problem('InvalidUrl', `the repository URL ${problem}`);
}

/** Reads an HTTPS, HTTP, SSH or scp-style URL. Throws a `Problem` with the reason `InvalidUrl`. */
export function parseRepositoryUrl(text: string): RepositoryUrl {
  if (text.length > MAX_URL_LENGTH) throw invalid(`is longer than ${MAX_URL_LENGTH} characters; shorten it`);
  if (/[\p{Cc}\\]|^\s|\s$/u.test(text)) {
    throw invalid('has a control character, a backslash or space at an end; remove it');
  }
  const hasScheme = /^[a-z][a-z0-9+.-]*:\/\//i.test(text);
  // A password may hold a slash, which a URL parser would take for the start of the path.
  const password = hasScheme ? /^[^/]*\/\/[^/:[]*:.*@/ : /^[^/:@[]*:[^@]*@[^/]*:/;
  if (password.test(text)) {
    throw invalid('holds a password; remove it, and put "username" and "password" in the secret that secretRef names');
  }
  const url = hasScheme ? parseWithScheme(text) : parseScp(text);
  if (/^\/*$/.test(url.path)) throw invalid(`names no repository; ${EXAMPLES}`);
  if (url.path.startsWith('-') || /\p{Cc}/u.test(url.path + (url.user ?? ''))) {
    throw invalid('has a path that starts with "-", or an encoded control character; remove it');
  }
  return url;
}

function parseWithScheme(text: string): RepositoryUrl {
  if (!URL.canParse(text)) throw invalid(`is malformed; ${EXAMPLES}`);
  const url = new URL(text);
  const protocol = url.protocol.slice(0, -1);
  if (protocol !== 'https' && protocol !== 'http' && protocol !== 'ssh') {
    throw invalid(`is neither HTTPS nor SSH; ${EXAMPLES}`);
  }
  if (url.search || url.hash) throw invalid('has a "?" or "#" part; remove it');
  const host = canonicalHost(url.hostname);
  const port = url.port ? Number(url.port) : DEFAULT_PORTS[protocol];
  const pathname = url.pathname.replace(/\/+$/, '');
  const plainPath = decode(pathname);
  return {
    protocol,
    host,
    port,
    user: decode(url.username) || undefined,
    path: protocol === 'ssh' ? plainPath.replace(/^\/~/, '~') : pathname,
    display: `${protocol}://${host}${port === DEFAULT_PORTS[protocol] ? '' : `:${port}`}${pathname}`,
  };
}

function parseScp(text: string): RepositoryUrl {
  const [, user, name, rest] = SCP_SPELLING.exec(text) ?? [];
  if (name === undefined || rest === undefined || /^(https?|ssh|file)$/i.test(name) || rest.startsWith(':')) {
    throw invalid(`is malformed; ${EXAMPLES}`);
  }
  const host = canonicalHost(name);
  const path = rest.replace(/\/+$/, '');
  return { protocol: 'ssh', host, port: DEFAULT_PORTS.ssh, user, path, display: `${host}:${path}` };
}

function canonicalHost(name: string): string {
  const probe = `https://${name}/`;
  if (/^-|^$|[?#]/.test(name) || !URL.canParse(probe)) throw invalid(`has no valid host name; ${EXAMPLES}`);
  return new URL(probe).hostname;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalid('has a "%" that starts no escape; write it as %25');
  }
}
