import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Keycloak } from '../../functions/provision/access/keycloak.ts';
import { syncRoles } from '../../functions/provision/access/sync-roles.ts';
import { startKeycloak } from '../support/provision/keycloak.ts';

let server: Awaited<ReturnType<typeof startKeycloak>>;
beforeAll(async () => {
  server = await startKeycloak();
});
afterAll(() => server.stop());

const crowd = Array.from({ length: 250 }, (_, index) => `user-${String(index).padStart(3, '0')}`);

/** A realm whose client has one role, and a way to give that role its members. */
function setUp(members: string[], { role = 'user', others = [] } = {}) {
  const name = randomUUID();
  const realm = server.addRealm(name, [...members, ...others], { wiki: { [role]: members } });
  const network = { allowLoopback: true, allowPlainHttp: false };
  const project = (usernames: string[], changes = {}) =>
    Keycloak.session(
      { url: server.url, realm: name, ...server.secret, network, deadline: Date.now() + 100_000, ...changes },
      async (keycloak) =>
        syncRoles(keycloak, [{ role: await keycloak.findRole('wiki', role), usernames: new Set(usernames) }]),
    );
  return { realm, project };
}

describe('the members of a role', () => {
  it.each([undefined, 30])('are read to the last page, with pages cut to %s', async (maxPage) => {
    const { realm, project } = setUp(crowd);
    realm.maxPage = maxPage;
    await project(crowd.slice(0, -1));
    expect(realm.writes).toEqual(['-user-249 wiki/user']);
    expect(realm.calls.filter(({ path }) => path === 'users')).toEqual([]);
  });

  it.each([
    [{ status: 500 }, 'ServerError'],
    [{ status: 403 }, 'Forbidden'],
    [{ status: 429 }, 'Throttled'],
    [{ status: 404 }, 'BadResponse'],
    [{ status: 204 }, 'BadResponse'],
    [{ status: 200, body: '<html>' }, 'BadResponse'],
    [{ status: 200, body: [{ id: 'no-name' }] }, 'BadResponse'],
    [{ status: 200, body: ' '.repeat(5_000_000) }, 'ResponseTooLarge'],
  ])('all stay if the second page is bad (%#)', async (reply, reason) => {
    const { realm, project } = setUp(crowd);
    realm.override = ({ query }) => (query.get('first') === '100' ? reply : undefined);
    await expect(project([])).rejects.toMatchObject({ reason });
    expect(realm.writes).toEqual([]);
  });

  it('all stay if the list shifts between pages', async () => {
    const { realm, project } = setUp(crowd);
    realm.roleOf('wiki', 'user').delete(crowd[0]);
    realm.override = ({ query }) => void (query.get('first') === '100' && realm.roleOf('wiki', 'user').add(crowd[0]));
    await expect(project([])).rejects.toMatchObject({ reason: 'ListingIncomplete' });
    expect(realm.writes).toEqual([]);
  });

  it('change for the others when a call about one user fails', async () => {
    const { realm, project } = setUp(['eve'], { others: ['ann', 'bob'] });
    realm.override = ({ query }) => (query.get('username') === 'ann' ? { status: 500 } : undefined);
    await expect(project(['ann', 'bob'])).rejects.toMatchObject({ reason: 'ServerError' });
    expect(realm.members('wiki', 'user')).toEqual(['bob']);
  });

  it('can have names that are syntax in a URL', async () => {
    const [role, user] = ['a/b?c#d %', 'x&exact=false+y@example.com'];
    const { realm, project } = setUp([], { role, others: [user] });
    expect(await project([user, 'x'])).toEqual(new Set(['x']));
    expect(realm.members('wiki', role)).toEqual([user]);
  });
});

describe("a provider's URL", () => {
  it('must pass the address guard', async () => {
    const { realm, project } = setUp(['eve']);
    const network = { allowLoopback: false, allowPlainHttp: false };
    for (const url of [server.url, server.url.replace('127.0.0.1', 'localhost')]) {
      await expect(project([], { url, network })).rejects.toMatchObject({ reason: 'AddressNotAllowed' });
    }
    await expect(project([], { url: server.url.replace('https', 'http') })).rejects.toThrow('is not HTTPS');
    await expect(project([], { ca: undefined })).rejects.toThrow('certificate');
    expect(realm.calls).toEqual([]);
  });

  it('is not followed to where it redirects', async () => {
    const { realm, project } = setUp(['eve']);
    realm.override = () => ({ status: 307, headers: { location: 'elsewhere' } });
    await expect(project([])).rejects.toThrow('HTTP 307');
    expect(realm.calls.map(({ path }) => path)).toEqual(['clients']);
  });

  it('is given up at the deadline', async () => {
    const { realm, project } = setUp(['eve']);
    realm.override = () => new Promise(() => {});
    await expect(project([], { deadline: Date.now() + 300 })).rejects.toMatchObject({ reason: 'Unreachable' });
  });

  it("does not get its reply or the client's secret into an error", async () => {
    const { realm, project } = setUp([]);
    realm.override = () => ({ status: 400, body: { error: 'private words' } });
    await expect(project([])).rejects.toThrow(/^(?!.*private words).*HTTP 400/);
    await expect(project([], { clientSecret: 'wrong-s3cret' })).rejects.toThrow(/^(?!.*s3cret)cannot log in.*HTTP 401/);
  });
});
