import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { messageOf, Problem } from '#core/data';

/** Which addresses a URL from a record may reach. */
export interface NetworkPolicy {
  readonly allowLoopback: boolean;
  readonly allowPlainHttp: boolean;
  /** Replaces DNS. */
  readonly resolve?: (host: string) => Promise<LookupAddress[]>;
}

export class NetworkError extends Problem<'AddressNotAllowed' | 'Unreachable' | 'ResponseTooLarge'> {}

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addSubnet('0.0.0.0', 8);
loopback.addSubnet('::', 127, 'ipv6');

// Where instance metadata and the Lambda runtime's own endpoints live.
const linkLocal = new BlockList();
linkLocal.addSubnet('169.254.0.0', 16);
linkLocal.addSubnet('fe80::', 10, 'ipv6');
linkLocal.addSubnet('fd00:ec2::', 32, 'ipv6');

/** A URL's host as sockets take it: an IPv6 address loses its brackets. */
export function bareHost(host: string): string {
  return host.replace(/^\[|\]$/g, '');
}

async function addressesOf(host: string, policy: NetworkPolicy): Promise<LookupAddress[]> {
  const family = isIP(host);
  if (family) return [{ address: host, family }];
  try {
    return await (policy.resolve ? policy.resolve(host) : lookup(host, { all: true }));
  } catch (error) {
    throw new NetworkError('Unreachable', `cannot resolve ${host}: ${messageOf(error)}`);
  }
}

/** Resolves a host and checks every address. Connect to the result, so that a second lookup cannot differ. */
export async function resolveAllowed(host: string, policy: NetworkPolicy): Promise<LookupAddress[]> {
  const addresses = await addressesOf(bareHost(host), policy);
  if (addresses.length === 0) throw new NetworkError('Unreachable', `cannot resolve ${host}: it has no address`);
  for (const { address, family } of addresses) {
    const type = family === 6 ? 'ipv6' : 'ipv4';
    if (linkLocal.check(address, type)) {
      throw new NetworkError('AddressNotAllowed', `${host} is the link-local address ${address}; use a routable one`);
    }
    if (!policy.allowLoopback && loopback.check(address, type)) {
      throw new NetworkError(
        'AddressNotAllowed',
        `${host} is the loopback address ${address}; use a routable one, or set the stack's allowLoopbackRemotes`,
      );
    }
  }
  return addresses;
}

/** A socket's `lookup` that yields only allowed addresses. Node does not call it for a literal address. */
export function guardedLookup(policy: NetworkPolicy): LookupFunction {
  return (host, options, done) => {
    resolveAllowed(host, policy).then(
      (all) => (options.all ? done(null, all) : done(null, all[0]?.address ?? '', all[0]?.family)),
      (error: Error) => done(error, ''),
    );
  };
}
