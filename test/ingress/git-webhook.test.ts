import { createHmac } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { MINUTE } from '#core/data';
import { RECEIVER_TYPES } from '#core/state';
import { readPush } from '../../functions/ingress/git-hosts/read-push.ts';
import { isAuthentic } from '../../functions/ingress/git-hosts/verify.ts';
import { hmac, SENDERS, typeOfSender } from '../support/push-deliveries.ts';

const PUSH = {
  http: 'https://Example.com/org/repo.git',
  ssh: 'git@example.com:org/repo.git',
  ref: 'refs/heads/live/a',
};

const delivery = ({ body, headers = {} }) => ({ headers, body: Buffer.from(body) });
const json = (payload: unknown, headers = {}) => delivery({ body: JSON.stringify(payload), headers });

describe.each(Object.entries(SENDERS))('a delivery from %s', (sender, send) => {
  const type = typeOfSender(sender);
  const sent = send(PUSH, 'token');

  it('is authentic with any one of the tokens, and only for its own type', () => {
    expect(isAuthentic(type, delivery(sent), ['next', 'token'], 0)).toBe(true);
    expect(RECEIVER_TYPES.filter((each) => isAuthentic(each, delivery(sent), ['token'], 0))).toEqual([type]);
  });

  it('is refused with another token, no token, or a missing, empty or cut proof', () => {
    const [name, proof] = Object.entries(sent.headers).at(-1);
    const forged = [undefined, '', proof.slice(0, -1), `${proof}0`].map((value) => ({
      ...sent.headers,
      [name]: value,
    }));
    const verdicts = forged.map((headers) => isAuthentic(type, delivery({ ...sent, headers }), ['token'], 0));
    expect(verdicts).toEqual([false, false, false, false]);
    expect([['other'], []].map((tokens) => isAuthentic(type, delivery(sent), tokens, 0))).toEqual([false, false]);
  });

  if (type !== 'gitlab') {
    it('is refused once a byte is added', () => {
      expect(isAuthentic(type, delivery({ ...sent, body: `${sent.body} ` }), ['token'], 0)).toBe(false);
    });
  }

  it('names its repository and branch, and nothing for a tag', () => {
    expect(readPush(type, delivery(sent))).toEqual({ repositories: ['example.com/org/repo'], branches: ['live/a'] });
    expect(readPush(type, delivery(send({ ...PUSH, ref: 'refs/tags/main' }, 'token')))).toBeUndefined();
  });
});

describe('signatures', () => {
  it("match the example in GitHub's manual, and its SHA-1 header is not enough", () => {
    const [token, body] = ["It's a Secret to Everybody", 'Hello, World!'];
    const check = (headers: object) => isAuthentic('github', delivery({ body, headers }), [token], 0);
    expect(
      check({ 'x-hub-signature-256': 'sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17' }),
    ).toBe(true);
    expect(check({ 'x-hub-signature': `sha1=${hmac(token, body, 'sha1')}` })).toBe(false);
  });

  it('of the generic type may use SHA-1, SHA-256 or SHA-512, over bytes that are no text', () => {
    const body = Buffer.from([0xff, 0xfe]);
    const accepted = ['md5', 'sha1', 'sha256', 'sha512'].filter((name) =>
      isAuthentic('generic-hmac', { body, headers: { 'x-signature': `${name}=${hmac('t', body, name)}` } }, ['t'], 0),
    );
    expect(accepted).toEqual(['sha1', 'sha256', 'sha512']);
  });

  it("from GitLab's signing token cover the body and expire", () => {
    const check = (key: string, token: string, body: string, now: number) => {
      const signature = createHmac('sha256', key).update('id.600.{}').digest('base64');
      const headers = {
        'webhook-id': 'id',
        'webhook-timestamp': '600',
        'webhook-signature': `v1,b2xk v1,${signature}`,
      };
      return isAuthentic('gitlab', delivery({ body, headers }), [token], now * MINUTE);
    };
    const token = `whsec_${btoa('key')}`;
    expect(check('key', token, '{}', 14)).toBe(true);
    expect([check('key', token, '{ }', 14), check('key', token, '{}', 16), check('', 'plain', '{}', 14)]).toEqual([
      false,
      false,
      false,
    ]);
  });
});

describe('payloads', () => {
  it.each([
    ['github', { 'x-github-event': 'ping' }],
    ['github', { 'x-github-event': 'check_suite' }],
    ['gitlab', { 'x-gitlab-event': 'Merge Request Hook' }],
    ['bitbucket', { 'x-event-key': 'diagnostics:ping' }],
  ])('of other events are not read: %s %j', (type, headers) => {
    expect(readPush(type, delivery({ body: 'not JSON', headers }))).toBeUndefined();
  });

  it('give every address of the repository that can be read', () => {
    const repository = {
      clone_url: 'https://example.com/git/a.git',
      ssh_url: 'ssh://git@ssh.example.com:22/a',
      html_url: '::',
    };
    expect(readPush('gitea', json({ ref: 'refs/heads/m', repository }))?.repositories).toEqual([
      'example.com/git/a',
      'ssh.example.com/a',
    ]);
  });

  it('give each branch of a Bitbucket push, a deleted one too', () => {
    const branch = (name: string) => ({ type: 'branch', name });
    const changes = [{ old: branch('a'), new: branch('a') }, { old: branch('b'), new: null }, 7];
    const payload = { repository: { links: { html: { href: PUSH.http }, clone: 'odd' } }, push: { changes } };
    expect(readPush('bitbucket', json(payload))?.branches).toEqual(['a', 'b']);
  });

  const many = Array.from({ length: 101 }, (_, at) => ({ refId: `refs/heads/${at}` }));
  it.each([
    ['github', delivery({ body: '{"ref": ' }), 'not a JSON object'],
    ['github', delivery({ body: `{"a":${'['.repeat(100_000)}` }), 'not a JSON object'],
    ['github', json([]), 'not a JSON object'],
    ['gitlab', json({ ref: PUSH.ref, project: { git_http_url: 7 } }), 'no repository URL in project.git_http_url'],
    ['generic-hmac', json({}), 'send {"repository"'],
    ['bitbucket', json({ repository: { links: { clone: [{ href: PUSH.http }] } }, changes: many }), '100 branches'],
  ])('that cannot be used say why: %s %#', (type, bad, why) => {
    expect(() => readPush(type, bad)).toThrow(why);
  });
});
