import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { normalizeFolder, placementTemplateProblem, placeObject } from '#core/paths';

const configMap = { group: '', version: 'v1', resource: 'configmaps', kind: 'ConfigMap', namespace: 'shop', name: 'a' };
const deployment = { ...configMap, group: 'apps', resource: 'deployments', kind: 'Deployment' };

function expectPortable(path: string) {
  for (const segment of path.split('/')) {
    expect(segment).toMatch(/^[\w%~-][\w%~.-]*$/);
    expect(segment).not.toMatch(/\.$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|^kustomization\.ya?ml$|^git~1/i);
    expect(segment.length).toBeLessThanOrEqual(110);
  }
}

describe('the default layout', () => {
  it('keeps ordinary names as they are', () => {
    expect(placeObject({ ...configMap, name: 'web.v2-a' })).toBe('shop/configmaps/web.v2-a.yaml');
    expect(placeObject({ ...deployment, namespace: '' })).toBe('_cluster/apps/deployments/a.yaml');
    expect(placeObject(configMap, {}, { encrypted: true })).toBe('shop/configmaps/a.sops.yaml');
  });

  it.each([
    ['x:y', 'x%3Ay'],
    ['X-y', '%58-y'],
    ['nul', '%6Eul'],
    ['aux.example', '%61ux.example'],
    ['.git', '%2Egit'],
    ['dot.', 'dot%2E'],
    ['kustomization', '%6Bustomization'],
    ['a.sops', 'a%2Esops'],
    ['é', '%C3%A9'],
  ])('writes %s as %s', (name, stem) => {
    expect(placeObject({ ...configMap, name })).toBe(`shop/configmaps/${stem}.yaml`);
  });

  it('keeps a directory from taking the name of a file, and a namespace from passing for the cluster', () => {
    expect(placeObject({ ...configMap, group: 'configmaps', resource: 'a.yaml' })).toBe(
      'shop/configmaps/a%2Eyaml/a.yaml',
    );
    expect(placeObject({ ...configMap, namespace: '_cluster' })).toBe('%5Fcluster/configmaps/a.yaml');
    expect(placeObject({ ...configMap, namespace: 'con' })).toBe('%63on/configmaps/a.yaml');
  });

  it('tells apart kinds of one name in two groups, and names of 253 characters by their last', () => {
    const service = { ...configMap, kind: 'Service', resource: 'services' };
    expect([placeObject(service), placeObject({ ...service, group: 'serving.knative.dev' })]).toEqual([
      'shop/services/a.yaml',
      'shop/serving.knative.dev/services/a.yaml',
    ]);
    const [one, two] = ['1', '2'].map((last) => placeObject({ ...configMap, name: last.padStart(253, 'x') }));
    expect(one).toMatch(/^shop\/configmaps\/x{83}~[\da-f]{16}\.yaml$/);
    expect(one).not.toBe(two);
  });

  it('gives all names portable paths that differ by more than case', () => {
    const parts = ['a', 'A', '.', ':', '-', '%3A', '~', ' ', 'nul', '.sops', 'kustomization', 'É', 'x'.repeat(120)];
    const name = fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 4 }).map((list) => list.join(''));
    const owners = new Map<string, string>();
    for (const [text, encrypted] of fc.sample(fc.tuple(name, fc.boolean()), { seed: 4, numRuns: 3000 })) {
      const path = placeObject({ ...configMap, name: text }, {}, { encrypted });
      expectPortable(path);
      expect(owners.get(path.toLowerCase()) ?? text).toBe(text);
      owners.set(path.toLowerCase(), text);
    }
  });
});

describe('placement templates', () => {
  it.each(['deployments', 'deployments.apps', 'apps/v1/deployments', 'apps/deployments', 'Deployment'])(
    'are found under the key %s',
    (key) => {
      const placement = { byType: { [key]: '{group}/{version}/{kind}-{name}.yml' }, default: '{namespace}.yaml' };
      expect(placeObject(deployment, placement)).toBe('apps/v1/Deployment-a.yml');
      expect(placeObject(configMap, placement)).toBe('shop.yaml');
    },
  );

  it('prefer the most specific key', () => {
    const byType = { configmaps: 'any.yaml', 'v1/configmaps': 'core.yaml' };
    expect(placeObject(configMap, { byType })).toBe('core.yaml');
    expect(placeObject({ ...configMap, group: 'example.com' }, { byType })).toBe('any.yaml');
  });

  it('never bundle encrypted documents', () => {
    expect(placeObject(configMap, { default: 'all.yaml' }, { encrypted: true })).toBe('shop/configmaps/a.sops.yaml');
    expect(placeObject(configMap, { default: './{name}.json' }, { encrypted: true })).toBe('a.sops.yaml');
  });

  it('stay inside the folder whatever the name is', () => {
    expectPortable(placeObject({ ...configMap, name: '..' }, { default: '{name}/{group}.{group}./{group}.yaml' }));
  });

  it.each([
    ['../{name}.yaml', '".."'],
    ['/{name}.yaml', 'slash'],
    ['.GIT/{name}.yaml', '.git'],
    ['{nmae}.yaml', 'unknown variable {nmae}'],
    ['{name.yaml', 'brace'],
    ['{name}', 'end it with'],
    ['a/.yaml', 'no file name'],
    ['a:b/{name}.yaml', 'Windows'],
    ['{namespace}/kustomization.yaml', 'kustomization'],
  ])('refuse %s', (template, cause) => {
    expect(placementTemplateProblem(template)).toContain(cause);
    expect(() => placeObject(configMap, { default: template })).toThrow(cause);
  });
});

describe('normalizeFolder', () => {
  it('drops stray slashes and dots', () => {
    expect(['.', '/', './a//b/', 'a/./.github'].map(normalizeFolder)).toEqual(['', '', 'a/b', 'a/.github']);
  });

  it.each(['a/../b', '.git', 'a/.Git. ', 'GIT~1/x', '.g\u200cit', 'a\\b', 'a\nb'])('refuses %j', (path) => {
    expect(() => normalizeFolder(path)).toThrow(expect.objectContaining({ reason: 'InvalidPath' }));
  });
});
