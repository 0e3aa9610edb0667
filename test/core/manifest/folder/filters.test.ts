import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { deflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { digest } from '#core/data';
import { runGit } from '../../../../lib/local/git-server.ts';
import { configMap, open, reopen } from './objects.ts';

const CRYPT = '*.yaml filter=git-crypt diff=git-crypt\n';
const ENCRYPTED = '\0GITCRYPT\0\x07\x12 not text';
const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 120\n`;
const PLACED = 'live/shop/configmaps/db.yaml';
const db = configMap('db');

describe('a path with a filter', () => {
  it.each([
    ['git-crypt', ENCRYPTED],
    ['lfs', POINTER],
    ['added-later', db],
  ])('is not written or removed, and gets no file beside it, under %s', async (filter, content) => {
    const { write, remove, refuses, folder } = await open(
      { '.gitattributes': `# Keep out\n*.yaml filter=${filter}\n`, 'live/a.yaml': ENCRYPTED, [PLACED]: content },
      { mayRead: () => false },
    );
    const message = new RegExp(`^${PLACED}: .gitattributes:2 .*"${filter}".*; `);
    await refuses(() => write(configMap('db', { a: 'two' })), 'PathFiltered', message);
    await refuses(() => remove(db), 'PathFiltered', message);
    expect(folder.problems().map(({ path }) => path)).toEqual(['live/a.yaml', PLACED]);
    expect(await folder.documents()).toEqual([]);
  });

  it.each(['.gitattributes', 'live/.gitattributes', 'live/shop/configmaps/.gitattributes'])(
    'is not created under %s, though other paths are',
    async (attributes) => {
      const { write, refuses } = await open({ [attributes]: 'db.yaml filter=lfs\n' }, { mayRead: () => false });
      await refuses(() => write(db), 'PathFiltered', `^${PLACED}: ${attributes}:1 `);
      expect(await write(configMap('other'))).toMatchObject({ created: true });
    },
  );

  it('is not edited as a kustomization or made as a patch', async () => {
    const { write, refuses } = await open({
      '.gitattributes': 'live/kustomization.yaml filter=x\npatches/* filter=x\nlive/patches/* filter=y\n',
      'live/kustomization.yaml': { resources: ['../base'] },
      'base/kustomization.yaml': { resources: ['db.yaml'] },
      'base/db.yaml': db,
    });
    await refuses(() => write(configMap('new')), 'PathFiltered', /^live\/kustomization.yaml: /);
    await refuses(() => write(configMap('db', { a: 'two' })), 'PathFiltered', /^live\/patches\/.*"y"/);
  });
});

describe('a manifest that a filter hides', () => {
  const files = { 'live/private/.gitattributes': CRYPT, 'live/private/all.yaml': ENCRYPTED };

  it('holds back new objects, which it may have, but not those in other files', async () => {
    const { write, refuses } = await open({ ...files, 'live/web.yaml': configMap('web') });
    await refuses(() => write(db), 'PathFiltered', /^live\/private\/all.yaml: .*backflowignore.*ConfigMap shop\/db/);
    expect(await write(configMap('web', { a: 'two' }))).toMatchObject({ changed: true });
  });

  it.each(['kustomization.yaml', 'patch.yaml'])('is named with its filter when it is the %s', async (name) => {
    const { write, refuses, folder } = await open({
      '.gitattributes': `${name} filter=git-crypt\n`,
      'live/kustomization.yaml': { resources: [], patches: [{ path: 'patch.yaml' }] },
      [`live/${name}`]: ENCRYPTED,
    });
    await refuses(() => write(db), 'PathFiltered', `^live/${name}: `);
    expect(folder.problems()[0]).toEqual({ path: `live/${name}`, message: expect.stringMatching(/git-crypt/) });
  });

  it('holds back nothing once it is ignored', async () => {
    const { write, folder } = await open({ ...files, 'live/.backflowignore': 'private/\n' });
    expect([(await write(db)).path, folder.problems()]).toEqual([PLACED, []]);
  });

  it("does so in a base, and a summary notices the base's attributes", async () => {
    const { tree, folder } = await open({
      'live/kustomization.yaml': { resources: ['../base'] },
      'base/kustomization.yaml': { resources: ['all.yaml'] },
      'base/all.yaml': ENCRYPTED,
    });
    const summary = await folder.summary();
    tree.put('base/.gitattributes', 'all.yaml filter=git-crypt\n');
    const { write, refuses } = await reopen(tree, { summary });
    await refuses(() => write(db), 'PathFiltered', /^base\/all.yaml: base\/.gitattributes:1 /);
  });
});

describe('a summary', () => {
  it.each(['.gitattributes', 'teams/.gitattributes', 'teams/live/.gitattributes'])('follows %s', async (path) => {
    const options = { path: 'teams/live', mayRead: () => false };
    const { tree, folder } = await open({ 'teams/live/README': '' }, options);
    const before = await folder.summary();
    tree.put(path, CRYPT);
    const summary = await (await reopen(tree, { ...options, summary: before })).folder.summary();
    tree.resetCalls();
    const filtered = await reopen(tree, { ...options, summary });
    expect(tree.calls).toEqual({ lists: 0, reads: 0, blobs: [] });
    await filtered.refuses(() => filtered.write(db), 'PathFiltered', /git-crypt/);
    await tree.remove(path);
    expect(await (await reopen(tree, { ...options, summary })).write(db)).toMatchObject({ created: true });
  });

  it('from before filters were known keeps its namespaces, and hides no filter', async () => {
    const { tree } = await open({
      '.gitattributes': 'db.yaml filter=lfs\n',
      'live/web.yaml': configMap('web', {}, ''),
    });
    const lists = 'kustomizations ignoreFiles charts broken problems outside opaque templated generated renamed';
    const stored = {
      folder: 'live',
      state: digest([await tree.directoryId('live')]),
      claims: [['/ConfigMap/web', 'blog']],
      facts: Object.fromEntries(lists.split(' ').map((name) => [name, []])),
      locations: [],
      spellings: [],
    };
    const summary = `v1.${deflateRawSync(JSON.stringify(stored)).toString('base64')}`;
    const { write, refuses, folder } = await reopen(tree, { summary });
    await refuses(() => write(db), 'PathFiltered', /lfs/);
    expect(await folder.documents()).toMatchObject([{ name: 'web', namespace: 'blog' }]);
  });
});

describe('the filter of a path', () => {
  const names = ['a.yaml', 'B.yaml', 'a b.yaml', 'é.yaml', '#a.yaml', '!a.yaml', 'a.json', 'x.yaml/c.yml'];
  const paths = ['live', 'live/sub', 'live/sub/deep'].flatMap((folder) => names.map((name) => `${folder}/${name}`));

  async function fromGit(files: Record<string, string>) {
    const cwd = await mkdtemp(join(tmpdir(), 'backflow-attributes-'));
    try {
      await runGit(['init', '--quiet', '--template='], { cwd });
      for (const [path, text] of Object.entries(files)) {
        await mkdir(dirname(join(cwd, path)), { recursive: true });
        await writeFile(join(cwd, path), text);
      }
      const output = await runGit(['check-attr', '-z', 'filter', '--', ...paths], { cwd });
      const answers = [...output.toString().matchAll(/([^\0]*)\0filter\0([^\0]*)\0/g)];
      expect(answers).toHaveLength(paths.length);
      return Object.fromEntries(
        answers.filter(([, , value]) => !/^un(set|specified)$/.test(value)).map(([, path, value]) => [path, value]),
      );
    } finally {
      await rm(cwd, { recursive: true });
    }
  }

  async function expectAsGit(root: string, live = '', sub = '') {
    const files = { '.gitattributes': root, 'live/.gitattributes': live, 'live/sub/.gitattributes': sub };
    const { folder } = await open({ ...files, ...Object.fromEntries(paths.map((path) => [path, ENCRYPTED])) });
    const ours = folder.problems().map(({ path, message }) => [path, /filter "(.*?)"/.exec(message)?.[1] ?? 'set']);
    expect(Object.fromEntries(ours)).toEqual(await fromGit(files));
  }

  const patterns = [
    ...['*', '**', '*.yaml', '*.YAML', 'a.*', '?.yaml', '??.yaml', '[aB].yaml', '[!a].yaml', '[^a-z].yaml', 'é*'],
    ...['sub', 'sub/', 'sub/*', 'sub/**', '/sub/**/a.yaml', '**/deep/*', '/a.yaml', 'live/*.yaml', 'live/**', '*/'],
    ...['x.yaml', '!a.yaml', '\\!a.yaml', '#a.yaml', '\\#a.yaml', 'a[[:space:]]b.yaml', './a.yaml', '[a', 'a.yaml\\'],
    ...['"a b.yaml"', '"#a.yaml"', '"!a.yaml"', '"\\303\\251.yaml"', '"a.yaml', '"a.yaml "', '"\\q"', '""', '/'],
    ...['*.{yaml,json}', 's**/a.yaml', '**.json', 'sub//a.yaml', '*/*/*', '**/**/a.json', '/**', '/*', '**/', 'a\\.y*'],
  ];

  it.each(patterns)('is as Git has it for the pattern %s', (pattern) =>
    expectAsGit(`${pattern} filter=root\n`, '', `${pattern} filter=sub\n`).then(() =>
      expectAsGit('', `${pattern} filter=live\n`),
    ),
  );

  it.each([
    ['a BOM and CRLF', '\ufeff*.yaml filter=a\r\n\r\n \t*.json\tfilter=b \r\n'],
    ['macros in macros', '*.yaml outer\n[attr]outer inner\n[attr]inner filter=a outer\nB.* -outer\na.* inner=1'],
    ['a macro that is defined again', '[attr]m filter=a\n[attr]m text\n* m\n*.json filter=b binary'],
    ['a line with a bad name', '*.yaml filter=a b@d\n*.json filter=b # comment\n*.yml filter=c=d'],
    ['a line that is too long', `*.yaml filter=a ${'b'.repeat(2031)}\n*.json filter=a ${'b'.repeat(2032)}\n`],
  ])('is as Git has it for %s', (_what, text) => expectAsGit(text));

  it('is as Git has it for random files', async () => {
    const state = fc.constantFrom(
      ...'filter=a filter=b filter -filter !filter -filter=c m -m !m m=1 n text'.split(' '),
    );
    const start = fc.oneof(
      fc.constantFrom(...patterns),
      fc.constantFrom('*', '*.yaml', 'a.*', '[attr]m', '[attr]n', '"[attr]m"'),
    );
    const line = fc
      .tuple(start, fc.array(state, { minLength: 1, maxLength: 3 }))
      .map((parts) => parts.flat().join(' '));
    const file = fc.array(line, { maxLength: 8 }).map((lines) => lines.join('\n'));
    await fc.assert(fc.asyncProperty(file, file, file, expectAsGit), { seed: 1, numRuns: 100 });
  });

  it('is not guessed for a pattern that is too costly to match', async () => {
    await expect(open({ '.gitattributes': `\n${'**/a/'.repeat(4)}b filter=x\n` })).rejects.toMatchObject({
      reason: 'UnreadableFile',
      message: expect.stringMatching(/^.gitattributes:2: .*shorten it/),
    });
  });
});
