import { expect, it } from 'vitest';
import { identityOf } from '../../functions/commit/mirror/write/author.ts';

const STS = 'arn:aws:sts::123456789012';
const SSO = `${STS}:assumed-role/AWSReservedSSO_Admin_0123456789abcdef`;
const unreal = expect.stringMatching(/^[\w.+-]+@users\.backflow\.invalid$/);

it.each([
  [{ user: 'alice' }, 'alice', 'alice@users.backflow.invalid'],
  [{ user: 'alice@example.com' }, 'alice@example.com', 'alice@example.com'],
  [{ user: `${SSO}/alice-example.com`, arn: `${SSO}/alice@example.com` }, 'alice@example.com', 'alice@example.com'],
  [{ user: `${SSO}/alice` }, 'alice', unreal],
  // Whoever assumes an ordinary role chooses the session name, so it proves no address.
  [{ user: 'admin', arn: `${STS}:assumed-role/Admin/ceo@example.com` }, 'ceo@example.com (Admin)', unreal],
  [{ user: 'kubernetes-admin', arn: 'arn:aws-cn:iam::123456789012:user/team/carol' }, 'carol', unreal],
  [{ user: `${STS}:federated-user/dave` }, 'dave', unreal],
  [{ user: 'ceo@example.com', arn: `${STS}:federated-user/ceo@example.com` }, 'ceo@example.com (federated)', unreal],
  [{ user: 'oidc:1', displayName: 'Alice A', email: 'alice@example.com' }, 'Alice A', 'alice@example.com'],
  [{ user: 'oidc:1', displayName: 'ceo@example.com', email: 'a>\nb' }, 'ceo@example.com', unreal],
  [{ user: 'system:node:a', arn: `${STS}:assumed-role/Node/i-1` }, 'system:node:a', unreal],
  [{ user: 'bob', impersonator: 'admin', arn: `${SSO}/alice@example.com` }, 'bob', unreal],
  [{ user: 'a <b@example.com>\nc' }, 'a ‹b@example.com›\\u{a}c', unreal],
])('names the author of %j', (request, name, email) => {
  expect(identityOf(request)).toEqual({ name, email });
});

it('gives names that differ only in punctuation different addresses', () => {
  const users = ['a.b', 'a:b', 'a b', 'a..b', `${'a'.repeat(60)}1`, `${'a'.repeat(60)}2`];
  expect(new Set(users.map((user) => identityOf({ user }).email)).size).toBe(users.length);
});
