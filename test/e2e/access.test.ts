import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { AwsError } from '../../lib/local/index.ts';
import { installApplierTypes } from '../support/appliers/crds.ts';
import {
  eventually,
  record,
  SERVERS,
  secret,
  startInstallation,
  type TestInstallation,
} from '../support/installation.ts';
import { lacks } from '../support/programs.ts';
import { startKeycloak } from '../support/provision/keycloak.ts';
import { startTeam } from '../support/provision/team.ts';

let world: TestInstallation;
let keycloak: Awaited<ReturnType<typeof startKeycloak>>;

const access = { keycloakProviderRef: { name: 'sso' }, client: 'wiki', adminRole: 'admin', userRole: 'user' };

/** A namespace with a realm of the same name. Its applications have no cluster, which access does not need. */
async function startRealm(namespace, clients, provider = {}) {
  const realm = keycloak.addRealm(namespace, ['ann', 'anna', 'bob', 'eve'], clients);
  await world.apply(
    secret(namespace, 'sso', keycloak.secret),
    record('KeycloakProvider', namespace, 'sso', {
      url: keycloak.url,
      realm: namespace,
      secretRef: { name: 'sso' },
      ...provider,
    }),
  );
  const sso = world.handle('KeycloakProvider', namespace, 'sso');
  await sso.ready();
  async function bind(name, user, role, application = 'wiki') {
    await world.apply(record('AccessBinding', namespace, name, { applicationRef: { name: application }, user, role }));
    return world.handle('AccessBinding', namespace, name);
  }
  async function addApplication(name = 'wiki', changes = {}, from = namespace) {
    const refs = { helmApplicationRef: { name: 'none' }, kubeProviderRef: { name: 'none' } };
    await world.apply(record('Application', from, name, { ...refs, access: { ...access, ...changes } }));
    return world.handle('Application', from, name);
  }
  const roles = (client = 'wiki') => ({ admin: realm.members(client, 'admin'), user: realm.members(client, 'user') });
  const becomes = (expected) => eventually(() => expect(roles()).toEqual(expected));
  return { realm, sso, bind, addApplication, roles, becomes };
}

describe.skipIf(lacks(...SERVERS)).concurrent('access', () => {
  beforeAll(async () => {
    [world, keycloak] = await Promise.all([startInstallation({ schedule: false }), startKeycloak()]);
  });

  afterAll(async () => {
    const log = world.cloud.logOf('provision');
    await Promise.all([world.stop(), keycloak.stop()]);
    expect(log).not.toContain(keycloak.secret.clientSecret);
    expect(log).not.toContain('"level":"ERROR"');
  });

  it('gives each user the union of their bindings, writing only the difference and only to those two roles', async () => {
    const { realm, bind, addApplication, becomes } = await startRealm('union', {
      wiki: { admin: ['eve'], user: ['bob'], auditor: ['eve'] },
      other: { admin: ['eve'], user: [] },
    });
    const [owner, viewer] = await Promise.all([
      bind('ann-owns', 'Ann', 'owner'),
      bind('ann-views', 'ann', 'viewer'),
      bind('bob', 'bob', 'viewer'),
      bind('elsewhere', 'anna', 'owner', 'another-application'),
    ]);
    const app = await addApplication();
    await Promise.all([owner.condition('Ready', { status: 'True' }), viewer.condition('Ready', { status: 'True' })]);
    const listings = realm.calls.length;
    await app.reconcile();
    expect(realm.calls.length).toBeGreaterThan(listings);
    expect(realm.writes.toSorted()).toEqual(['+ann wiki/admin', '+ann wiki/user', '-eve wiki/admin']);

    await owner.delete();
    await becomes({ admin: [], user: ['ann', 'bob'] });
    await viewer.edit({ user: 'anna' });
    await becomes({ admin: [], user: ['anna', 'bob'] });
    expect(realm.writes.slice(3).sort()).toEqual(['+anna wiki/user', '-ann wiki/admin', '-ann wiki/user']);
  });

  it('reports an unknown user on its binding, and catches up at the next interval', async () => {
    const { realm, sso, bind, addApplication, becomes } = await startRealm('unknown', {
      wiki: { admin: [], user: [] },
    });
    const [stranger, bob] = await Promise.all([bind('an', 'an', 'viewer'), bind('bob', 'bob', 'viewer')]);
    const app = await addApplication();
    await stranger.condition('Stalled', { status: 'True', reason: 'UserNotFound' });
    await bob.condition('Ready', { status: 'True' });

    await sso.edit({ interval: '1s' });
    await sso.ready();
    await app.reconcile();
    realm.addUser('an');
    realm.roleOf('wiki', 'admin').add('eve');
    await becomes({ admin: [], user: ['an', 'bob'] });
    await stranger.condition('Ready', { status: 'True' });
    await sso.edit({ interval: '5m' });
  });

  it('removes nobody while either listing is incomplete, and retries by itself', async () => {
    const { realm, bind, addApplication, becomes } = await startRealm('partial', {
      wiki: { admin: ['eve'], user: ['bob', 'eve'] },
    });
    realm.maxPage = 1;
    realm.override = ({ path, query }) =>
      path.endsWith('/user/users') && query.get('first') === '1' ? { status: 503 } : undefined;
    const bob = await bind('bob', 'bob', 'viewer');
    const app = await addApplication();
    await app.condition('AccessReady', { status: 'False', reason: 'ServerError' });
    await bob.condition('Ready', { status: 'False', reason: 'ServerError' });

    const mend = world.cloud.intercept(({ action, input }, proceed) => {
      const values = input.ExpressionAttributeValues;
      if (action === 'dynamodb:Query' && values[':namespace']?.S === 'partial') throw new AwsError('Broken', 'no page');
      return proceed();
    });
    await app.reconcile();
    realm.override = undefined;
    await app.reconcile();
    await app.condition('AccessReady', { reason: 'ListingIncomplete' });
    expect(realm.writes).toEqual([]);
    mend();
    await becomes({ admin: [], user: ['bob'] });
  });

  it('keeps the roles of a binding with an invalid edit', async () => {
    const { roles, bind, addApplication } = await startRealm('typo', { wiki: { admin: [], user: [] } });
    const [ann, app] = [await bind('ann', 'ann', 'owner'), await addApplication()];
    await ann.condition('Ready', { status: 'True' });
    await world.client.records.store(ann.ref, { applicationRef: { name: 'wiki' }, user: 'ann', role: 'ownr' }, {});
    await ann.condition('Ready', { reason: 'InvalidSpec' });
    await app.reconcile();
    expect(roles()).toEqual({ admin: ['ann'], user: ['ann'] });
  });

  it('empties the old roles once new ones are known to exist, and says so if a deletion waits for that', async () => {
    const clients = { wiki: { admin: [], user: [] }, docs: { admin: [], user: [] } };
    const { realm, roles, bind, addApplication, becomes } = await startRealm('move', clients);
    await bind('ann', 'ann', 'owner');
    const app = await addApplication();
    await becomes({ admin: ['ann'], user: ['ann'] });
    await app.edit({ access: { ...access, client: 'dosc' } });
    await app.condition('AccessReady', { reason: 'ClientNotFound' });
    expect(roles().admin).toEqual(['ann']);
    await app.edit({ access: { ...access, client: 'docs' } });
    await app.condition('AccessReady', { status: 'True' });
    expect([roles(), roles('docs')]).toEqual([
      { admin: [], user: [] },
      { admin: ['ann'], user: ['ann'] },
    ]);

    realm.override = () => ({ status: 503 });
    await app.delete();
    await addApplication();
    await app.condition('Ready', { reason: 'EarlierRecordTerminating', message: expect.stringContaining('Keycloak') });
    realm.override = undefined;
    await becomes({ admin: ['ann'], user: ['ann'] });
    expect(roles('docs')).toEqual({ admin: [], user: [] });
  });

  it('lets an outsider manage only the clients that it was granted, and no role of another application', async () => {
    const { realm, sso, bind, addApplication } = await startRealm('shared', {
      wiki: { admin: ['ann'], user: ['ann'] },
    });
    await bind('ann', 'ann', 'owner');
    await (await addApplication()).condition('AccessReady', { status: 'True' });
    const guest = await addApplication('wiki', { keycloakProviderRef: { name: 'sso', namespace: 'shared' } }, 'guest');
    await guest.condition('AccessReady', { message: expect.stringContaining('spec.accessFrom') });
    await sso.edit({ accessFrom: { names: ['guest'] } });
    await guest.condition('AccessReady', { message: expect.stringContaining('spec.allowedClients') });
    await sso.edit({ allowedClients: ['wi*'] });
    await guest.condition('AccessReady', { reason: 'AccessConflict' });
    const uid = await guest.uid();
    await guest.delete();
    await eventually(async () => expect(await guest.uid()).not.toBe(uid));
    expect(realm.writes).toEqual([]);
  });

  it('takes its roles from an outsider whose grant is withdrawn, and lets that one empty them no more', async () => {
    const granted = { accessFrom: { names: ['visitor'] }, allowedClients: ['wiki'] };
    const clients = { wiki: { admin: [], user: [] } };
    const { realm, sso, bind, addApplication, becomes } = await startRealm('back', clients, granted);
    const guest = await addApplication('wiki', { keycloakProviderRef: { name: 'sso', namespace: 'back' } }, 'visitor');
    await guest.condition('AccessReady', { status: 'True' });
    await Promise.all([bind('ann', 'ann', 'viewer'), addApplication(), sso.edit({ allowedClients: [] })]);
    await becomes({ admin: [], user: ['ann'] });

    await sso.edit(granted);
    await guest.condition('AccessReady', { reason: 'AccessConflict' });
    const uid = await guest.uid();
    await guest.delete();
    await eventually(async () => expect(await guest.uid()).not.toBe(uid));
    expect(realm.writes).toEqual(['+ann wiki/user']);
  });

  it("is part of an application's readiness, and ends with it", async () => {
    await installApplierTypes(world.api);
    const team = await startTeam(world, 'ArgoCD', 'whole');
    const { bind, sso, roles, becomes } = await startRealm(team.namespace, { wiki: { admin: [], user: [] } });
    const ann = await bind('ann', 'ann', 'owner');
    const app = await (await team.add('wiki', { access, deletion: 'Background' })).succeed();
    expect(roles()).toEqual({ admin: ['ann'], user: ['ann'] });

    await world.apply(secret(team.namespace, 'sso', { ...keycloak.secret, clientSecret: 'wrong' }));
    await Promise.all([sso.condition('Ready', { reason: 'Unauthorized' }), app.reason('Unauthorized')]);
    await world.apply(secret(team.namespace, 'sso', keycloak.secret));
    await app.condition('Ready', { status: 'True' });

    await app.delete();
    await becomes({ admin: [], user: [] });
    await ann.condition('Ready', { reason: 'ApplicationNotFound' });
  });
});
