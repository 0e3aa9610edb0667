import { describe, expect, it } from 'vitest';
import { readManifestFile } from '#core/manifest/yaml';
import { updateFolder } from '../../../functions/commit/images/update-folder.ts';
import { MemoryTree } from '../../support/memory-tree.ts';
import { DIGEST, mark, policies } from './policies.ts';

/** In a text, `«old→new»` is a value before and after. */
const side = (text: string, which: 1 | 2) => text.replace(/«(.*?)→(.*?)»/gs, `$${which}`);

async function update(files: Record<string, string>, root = '', given = policies) {
  const at = (which: 1 | 2) =>
    Object.fromEntries(Object.entries(files).map(([path, text]) => [path, side(text, which)]));
  const tree = new MemoryTree(at(1));
  const result = await updateFolder(tree, root, given);
  expect(tree.snapshot()).toEqual(at(2));
  expect((await updateFolder(tree, root, given)).files).toEqual([]);
  return result;
}

const WEB = `image: «web:1→example.com/web:2.0.1» ${mark('web')}\n`;
const LEFT = `image: web:1 ${mark('web')}\n`;

describe('a marked value', () => {
  it.each([
    ['the whole image', WEB],
    ['an image with a digest', `image: «a→example.com:5000/team/api:v3@${DIGEST}» ${mark('pinned')}\n`],
    [
      'each part',
      `name: «a→example.com:5000/team/api» ${mark('pinned:name')}\ntag: «a→v3» ${mark('pinned:tag')}\n` +
        `digest: «a→${DIGEST}» ${mark('pinned:digest')}\n`,
    ],
    ['the digest of a policy that has none', `digest: «sha256:00→""» ${mark('web:digest')}\n`],
    [
      'a tag that would read as a number',
      `a: «v1→"2.30"» ${mark('decimal:tag')}\nb: «7→"0098765"» ${mark('octal:tag')}\n`,
    ],
    ['quoted values', `a: '«1→2.0.1»'  ${mark('web:tag')}\nb: "«1→2.0.1»"\t${mark('web:tag')}\n`],
    ['a marker without spaces', 'tag: «a→2.0.1» #{"$imagepolicy":"shop:web:tag"}  \n'],
    ['a marker behind two hashes', `tag: «a→2.0.1» #${mark('web:tag')}\n`],
    ['list items that trade values', `tags:\n- «v3→2.0.1» ${mark('web:tag')}\n- «2.0.1→v3» ${mark('pinned:tag')}\n`],
    ['a flow list', `tags: [\n  «a→v3», ${mark('pinned:tag')}\n  b ]\n`],
    ['a value on the line below its key', `tag:\n  «a→v3» ${mark('pinned:tag')}\n`],
    ['an empty value', `tag: «""→"v3"» ${mark('pinned:tag')}\n`],
    ['no value', `tag:«→ v3» ${mark('pinned:tag')}\nnext: 1\n`],
    ['an anchor with aliases', `a: &tag «a→v3» ${mark('pinned:tag')}\nb: *tag\n`],
    [
      'a map that is merged elsewhere',
      `a: &base\n  tag: «a→v3» ${mark('pinned:tag')}\nb:\n  <<: *base\n  c: 1\nd: *base\n`,
    ],
    ['documents parted in every way', `%YAML 1.1\n---\n${WEB}...\n${WEB}--- # c\n${WEB}...\n---\n\n${WEB}---`],
    ['an anchor in a later document', `a: 1\n---\nb: &x «a→v3» ${mark('pinned:tag')}\nc: *x\n`],
    ['a patch that is a list', `- op: replace\n  path: /spec/image\n  value: «a→v3» ${mark('pinned:tag')}\n`],
    ['a file with a byte order mark and no last line end', `\ufefftag: «a→v3» ${mark('pinned:tag')}`],
  ])('changes alone, in %s', async (_name, text) => {
    const { files, findings } = await update({ 'a.yaml': text });
    expect(files).toHaveLength(1);
    expect(findings).toEqual({ unresolvedMarkers: [], skippedFiles: [] });
  });

  it('changes alone among CRLF, separators, unindented lists and block scalars, where a marker is text and is listed', async () => {
    const lines = [
      '--- # first',
      'kind:    ConfigMap',
      'data:',
      '  script: |',
      `    image: web:1 ${mark('web')}`,
      '',
      '  folded: >-',
      `    tag: 1   ${mark('web:tag')}`,
      '    more',
      `  quoted: 'a ${mark('web')}'`,
      '---',
      '---',
      'containers:',
      '- name: web',
      `  # image: old ${mark('web')}`,
      `  image:   «web:1→example.com/web:2.0.1»   ${mark('web')}`,
      '  args: [ a,b ]',
      '...',
      '',
    ];
    const { findings } = await update({ 'a.yaml': lines.join('\r\n') });
    expect(findings.unresolvedMarkers.map((finding) => finding.split(',')[0])).toEqual(
      [5, 8, 10].map((line) => `a.yaml:${line}: the marker is inside a block scalar or other text`),
    );
  });

  it('is left alone when its text is already the tag, as Flux leaves it', async () => {
    expect((await update({ 'a.yaml': `tag: 2.30 ${mark('decimal:tag')}\n` })).files).toEqual([]);
  });

  it.each(['no', 'true', 'null', '1e3', '0x1F', '1_000', '2024-01-02', '1.0', '0o7', '123456789012345678901'])(
    'reads back as the text %s',
    async (tag) => {
      const tree = new MemoryTree({ 'a.yaml': `tag: old ${mark('web:tag')}\n` });
      await updateFolder(tree, '', { ...policies, images: { web: { name: 'web', tag } } });
      expect(tree.text('a.yaml')).toBe(`tag: "${tag}" ${mark('web:tag')}\n`);
      expect(readManifestFile(tree.text('a.yaml') ?? '', 'yaml').documents[0].value).toEqual({ tag });
    },
  );
});

describe('a folder', () => {
  it('has its YAML files and Kustomization files updated, and nothing else', async () => {
    const { files } = await update(
      {
        'apps/Kustomization': WEB,
        'apps/a.yaml': WEB,
        'apps/deep/b.yml': WEB,
        'apps/notes.txt': LEFT,
        'apps/chart/templates/c.yaml': '{{ if .Values.x }}: [\n',
        'apps-other/a.yaml': LEFT,
      },
      'apps',
    );
    expect(files.map(({ name }) => name)).toEqual(['Kustomization', 'a.yaml', 'deep/b.yml']);
  });

  it('may be one file', async () => {
    const { files } = await update({ 'apps/a.yaml': WEB, 'apps/b.yaml': LEFT }, 'apps/a.yaml');
    expect(files).toMatchObject([{ path: 'apps/a.yaml', name: 'a.yaml' }]);
  });

  it('must exist, and is not reached through a symlink', async () => {
    const tree = new MemoryTree();
    tree.put('apps/link.yaml', LEFT, 'symlink');
    expect((await updateFolder(tree, 'apps', policies)).files).toEqual([]);
    await expect(updateFolder(tree, 'app', policies)).rejects.toThrow(
      '"app" is not in the branch; correct spec.update.path',
    );
    await expect(updateFolder(tree, 'apps/link.yaml', policies)).rejects.toThrow('is a symlink');
  });

  it('has each marker that sets nothing listed with its line', async () => {
    const lines = [
      `a: 1 ${mark('missing')}`,
      `b: 1 ${mark('new:tag')}`,
      'c: 1 # {"$imagepolicy": "other:web"}',
      `d: 1 ${mark('web:version')}`,
      "e: 1 # {'$imagepolicy': 'shop:web'}",
      'f: 1 # {"$imagepolicy": "web"}',
      mark('web'),
      `g: ${mark('web')}`,
      '  h: 1',
      `i: 1 ${mark('constructor')}`,
      WEB,
    ];
    const { findings } = await update({ 'a.yaml': lines.join('\n') });
    expect(findings.unresolvedMarkers.map((finding) => finding.split(';')[0])).toEqual([
      'a.yaml:1: shop:missing names no policy',
      'a.yaml:2: shop:new:tag names a policy that has no image yet',
      'a.yaml:3: other:web names no policy: they are read from shop',
      'a.yaml:4: the marker is malformed',
      'a.yaml:5: the marker is malformed',
      'a.yaml:6: the marker is malformed',
      'a.yaml:7: the marker follows no value',
      'a.yaml:8: the marker follows no value',
      'a.yaml:10: shop:constructor names no policy',
    ]);
  });

  it('lists at most 50 of them', async () => {
    const { findings } = await update({ 'a.yaml': `- a ${mark('missing')}\n`.repeat(80) });
    expect(findings.unresolvedMarkers).toHaveLength(51);
    expect(findings.unresolvedMarkers.at(-1)).toBe('and 30 more');
  });

  it('has a file that cannot be read named and skipped, and the others updated', async () => {
    const tree = new MemoryTree({
      'a.yaml': `${LEFT}x: [\n`,
      'b.yaml': Buffer.from(`\ufeff${LEFT}`, 'utf16le'),
      'c.yaml': LEFT,
    });
    const { files, findings } = await updateFolder(tree, '', policies);
    expect(files.map(({ path }) => path)).toEqual(['c.yaml']);
    expect(findings.skippedFiles).toEqual([
      expect.stringMatching(/^a\.yaml:\d: /),
      expect.stringMatching(/^b\.yaml:1: .*UTF-16/),
    ]);
  });

  it('keeps a SOPS document whose MAC covers the value', async () => {
    const { findings } = await update({
      'a.yaml': `${LEFT}sops:\n  mac: ENC[x]\n`,
      'b.yaml': `${WEB}sops:\n  mac: ENC[x]\n  mac_only_encrypted: true\n`,
    });
    expect(findings.unresolvedMarkers).toEqual([expect.stringMatching(/^a\.yaml:1: .*SOPS/)]);
  });
});

it('leaves a file that has a Git filter alone, and names it', async () => {
  const { findings } = await update({
    '.gitattributes': 'a/*.yaml filter=git-crypt\n',
    'a/web.yaml': LEFT,
    'b/web.yaml': WEB,
  });
  expect(findings.skippedFiles).toEqual([expect.stringMatching(/^a\/web.yaml: .gitattributes:1 .*git-crypt/)]);
});
