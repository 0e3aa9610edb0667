import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { isBuiltinPlugin, isRemote, referencesOf } from '#core/manifest/render';
import { checkReferences } from '../../../../layers/core/manifest/render/check-references.ts';
import { builtin, CONFIG_MAP, requestFor } from './requests.ts';

const listed = (document) => referencesOf(document).map(({ at, entry, role }) => `${at.join('.')} ${entry} ${role}`);

describe('the references of a document', () => {
  it('are all the paths of a kustomization, in any case, and none of its inline text', () => {
    const kustomization = {
      Resources: ['a'],
      baſes: ['b'],
      components: ['c'],
      generators: ['d', stringify(builtin('SecretGenerator'))],
      transformers: ['e'],
      validators: ['f'],
      patches: [{ patch: 'a: b' }, { PATH: 'g' }],
      patchesJson6902: [{ path: 'h' }],
      patchesStrategicMerge: ['{"kind":"Pod"}', 'i'],
      replacements: [{ path: 'j' }],
      configMapGenerator: [{ files: ['key=k', 'l'], literals: ['a=b'] }],
      secretGenerator: [{ envs: ['m'], env: 'n' }],
      crds: ['o'],
      configurations: ['p'],
      openapi: { path: 'q' },
    };
    expect(listed(kustomization)).toEqual([
      'Resources.0 a resource',
      'baſes.0 b resource',
      'components.0 c component',
      'generators.0 d plugin',
      'transformers.0 e plugin',
      'validators.0 f plugin',
      'patches.1.PATH g file',
      'patchesJson6902.0.path h file',
      'patchesStrategicMerge.1 i file',
      'replacements.0.path j file',
      'configMapGenerator.0.files.0 k file',
      'configMapGenerator.0.files.1 l file',
      'secretGenerator.0.envs.0 m file',
      'secretGenerator.0.env n file',
      'crds.0 o file',
      'configurations.0 p file',
      'openapi.path q file',
    ]);
  });

  it.each([
    ['PatchTransformer', { path: 'a' }, ['path a file']],
    ['PatchJson6902Transformer', { path: 'a' }, ['path a file']],
    ['PatchStrategicMergeTransformer', { paths: ['a', 'kind: Pod'] }, ['paths.0 a file']],
    ['ReplacementTransformer', { replacements: [{ path: 'a' }] }, ['replacements.0.path a file']],
    ['ValueAddTransformer', { targetFilePath: 'a' }, ['targetFilePath a file']],
    ['SecretGenerator', { files: ['k=a'], envs: ['b'] }, ['files.0 a file', 'envs.0 b file']],
    ['LabelTransformer', { fieldSpecs: [{ path: 'metadata/labels' }] }, []],
  ])('are the files of a %s', (kind, fields, expected) => {
    expect(listed(builtin(kind, fields))).toEqual(expected);
  });
});

it('tells what kustomize would fetch from a path', () => {
  const remote = [
    'https://example.com/a.yaml',
    'HTTP:a',
    'ssh://example.com/a/b',
    'file:///a',
    'GitHub.com/a/b?ref=v1',
  ];
  remote.push('git@example.com:a/b', 'deploy@example.com/a.git', 'git::example.com/a/b');
  expect(remote.filter((entry) => !isRemote(entry))).toEqual([]);
  expect(['../base', 'getty@.service', 'app@1.0/a.yaml', 'example.com/a/b', 'https'].filter(isRemote)).toEqual([]);
});

it('takes only a plugin that runs nothing for a builtin one', () => {
  const annotations = { 'config.kubernetes.io/function': 'exec: {path: ./run}' };
  const others = [
    builtin('HelmChartInflationGenerator'),
    builtin('PatchTransformer', { apiVersion: 'example.com/v1' }),
    builtin('PatchTransformer', { metadata: { annotations } }),
    'text',
  ];
  expect(isBuiltinPlugin(builtin('PatchTransformer'))).toBe(true);
  expect(others.filter(isBuiltinPlugin)).toEqual([]);
});

describe('the check before a build', () => {
  const REMOTE = 'https://user:token@example.com/a.yaml';
  const patch = (path: string) => builtin('PatchTransformer', { path });

  it.each([
    ['a remote base', { resources: [REMOTE] }, {}, 'app/kustomization.yaml, resources.0: it is remote'],
    ['one in a base', { resources: ['../b'] }, { 'b/Kustomization': { Bases: [REMOTE] } }, 'b/Kustomization, Bases.0'],
    ['one in a component', { components: ['c'] }, { 'app/c/kustomization.yml': { crds: [REMOTE] } }, 'is remote'],
    ['an absolute path', { secretGenerator: [{ files: ['k=/a'] }] }, {}, 'outside the repository'],
    ['a path above the top', { patches: [{ path: '../../../a' }] }, {}, 'outside the repository'],
    ['inline text that is such a path', { patchesStrategicMerge: ['a: /../../../a'] }, {}, 'outside the repository'],
    ['a file that was not given', { patches: [{ path: 'a' }] }, {}, 'app/a is missing'],
    ['a directory that was not given', { resources: ['a'] }, {}, 'app/a is missing'],
    ['a chart', { helmCharts: [{ name: 'a' }] }, {}, 'helmCharts needs Helm'],
    ['a plugin', { generators: ['p'] }, { 'app/p': CONFIG_MAP }, 'app/p: it is not a builtin plugin'],
    ['an inline plugin', { validators: [stringify(CONFIG_MAP)] }, {}, 'validators.0: it is not a builtin plugin'],
    ['the path of an inline plugin', { transformers: [stringify(patch('/a'))] }, {}, 'outside the repository'],
    ['a plugin in a list', { transformers: ['p'] }, { 'app/p': { kind: 'List', items: [patch(REMOTE)] } }, 'is remote'],
    [
      'a path in a directory of plugins, which counts from the kustomization that runs them',
      { transformers: ['d/e'] },
      { 'app/d/e/kustomization.yaml': { resources: ['p'] }, 'app/d/e/p': patch('../../../a'), 'app/a': '' },
      'app/d/e/p, path: the path is outside',
    ],
    [
      'a patch of a plugin',
      { transformers: ['d'] },
      { 'app/d/kustomization.yaml': { patches: [{ patch: '[]' }] } },
      "patches would change a plugin's configuration",
    ],
    ['a kustomization that it cannot read', 'resources: []\nresources: [/a]', {}, 'line 2: duplicate key'],
    ['a file outside the repository', { resources: [] }, { '../a': '' }, '"../a" has a ".." segment'],
  ])('refuses %s', (_what, kustomization, files, words) => {
    const check = () => checkReferences(requestFor({ 'app/kustomization.yaml': kustomization, ...files }));
    expect(check).toThrow(expect.objectContaining({ reason: 'BuildFailed', message: expect.stringContaining(words) }));
    expect(check).not.toThrow('token');
  });
});
