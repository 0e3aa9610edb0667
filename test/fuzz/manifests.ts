import { Problem } from '#core/data';
import { openFolder } from '#core/manifest/folder';
import { readManifestFile } from '#core/manifest/yaml';
import { MemoryTree } from '../support/memory-tree.ts';
import type { Subject } from './subject.ts';

const metadata = { name: 'a', namespace: 'shop' };
const id = { group: '', version: 'v1', resource: 'configmaps', kind: 'ConfigMap', ...metadata };
const document = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { plain: 'new', text: 'one\n2\n', z: 'z' } };
const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: shop\n';
const BLOCK = `# note\n${HEAD}data:\n  plain: some words # note\n  text: |\n    one\n    two\n  gone: "x"\n`;
const FLOW = `---\n${HEAD}data: {z: 'z', plain: x,\n  gone: y}\n---\na: &l {b: [1, 2]}\nc: {<<: *l}\n...\n`;

/** What is fuzzed is the reading of a kustomization, not kustomize. */
const renderer = { kustomize: async () => [] };

const open = (files: Record<string, string>) =>
  openFolder(new MemoryTree(files), { path: '', mayRead: () => true, renderer });

/** Finds the object among these files, splices a change into it, and takes it out. */
async function edit(files: Record<string, string>) {
  const folder = await open(files);
  await folder.documents();
  await folder.write(id, { document, keep: [], tracked: false });
  await folder.remove(id);
}
const editYaml = (text: string) => edit({ 'a.yaml': text });
const lines = (count: number, line: (at: number) => string) =>
  Array.from({ length: count }, (_, at) => line(at)).join('\n');
const laughs = (link: (below: string) => string) =>
  `${HEAD}l0: &l0 {a: b}\n${lines(40, (at) => `l${at + 1}: &l${at + 1} ${link(`*l${at}`)}`)}\n`;

export const manifests: Subject = {
  refusal: Problem,
  samples: [
    [BLOCK, editYaml],
    [FLOW, editYaml],
    [JSON.stringify({ ...document, data: { plain: 'old', gone: 'x' } }, null, 2), (text) => edit({ 'a.json': text })],
    [
      'namespace: shop\nresources: [a.yaml]\npatches: [{patch: "[]", target: {name: a}}]\ntransformers: [a.yaml]\n',
      async (text) => (await open({ 'kustomization.yaml': text, 'a.yaml': BLOCK })).documents(),
    ],
    ['resources:\n- a.yaml\n', (text) => edit({ 'kustomization.yaml': text, 'a.yaml': BLOCK })],
    ['drafts/\n*.tmp\n!keep/**/*.yaml\n', (text) => edit({ '.backflowignore': text, 'a.yaml': BLOCK })],
  ],
  pieces: [...'[]{},:-?#&*!|>\'"%\\/\t\n 9a.é', '  ', '\r\n', '&a ', '*l ', '- ', ': ', '---\n', '${'],
  bombs: {
    'an alias bomb': [() => editYaml(laughs((below) => `[${below}, ${below}]`)), /aliases expand/],
    'a merge bomb': [() => editYaml(laughs((below) => `{a: {<<: ${below}}, b: {<<: ${below}}}`)), /aliases expand/],
    'nested brackets': [() => editYaml(`${HEAD}data: ${'['.repeat(4e6)}`), /nested/],
    'nested JSON': [() => readManifestFile('{"a":'.repeat(1e6), 'json'), /nested/],
    'nested dashes': [() => editYaml(`${HEAD}data:\n${'- '.repeat(2e6)}`), /nested/],
    'a million documents': [() => editYaml(`${HEAD}${'---\n'.repeat(1e6)}`), /documents/],
    'a long run of spaces in a value': [() => editYaml(`${HEAD}data:\n  plain: a${' '.repeat(1e6)}b#\n`)],
    'twenty thousand keys that all change': [
      () => {
        const wanted = Object.fromEntries(Array.from({ length: 20_000 }, (_, at) => [`b${at}`, 'x']));
        readManifestFile(
          lines(20_000, (at) => `a${at}: x`),
          'yaml',
        ).splice(0, wanted);
      },
    ],
    'one value of 12 MB': [() => editYaml(`${HEAD}data:\n  plain: ${'x'.repeat(12e6)}\n`)],
    'an ignore pattern that backtracks': [
      () => edit({ '.backflowignore': `${'*a'.repeat(30)}b`, [`${'a'.repeat(90)}.yaml`]: BLOCK }),
    ],
    'an ignore pattern that backtracks over directories': [
      () => edit({ '.backflowignore': `${'**/a/'.repeat(20)}b`, [`${'a/'.repeat(60)}a.yaml`]: BLOCK }),
      /^\.backflowignore:1: .* shorten it/,
    ],
    'a long ignore pattern': [
      () => edit({ '.backflowignore': `# note\n${'a'.repeat(1e5)}`, 'a.yaml': BLOCK }),
      /^\.backflowignore:2: /,
    ],
  },
};
