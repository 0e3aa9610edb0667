import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { tryReading } from '#core/data';

export interface TlsOptions {
  readonly ca?: string | Buffer | (string | Buffer)[];
  readonly cert?: string | Buffer;
  readonly key?: string | Buffer;
  readonly servername?: string;
}

export type TlsProblem = 'halfKeyPair' | 'badCa' | 'badKeyPair';

/** Why this PEM material cannot be used, if it cannot. */
export function tlsProblem({ ca, cert, key }: TlsOptions): TlsProblem | undefined {
  if (!cert !== !key) return 'halfKeyPair';
  if (ca && !tryReading(() => new X509Certificate(ca.toString()))) return 'badCa';
  if (cert && !tryReading(() => createSecureContext({ cert, key }))) return 'badKeyPair';
  return undefined;
}
