import { createHmac } from 'node:crypto';
import { RE2JS } from 're2js';

export interface HostKey {
  readonly type: string;
  readonly key: Buffer;
}

/** The keys that a `known_hosts` file trusts for a name. Certificate authorities are not supported, and are skipped. */
export function trustedKeys(knownHosts: string, name: string): HostKey[] {
  const trusted: HostKey[] = [];
  const revoked: Buffer[] = [];
  for (const line of knownHosts.split('\n')) {
    const fields = line.trim().split(/\s+/);
    const marker = fields[0]?.startsWith('@') ? fields.shift() : undefined;
    const [patterns, type, encoded] = fields;
    if (!patterns || !type || !encoded || patterns.startsWith('#')) continue;
    const key = Buffer.from(encoded, 'base64');
    if (marker === '@revoked') revoked.push(key);
    else if (!marker && namesHost(patterns, name)) trusted.push({ type, key });
  }
  return trusted.filter(({ key }) => !revoked.some((other) => other.equals(key)));
}

function namesHost(patterns: string, name: string): boolean {
  if (patterns.startsWith('|1|')) {
    const [salt = '', hash] = patterns.slice(3).split('|');
    return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash;
  }
  const matching = patterns.split(',').filter((pattern) => matches(pattern.replace(/^!/, '').toLowerCase(), name));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith('!'));
}

/** Matches `*` and `?` without backtracking. Brackets are literal, since `[host]:port` is a name. */
function matches(pattern: string, name: string): boolean {
  if (!/[*?]/.test(pattern)) return pattern === name;
  return RE2JS.matches(RE2JS.quote(pattern).replaceAll('\\*', '.*').replaceAll('\\?', '.'), name);
}
