import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import { MINUTE, SECOND } from '#core/data';
import type { ReceiverType } from '#core/state';
import { type Delivery, payloadOf } from './delivery.ts';

type Verifier = (delivery: Delivery, token: string, now: number) => boolean;

const GENERIC_ALGORITHMS = ['sha1', 'sha256', 'sha512'];
const SIGNING_TOKEN_PREFIX = 'whsec_';
const MAX_CLOCK_DIFFERENCE_MS = 5 * MINUTE;

/** Compares hashes, so that the time taken tells neither the content nor the length. */
function same(expected: string, offered: string | undefined): boolean {
  const hash = (text: string): Buffer => createHash('sha256').update(text).digest();
  return offered !== undefined && timingSafeEqual(hash(expected), hash(offered));
}

function hmac(algorithm: string, token: string, signed: Buffer | string): string {
  return createHmac(algorithm, token).update(signed).digest('hex');
}

/** A header of the form `sha256=<hex>`. */
function signedIn(header: string, algorithms: readonly string[] = ['sha256']): Verifier {
  return ({ headers, body }, token) => {
    const offered = headers[header]?.toLowerCase();
    const algorithm = algorithms.find((name) => offered?.startsWith(`${name}=`));
    return algorithm !== undefined && same(`${algorithm}=${hmac(algorithm, token, body)}`, offered);
  };
}

/** GitLab's signing tokens follow Standard Webhooks: the id and the time are signed along with the body. */
function hasStandardSignature({ headers, body }: Delivery, token: string, now: number): boolean {
  const { 'webhook-id': id, 'webhook-timestamp': time, 'webhook-signature': signatures = '' } = headers;
  if (!token.startsWith(SIGNING_TOKEN_PREFIX)) return false;
  const key = Buffer.from(token.slice(SIGNING_TOKEN_PREFIX.length), 'base64');
  const fresh = Math.abs(Number(time) * SECOND - now) <= MAX_CLOCK_DIFFERENCE_MS;
  if (key.length === 0 || !fresh) return false;
  const expected = `v1,${createHmac('sha256', key).update(`${id}.${time}.`).update(body).digest('base64')}`;
  return signatures.split(' ').some((offered) => same(expected, offered));
}

const VERIFIERS: Readonly<Record<ReceiverType, Verifier>> = {
  github: signedIn('x-hub-signature-256'),
  gitlab: (delivery, token, now) =>
    same(token, delivery.headers['x-gitlab-token']) || hasStandardSignature(delivery, token, now),
  // When it posts a form, Gitea signs the JSON payload and not the encoded body.
  gitea: (delivery, token) => {
    const { headers, body } = delivery;
    const offered = headers['x-gitea-signature'] ?? headers['x-forgejo-signature'];
    return same(hmac('sha256', token, body), offered) || same(hmac('sha256', token, payloadOf(delivery)), offered);
  },
  bitbucket: signedIn('x-hub-signature'),
  'generic-hmac': signedIn('x-signature', GENERIC_ALGORITHMS),
};

/** Whether the sender knows one of the tokens, shown in the way that this type of host shows it. */
export function isAuthentic(type: ReceiverType, delivery: Delivery, tokens: readonly string[], now: number): boolean {
  return tokens.map((token) => VERIFIERS[type](delivery, token, now)).includes(true);
}
