import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseSpec } from '#core/records';
import { addressOf } from '../../functions/provision/release/identity.ts';
import { pickVersion } from '../../functions/provision/release/release.ts';
import { APP, applicationSpec, catalogueOf, releaseOf } from './releases.ts';

describe('the version', () => {
  const catalogue = catalogueOf(...['1.9.0', 'v1.10.0', '2.0.0', '2.1.0-rc.1'].map((version) => ({ version })));

  it.each([
    ['^1', 'v1.10.0'],
    [undefined, '2.0.0'],
    [1, 'v1.10.0'],
    ['>=1.0, <1.10', '1.9.0'],
    ['^2.1.0-rc.0', '2.1.0-rc.1'],
  ])('for %j is %s', (version, picked) => {
    expect(pickVersion(catalogue, applicationSpec({ version }).version).version).toBe(picked);
  });
});

describe("a CD object's name", () => {
  const nameOf = (namespace, name, spec = {}) => addressOf({ ...APP, namespace, name }, applicationSpec(spec)).name;

  it('never changes, since that would abandon every installed release', () => {
    expect(nameOf('down-argocd', 'web')).toBe('cache-web-c7565d0244aac501');
  });

  it('ignores the order of labels and everything that can be edited', () => {
    const edited = { labels: { b: '2', a: '1' }, version: '^3', namespace: 'other', values: { a: 1 } };
    expect(nameOf('shop', 'web', edited)).toBe(nameOf('shop', 'web', { labels: { a: '1', b: '2' } }));
  });

  it('tells apart what would read alike when joined or cut', () => {
    const long = 'a'.repeat(200);
    const names = [
      nameOf('a-b', 'c'),
      nameOf('a', 'b-c'),
      nameOf('a', 'b.c'),
      nameOf('a', 'c', { nameOverride: 'cache-b' }),
      nameOf('a', 'c', { labels: { a: 'b,c=d' } }),
      nameOf('a', 'c', { labels: { a: 'b', c: 'd' } }),
      nameOf('a', `${long}1`),
      nameOf('a', `${long}2`),
    ];
    expect(new Set(names).size).toBe(names.length);
  });

  it('is always a DNS label that Helm takes for a release', () => {
    const name = fc.stringMatching(/^[a-z0-9]([a-z0-9.-]{0,80}[a-z0-9])?$/, { size: 'max' });
    fc.assert(
      fc.property(name, name, (record, nameOverride) => {
        expect(nameOf('shop', record, { nameOverride })).toMatch(/^[a-z0-9][a-z0-9-]{0,51}[a-z0-9]$/);
      }),
      { seed: 8, numRuns: 200 },
    );
  });
});

describe('customization', () => {
  it('takes the namespace from the record, else the version, else default', () => {
    const releases = [
      releaseOf({ namespace: 'a' }, { namespace: 'b' }),
      releaseOf({}, { namespace: 'b' }),
      releaseOf(),
    ];
    expect(releases.map(({ namespace }) => namespace)).toEqual(['a', 'b', 'default']);
  });

  it('lays the record over the catalogue, and each override that fits the version over both', () => {
    const layer = (name) => ({
      releaseName: name,
      parameters: [
        { name: 'same', value: name },
        { name, value: 1 },
      ],
      values: { map: { [name]: 1 }, list: [name] },
      namespaceMetadata: { labels: { same: name, [name]: 'x' } },
      ignoreDifferences: [{ kind: name, jsonPointers: '/a' }],
    });
    const overrides = [
      { version: '^1', ...layer('one') },
      { version: '^2', ...layer('two') },
    ];
    const release = releaseOf(
      { ...layer('base'), overrides },
      { releaseName: 'listed', parameters: layer('listed').parameters },
    );
    expect(release.parameters.map(({ name, value }) => `${name}=${value}`)).toEqual([
      'listed=1',
      'base=1',
      'same=one',
      'one=1',
    ]);
    expect(release.values).toEqual({ map: { base: 1, one: 1 }, list: ['one'] });
    expect(release.namespaceMetadata.labels).toEqual({ same: 'one', base: 'x', one: 'x' });
    expect(release.ignoreDifferences.map(({ kind }) => kind)).toEqual(['base', 'one']);
    expect([release.releaseName, release.createNamespace]).toEqual(['one', true]);
  });
});

describe('bad input', () => {
  it.each([
    [{ version: 'latest' }, 'spec.version: "latest" is no version constraint'],
    [{ patches: [] }, 'unknown field "patches"'],
    [{ driver: 'Flux', project: 'a' }, 'spec.project: applies only to the ArgoCD driver'],
    [{ destination: { server: 'https://cluster.example.com' } }, 'spec.destination: unknown field "server"'],
    [{ hooks: { postProvision: 'arn:aws:lambda:us-east-1:111122223333:function:a' } }, 'not an ARN'],
    [{ releaseName: 'Web' }, 'spec.releaseName: must be lower-case'],
    [{ interval: '0s' }, 'spec.interval: must be at least 1s'],
    [{ values: 'a: 1' }, 'spec.values'],
    [{ access: { keycloakProviderRef: { name: 'a' }, client: 'a', adminRole: 'x', userRole: 'x' } }, 'must differ'],
    [
      { access: { keycloakProviderRef: { name: 'a' }, client: 'a', adminRole: '..', userRole: 'x' } },
      'adminRole: cannot be',
    ],
    ...['a=1,b', 'a.', '.a', 'a..b', 'a[100]', 'a[0]b', 'a.'.repeat(30).concat('a')].map((name) => [
      { parameters: [{ name, value: 'x' }] },
      'spec.parameters[0].name: must be a path',
    ]),
  ])('in an application: %j', (spec, message) => {
    expect(() => applicationSpec(spec)).toThrow(message);
  });

  it.each([
    [[], 'at least one version'],
    [[{ version: '^1' }], 'must be an exact semantic version'],
    [[{}, { version: 'v1.2.0' }], 'lists 1.2.0 twice'],
    [[{ path: 'a', branch: 'main' }], 'set either chart, or path and branch'],
    [[{ chart: null, path: 'a' }], 'set either chart, or path and branch'],
    [[{ chart: null, path: '../a', branch: 'main' }], 'spec.versions[0].path'],
    [[{ repo: 'charts.example.com' }], 'spec.versions[0].repo: must be a URL'],
    [
      [{ repo: 'https://me:secret@charts.example.com' }],
      /^spec.versions\[0\].repo: holds a user or password; [\w ,]+$/,
    ],
  ])('in a catalogue: %j', (versions, message) => {
    expect(() => catalogueOf(...versions)).toThrow(message);
  });

  it('in a binding that names another namespace', () => {
    const spec = { applicationRef: { name: 'a', namespace: 'b' }, user: 'ann', role: 'owner' };
    expect(() => parseSpec({ ...APP, kind: 'AccessBinding' }, spec)).toThrow("the record's own namespace");
  });
});
