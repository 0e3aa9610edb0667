import { createPrivateKey } from 'node:crypto';
import type { ParsedKey } from 'ssh2';
import { tryReading } from '#core/data';
import { armor, sshStrings, uint32 } from './ssh-wire.ts';

export const UNREADABLE_KEY =
  'cannot be read; give a private Ed25519, ECDSA or RSA key in OpenSSH or PEM form, with its passphrase in "password"';

export interface SshKey {
  readonly parsed: ParsedKey;
  /** In a form that ssh2 reads, given the passphrase. */
  readonly text: string;
}

/** `undefined` if it is no usable private key. The parser's own message is dropped, as it may quote the key. */
export async function readSshKey(given: string, passphrase: string | undefined): Promise<SshKey | undefined> {
  const { default: ssh2 } = await import('ssh2');
  return tryReading(() => {
    const text = /BEGIN (ENCRYPTED )?PRIVATE KEY/.test(given) ? fromPkcs8(given, passphrase) : given.trim();
    const parsed = ssh2.utils.parseKey(text, passphrase);
    if (parsed instanceof Error || !parsed.isPrivateKey() || parsed.type === 'ssh-dss') return undefined;
    return { parsed, text };
  });
}

/** The Flux command line writes PKCS #8, which ssh2 does not read. */
function fromPkcs8(pem: string, passphrase: string | undefined): string {
  const key = createPrivateKey({ key: pem, passphrase });
  if (key.asymmetricKeyType !== 'ed25519') {
    return key.export({ format: 'pem', type: key.asymmetricKeyType === 'rsa' ? 'pkcs1' : 'sec1' }).toString();
  }
  const { d = '', x = '' } = key.export({ format: 'jwk' });
  const point = Buffer.from(x, 'base64url');
  const publicKey = sshStrings('ssh-ed25519', point);
  const pair = Buffer.concat([Buffer.from(d, 'base64url'), point]);
  const body = Buffer.concat([uint32(0), uint32(0), publicKey, sshStrings(pair, '')]);
  // OpenSSH pads with 1, 2, 3 and so on, up to a multiple of eight bytes.
  const padding = Buffer.from([1, 2, 3, 4, 5, 6, 7].slice(0, (8 - (body.length % 8)) % 8));
  const file = [Buffer.from('openssh-key-v1\0'), sshStrings('none', 'none', ''), uint32(1)];
  return armor('OPENSSH PRIVATE KEY', Buffer.concat([...file, sshStrings(publicKey, Buffer.concat([body, padding]))]));
}
