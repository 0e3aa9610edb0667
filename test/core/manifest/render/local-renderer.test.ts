import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { stringifyJson } from '#core/data';
import { localRenderer, RENDER_LIMITS, runKustomize } from '#core/manifest/render';
import { lacks } from '../../../support/programs.ts';
import { builtin, CONFIG_MAP, requestFor } from './requests.ts';

const build = (files, root?: string) => localRenderer().kustomize(requestFor(files, root));
const ONE_OBJECT = { 'app/kustomization.yaml': { resources: ['a.yaml'] }, 'app/a.yaml': CONFIG_MAP };

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), 'render-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

afterEach(() => vi.unstubAllEnvs());

it('says that kubectl is missing', async () => {
  vi.stubEnv('PATH', scratch());
  await expect(build(ONE_OBJECT)).rejects.toMatchObject({ reason: 'KubectlMissing' });
});

describe.skipIf(lacks('kubectl'))('a build', () => {
  it('gives the objects with their origin, reads files outside its directory, and leaves none behind', async () => {
    const temporary = scratch();
    vi.stubEnv('TMPDIR', temporary);
    const objects = await build({
      'base/kustomization.yaml': { resources: ['a.yaml'] },
      'base/a.yaml': CONFIG_MAP,
      'shared/patch.yaml': { ...CONFIG_MAP, data: { a: 'b' } },
      'app/kustomization.yaml': {
        resources: ['../base/'],
        transformers: [stringify(builtin('PatchTransformer', { path: '../shared/patch.yaml' }))],
        buildMetadata: ['originAnnotations'],
      },
    });
    const annotations = { 'config.kubernetes.io/origin': 'path: ../base/a.yaml\n' };
    expect(objects).toEqual([{ ...CONFIG_MAP, metadata: { name: 'settings', annotations }, data: { a: 'b' } }]);
    expect(readdirSync(temporary)).toEqual([]);
  });

  it('of the top folder may give nothing', async () => {
    expect(await build({ 'kustomization.yaml': { resources: [] } }, '')).toEqual([]);
  });

  it('keeps numbers exact and text as text', async () => {
    const texts = ['yes', 'n', '~', '', '010', '0x1f', '1e3', '1_0', '12:30', '2024-01-01', '.inf', '=', '<<', '---'];
    texts.push(' a\n\n', 'a\r\nb', '\ta', 'a: #b', 'é😀\u0001\ufeff', 'word  '.repeat(40), 'a\n---\nb\n');
    texts.push('a\u2028b', 'a\u2029', 'a\u2028 b\nc\n\u2029\nd\u2028');
    const spec = {
      texts,
      keys: Object.fromEntries(texts.slice(0, 12).map((text) => [text, 1])),
      numbers: [0, -1, 0.1, 1e-7, 9223372036854775807n, -9007199254740993n],
      others: [true, null, {}, []],
      deep: Array.from({ length: 150 }).reduce((inner) => ({ inner }), 1),
    };
    const object = { apiVersion: 'example.com/v1', kind: 'Thing', metadata: { name: 'a' }, spec };
    const json = stringifyJson(object).replace(
      /[\u2028\u2029\ufeff]/g,
      (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
    expect(await build({ ...ONE_OBJECT, 'app/a.yaml': json })).toEqual([object]);
  });

  describe('that fails', () => {
    const SECRET = 'hunter2';
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, stringData: { password: SECRET } };
    const text = stringify(secret);
    const generator = (fields) => ({ secretGenerator: [{ name: 'db', ...fields }] });
    const patch = (operations, target = { kind: 'Secret' }) => ({
      patches: [{ target, patch: JSON.stringify(operations) }],
    });
    const replacement = (target, options?) => ({
      replacements: [
        {
          source: { kind: 'Secret', fieldPath: 'stringData.password', options },
          targets: [{ select: { kind: 'Secret' }, fieldPaths: [target] }],
        },
      ],
    });

    it.each([
      ['broken YAML', {}, `${text}  a: b: c\n`, /a\.yaml.*line 7/],
      ['a value that reads as an alias', {}, text.replace(SECRET, `*${SECRET}`), /a\.yaml.*unknown anchor/],
      ['a value that reads as a map', {}, text.replace(SECRET, `{{${SECRET}}}`), /invalid map key/],
      ['a duplicate key', {}, `${text}  password: b\n`, /"password" already defined/],
      ['a bad separator', {}, `${text}--- ${SECRET}\n`, /a\.yaml.*document separator/],
      ['no name', {}, { ...secret, metadata: { annotations: { a: SECRET } } }, /a\.yaml.*missing metadata.name/],
      ['a literal with no key', generator({ literals: [`a=${SECRET}`, SECRET] }), CONFIG_MAP, /literal source/],
      [
        'an env file that is not text',
        generator({ envs: ['a.yaml'] }),
        Buffer.from(`a=${SECRET}\xff`, 'latin1'),
        /utf8/,
      ],
      [
        'nothing to merge',
        generator({ behavior: 'merge', literals: [`a=${SECRET}`] }),
        CONFIG_MAP,
        /Secret db does not/,
      ],
      ['a patch that is none', { patches: [{ patch: `a: ${SECRET}` }] }, secret, /unable to parse SM or JSON patch/],
      [
        'a JSON patch with no target',
        patch([{ op: 'add', path: '/a', value: SECRET }], null),
        secret,
        /specify a target/,
      ],
      ['a missing field', patch([{ op: 'replace', path: '/a/b', value: SECRET }]), secret, /missing path: \/a\/b/],
      [
        'a patch of another shape',
        { patches: [{ patch: stringify({ ...secret, stringData: [SECRET] }) }] },
        secret,
        /node kind/,
      ],
      ['a part of a value', replacement('metadata.name', { delimiter: '/', index: 3 }), secret, /out of bounds/],
      ['text in a number', replacement('count'), { ...secret, count: 1 }, /cannot decode !!str/],
    ])('over %s says so, and quotes no value', async (_what, fields, file, words) => {
      const resources = Buffer.isBuffer(file) ? [] : ['a.yaml'];
      const { reason, message } = await build({
        'app/kustomization.yaml': { components: ['../part'] },
        'part/kustomization.yaml': { kind: 'Component', resources, ...fields },
        'part/a.yaml': file,
      }).catch((error) => error);
      expect(reason).toBe('BuildFailed');
      expect(message).toMatch(words);
      expect(message).not.toMatch(/hunter|backflow-build/);
    });
  });

  describe('past a limit', () => {
    const within = (limits, files = ONE_OBJECT) => runKustomize(requestFor(files), { ...RENDER_LIMITS, ...limits });
    const failure = (words: RegExp) => ({ reason: 'BuildFailed', message: expect.stringMatching(words) });

    it.each([
      [{ files: 1 }, /more than 1 files/],
      [{ inputBytes: 10 }, /its files hold more than/],
      [{ outputBytes: 10 }, /it gives more than/],
    ])('of %o is refused', async (limits, words) => {
      await expect(within(limits)).rejects.toMatchObject(failure(words));
    });

    it('on time is ended', async () => {
      const directory = scratch();
      vi.stubEnv('PATH', directory);
      writeFileSync(join(directory, 'kubectl'), '#!/bin/sh\nexec /bin/sleep 600\n', { mode: 0o755 });
      await expect(within({ timeMs: 50 })).rejects.toMatchObject(failure(/takes more than/));
    });

    it.runIf(process.platform === 'linux')('on memory is ended', async () => {
      const levels = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`)}]`);
      const bomb = `${stringify(CONFIG_MAP)}l0: &l0 a\n${levels.join('\n')}\n`;
      const files = { ...ONE_OBJECT, 'app/a.yaml': bomb };
      await expect(within({ memoryBytes: 128 * 2 ** 20 }, files)).rejects.toMatchObject(failure(/128 MiB of memory/));
    });
  });
});
