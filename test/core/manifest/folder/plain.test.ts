import { generateIdentity, identityToRecipient } from 'age-encryption';
import { describe, expect, it } from 'vitest';
import { emitYaml } from '#core/manifest/yaml';
import { configMap, idOf, open, reopen, secret } from './objects.ts';

const written = (name, value = 'one') =>
  `# about ${name}\nkind: ConfigMap\napiVersion: v1\nmetadata:\n    name: ${name}\n    namespace: shop\ndata:\n    a: '${value}' # why\n`;
const BROKEN = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: shop\ndata: {a: [}\n';

describe('a plain folder', () => {
  it('creates, reads, changes and removes an object', async () => {
    const { tree, folder, write, remove, read } = await open();
    const path = 'live/shop/configmaps/a.yaml';
    const created = await write(configMap('a'));
    expect(created).toMatchObject({ changed: true, created: true, path });
    expect(tree.snapshot()).toEqual({ [path]: emitYaml(configMap('a')) });
    expect((await folder.read(idOf(configMap('a')))).fingerprint).toBe(created.fingerprint);
    expect(await write(configMap('a'))).toMatchObject({ changed: false, fingerprint: created.fingerprint });
    const next = configMap('a', { a: 'two' });
    expect(await write(next)).toMatchObject({ changed: true, created: false, before: configMap('a'), after: next });
    expect(await remove(next)).toEqual({ changed: true, path });
    expect([await remove(next), await read(next), tree.snapshot()]).toEqual([{ changed: false }, undefined, {}]);
  });

  it.each([
    ['as it is', (text) => text],
    ['with CRLF and a BOM', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['with empty documents and a tab in a comment', (text) => `---\n#\tnote\n---\n${text}---\n`],
    ['without a final line end', (text) => text.trimEnd()],
  ])('changes one value in a bundle saved %s', async (_name, save) => {
    const bundle = (value) => save(`${written('a')}---\nsettings: true\n---\n${written('b', value)}`);
    const { tree, folder, write } = await open({ 'live/any/where.yml': bundle('one') });
    const untouched = await folder.read(idOf(configMap('a')));
    await write(configMap('b', { a: 'two' }));
    expect(tree.snapshot()).toEqual({ 'live/any/where.yml': bundle('two') });
    expect(await folder.read(idOf(configMap('a')))).toEqual(untouched);
  });

  it('edits JSON and the items of a List', async () => {
    const list = (...items) => `${JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, 4)}\n`;
    const { tree, write, remove } = await open({ 'live/all.json': list(configMap('a'), configMap('b')) });
    await write(configMap('b', { a: 'two' }));
    await remove(configMap('a'));
    expect(tree.snapshot()).toEqual({ 'live/all.json': list(configMap('b', { a: 'two' })) });
    await remove(configMap('b'));
    expect(tree.snapshot()).toEqual({});
  });

  it.each([
    ['neither kind nor apiVersion', ''],
    ['no kind', '  apiVersion: v1\n'],
  ])('edits the items of a ConfigMapList that have %s', async (_name, header) => {
    const item = (name, value) =>
      `- metadata: {name: ${name}, namespace: shop}\n${header}  data:\n    a: ${value} # ${name}\n`;
    const list = (...items) => `apiVersion: v1\nkind: ConfigMapList\nitems:\n${items.join('')}`;
    const { tree, write, remove } = await open({ 'live/all.yaml': list(item('a', 'one'), item('b', 'one')) });
    expect(await write(configMap('a'))).toMatchObject({ changed: false });
    await write(configMap('b', { a: 'two' }));
    expect(tree.snapshot()).toEqual({ 'live/all.yaml': list(item('a', 'one'), item('b', 'two')) });
    await remove(configMap('a'));
    expect(tree.snapshot()).toEqual({ 'live/all.yaml': list(item('b', 'two')) });
  });

  it('merges with what Git changed, and reports conflicts', async () => {
    const { write } = await open({ 'live/a.yaml': configMap('a', { a: 'git', b: 'git' }) });
    const base = configMap('a', { a: 'old', b: 'old' });
    const { after, conflicts } = await write(configMap('a', { a: 'live', b: 'old' }), { base });
    expect([after.data, conflicts]).toEqual([{ a: 'live', b: 'git' }, [['data', 'a']]]);
  });

  it('bundles new objects as the placement says', async () => {
    const { tree, write, remove } = await open({}, { placement: { default: '{namespace}.yaml' } });
    for (const name of ['a', 'b', 'c']) await write(configMap(name));
    await remove(configMap('b'));
    expect(tree.snapshot()).toEqual({
      'live/shop.yaml': `${emitYaml(configMap('a'))}---\n${emitYaml(configMap('c'))}`,
    });
  });

  it('lists manifests only, and none from charts, ignored files or other folders', async () => {
    const { folder, write, refuses } = await open({
      'live/a.yaml': configMap('a'),
      'live/README.md': written('readme'),
      'live/tsconfig.json': '{ // not JSON\n}',
      'live/chart/Chart.yaml': 'apiVersion: v2\nname: chart\n',
      'live/chart/templates/a.yaml': `{{- if .Values.on }}\n${written('a')}`,
      'live/.backflowignore': '\ufeffdrafts/\r\n/bank\r\n',
      'live/drafts/a.yaml': configMap('a'),
      'live-too/b.yaml': configMap('b'),
    });
    const { resource: _resource, ...identity } = idOf(configMap('a'));
    expect(await folder.documents()).toEqual([{ ...identity, path: 'live/a.yaml' }]);
    expect(folder.problems()).toEqual([]);
    await refuses(
      () => write(configMap('a', {}, 'bank')),
      'PathIgnored',
      /bank\/configmaps\/a.yaml: live\/.backflowignore/,
    );
  });
});

describe('what is in the way of a new object', () => {
  const path = 'live/shop/configmaps/a.yaml';

  it('is joined if it is another manifest', async () => {
    const { tree, write } = await open({ [path]: written('other') });
    await write(configMap('a'));
    expect(tree.text(path)).toMatch(/^# about other[\s\S]*\n---\n[\s\S]*name: a\n/);
  });

  it.each([
    ['something else', path],
    ['a name that differs only by case', 'live/shop/configmaps/A.yaml'],
  ])('is left alone if it is %s', async (_name, taken) => {
    const { tree, folder } = await open({ [taken]: 'replicas: 3\n' });
    const { write } = await reopen(tree, { summary: await folder.summary() });
    expect((await write(configMap('a'))).path).toMatch(/^live\/shop\/configmaps\/a~\w{8}\.yaml$/);
    expect(tree.text(taken)).toBe('replicas: 3\n');
  });

  it('lends its spelling if it is a directory in another case', async () => {
    const { write } = await open({ 'live/Shop/notes.txt': '' });
    expect((await write(configMap('a'))).path).toBe('live/Shop/configmaps/a.yaml');
    const typed = await open({ 'live/configmap/notes.txt': '' }, { placement: { default: '{kind}/{name}.yaml' } });
    expect((await typed.write(configMap('a'))).path).toBe('live/configmap/a.yaml');
  });

  it.each([
    [path, 'symlink'],
    ['live/shop', 'symlink'],
    ['live/shop', 'submodule'],
  ])('is never followed if %s is a %s', async (link, type) => {
    const { tree } = await open();
    tree.put(link, '../elsewhere', type);
    const { write, refuses } = await reopen(tree);
    await refuses(() => write(configMap('a')), 'PathBlocked', /live\/shop/);
  });
});

describe('a refusal', () => {
  it('names both places of a duplicate, and stops no other object', async () => {
    const files = { 'live/one.yaml': written('a'), 'live/two.yaml': `${written('b')}---\n${written('a')}` };
    const { write, remove, refuses } = await open(files);
    await refuses(() => write(configMap('a')), 'DuplicateIdentity', /live\/one.yaml:2 and live\/two.yaml:11/);
    await refuses(() => remove(configMap('a')), 'DuplicateIdentity', /keep only one/);
    expect((await write(configMap('b', { a: 'two' }))).changed).toBe(true);
  });

  it('stays short however many copies there are', async () => {
    const { write, refuses } = await open({ 'live/all.yaml': `${written('a')}---\n`.repeat(100) });
    await refuses(() => write(configMap('a')), 'DuplicateIdentity', /^(live\/all.yaml:\d+ and ){5}95 more each give/);
  });

  it('covers the objects that an unparsable file may hold, or is in the way of', async () => {
    const { folder, write, refuses } = await open({ 'live/x.yaml': BROKEN, 'live/shop/configmaps/c.yaml': '{ ]' });
    expect(folder.problems()).toEqual([{ path: 'live/x.yaml', line: 6, message: expect.any(String) }]);
    await refuses(() => write(configMap('a')), 'UnreadableFile', /^live\/x.yaml:6: .*ConfigMap shop\/a/);
    await refuses(() => write(configMap('c')), 'UnreadableFile', /^live\/shop\/configmaps\/c.yaml:1: /);
    for (const other of [configMap('b'), configMap('a', {}, 'bank')]) expect((await write(other)).created).toBe(true);
  });

  it('covers a tracked object that a document with a placeholder for a name may stand for', async () => {
    const { folder, write, refuses } = await open({ 'live/a.yaml': configMap(`app-\${env}`) });
    await refuses(() => write(configMap('app-prod'), { tracked: true }), 'AmbiguousIdentity', /^live\/a.yaml: /);
    await write(configMap('other'), { tracked: true });
    expect((await folder.documents()).map(({ name }) => name)).toEqual(['other']);
  });

  it('covers an edit that an anchor would carry elsewhere', async () => {
    const { write, refuses } = await open({ 'live/a.yaml': `${written('a').replace("'one'", '&x one')}    b: *x\n` });
    await refuses(() => write(configMap('a', { a: 'two', b: 'one' })), 'SharedAnchor', /^live\/a.yaml:8: /);
  });
});

describe('a document without a namespace', () => {
  const bare = configMap('a', { a: 'one' }, '');
  const other = configMap('b', {}, 'bank');

  it('is edited as it stands, and stays with that namespace when the folder changes', async () => {
    const { tree, folder, write } = await open({ 'live/a.yaml': bare });
    await write(configMap('a', { a: 'two' }));
    expect(tree.snapshot()).toEqual({ 'live/a.yaml': emitYaml(configMap('a', { a: 'two' }, '')) });
    const summary = await folder.summary();
    tree.put('live/b.yaml', emitYaml(other));
    const later = await reopen(tree, { summary });
    expect((await later.write(configMap('a', {}, 'bank'))).created).toBe(true);
    expect((await later.folder.documents())[0]).toMatchObject({ namespace: 'shop', path: 'live/a.yaml' });
  });

  it('is refused when it could be meant for several', async () => {
    const { write, refuses } = await open({ 'live/a.yaml': bare, 'live/b.yaml': other });
    await refuses(() => write(configMap('a')), 'AmbiguousNamespace', /^live\/a.yaml:1: .*shop or bank/);
  });

  it('is placed by its directory, or by the namespaces that the target mirrors', async () => {
    const filed = await open({ 'live/shop/a.yaml': bare, 'live/bank/a.yaml': bare, 'live/b.yaml': other });
    expect(await filed.write(configMap('a'))).toMatchObject({ changed: false, path: 'live/shop/a.yaml' });
    const told = await open({ 'live/a.yaml': bare, 'live/b.yaml': other }, { namespaces: ['shop'] });
    expect(await told.write(configMap('a'))).toMatchObject({ changed: false, path: 'live/a.yaml' });
  });

  it('has a counterpart in a cluster-scoped document that names one', async () => {
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'r' } };
    const { write } = await open({ 'live/r.yaml': { ...role, metadata: { name: 'r', namespace: 'shop' } } });
    expect(await write(role)).toMatchObject({ changed: false, path: 'live/r.yaml' });
  });
});

describe('a Secret', async () => {
  const recipients = [await identityToRecipient(await generateIdentity())];
  const path = 'live/shop/secrets/db.sops.yaml';

  it('leaves its plain bundle for an encrypted file, and is encrypted anew each time', async () => {
    const { tree, folder, write } = await open({
      'live/all.yaml': `${written('a')}---\n${emitYaml(secret('db', 'old-value'))}`,
    });
    const first = await write(secret('db', 'new-value'), { recipients });
    expect(first).toMatchObject({ changed: true, created: false, path });
    expect(tree.snapshot()).toEqual({
      'live/all.yaml': written('a'),
      [path]: expect.stringContaining('password: ENC['),
    });
    expect(JSON.stringify([first, tree.snapshot()])).not.toMatch(
      new RegExp(`${btoa('old-value')}|${btoa('new-value')}`),
    );
    const second = await write(secret('db', 'new-value'), { recipients });
    expect(second.fingerprint).not.toBe(first.fingerprint);
    expect(await folder.read(idOf(secret('db', '')))).toMatchObject({ path, fingerprint: second.fingerprint });
  });

  it('is never written plain', async () => {
    const { write, refuses } = await open();
    await refuses(() => write(secret('db', 'x')), 'PlainSecret', /encryption/);
    await write(secret('db', 'x'), { recipients });
    await refuses(() => write(secret('db', 'y')), 'EncryptedDocument', /db.sops.yaml:1: /);
  });

  it('is not written plain over a document that only has a key named sops', async () => {
    const { write, refuses } = await open({ 'live/db.yaml': { ...secret('db', 'x'), sops: { note: 'later' } } });
    await refuses(() => write(secret('db', 'y')), 'PlainSecret', /encryption/);
  });

  it('follows the cluster when it is a custom resource that is a SOPS document there too', async () => {
    const sealed = (mac) => ({
      ...configMap('db', { a: `ENC[${mac}]` }),
      apiVersion: 'example.com/v1',
      kind: 'SopsSecret',
      sops: { mac },
    });
    const { write, read, refuses } = await open();
    await write(sealed('one'));
    await write(sealed('two'));
    expect(await read(sealed(''))).toEqual(sealed('two'));
    const { sops: _, ...plain } = sealed('three');
    await refuses(() => write(plain), 'EncryptedDocument', /never replaced/);
  });

  it('stays where it was when its new file cannot be written', async () => {
    const { tree } = await open({ 'live/all.yaml': `${written('a')}---\n${emitYaml(secret('db', 'x'))}` });
    tree.put('live/shop', 'elsewhere', 'symlink');
    const { write, read, refuses } = await reopen(tree);
    await refuses(() => write(secret('db', 'y'), { recipients }), 'PathBlocked', /db.sops.yaml/);
    expect(await read(secret('db', ''))).toEqual(secret('db', 'x'));
  });
});
