import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { YAML_LIMITS } from '#core/manifest/yaml';
import { parseSpec } from '#core/records';
import { readRecordFile } from '../../lib/cli/record-file.ts';
import { run } from './run.ts';

const clean = readFileSync(new URL('fixtures/records.yaml', import.meta.url), 'utf8');
const dir = mkdtempSync(join(tmpdir(), 'backflow-cli-'));
afterAll(() => rmSync(dir, { recursive: true }));

const branch = (name: string) =>
  `{apiVersion: backflow/v1, kind: GitBranch, metadata: {name: ${name}}, spec: {gitProviderRef: {name: repo}, branch: main}}`;

function meaning(content: string | Buffer) {
  const { records, secrets } = readRecordFile('file', content);
  return { secrets, records: records.map(({ ref, spec }) => ({ ref, spec: parseSpec(ref, spec) })) };
}

describe('a record file as people type it', () => {
  it.each<[string, string | Buffer]>([
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['a byte order mark', `\uFEFF${clean}`],
    ['UTF-16, as PowerShell redirects', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    [
      'choices in another case',
      clean.replace('Always', 'always').replace('CREATE', 'create').replace('GitTarget', 'gittarget'),
    ],
    [
      'a number and a boolean as text',
      clean.replace('qps: 20', 'qps: "20"').replace('suspend: false', 'suspend: "False"'),
    ],
    ['a path with stray slashes', clean.replace('clusters/prod', '/clusters//prod/')],
    ['one value for a list', clean.replace('\n    - main', ' main')],
    ['a spec pasted as text', clean.replace('spec:\n  url', 'spec: |\n  url')],
    [
      'an empty value for what is optional',
      clean.replace('spec:\n  url', 'spec:\n  commit: {committer: {name, email}}\n  url'),
    ],
    ['empty documents', `---\n${clean}---\n# the end\n`],
  ])('means the same with %s', (_name, variant) => {
    expect(variant).not.toEqual(clean);
    expect(meaning(variant)).toEqual(meaning(clean));
  });

  it.each([
    [
      'a misspelt field',
      clean.replace('allowedBranches', 'allowedBranchs'),
      'stdin:26: GitProvider repo: spec: unknown field "allowedBranchs"; did you mean "allowedBranches"?',
    ],
    [
      'a bad prune mode',
      clean.replace('Always', 'Allways'),
      'spec.prune.mode: "Allways" is not valid; did you mean "Always"?',
    ],
    ['a duration without a unit', clean.replace('2m', '120'), 'spec.audit.grace: "120" is not a duration'],
    [
      'a misspelt kind',
      clean.replace('kind: Secret', 'kind: Secrets'),
      'kind: "Secrets" is not valid; did you mean "Secret"?',
    ],
    [
      'a bare name for a reference',
      clean.replace(/gitBranchRef:\s+name:/, 'gitBranchRef:'),
      'spec.gitBranchRef: must be a map, such as {name: "main"}',
    ],
    ['a Markdown fence', `\`\`\`yaml\n${clean}\`\`\`\n`, 'it is in a Markdown fence'],
    ['nothing', '# nothing\n', 'stdin holds no records'],
  ])('is refused for %s', async (_name, stdin, message) => {
    expect(await run('validate -f -', { stdin })).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});

describe('words that YAML takes for something else', () => {
  const read = (text: string) => readRecordFile('file', text).records.map(({ ref, spec }) => ({ ...ref, ...spec }));

  it.each(['no', 'On', '010', '1.0', '1_000', '0x1F'])('keep the spelling %s in a field of text', (word) => {
    expect(read(`${clean}---\n${branch('a').replace('main', word)}`).at(-1)).toMatchObject({ branch: word });
  });

  it('keep it in a name, and are still read as flags and numbers where those belong', () => {
    const text = clean
      .replaceAll('shop', 'no')
      .replace('suspend: false', 'suspend: yes')
      .replace('qps: 20', 'qps: 2e1');
    expect(read(text)).toMatchObject([{ namespace: 'no', client: { qps: 20 } }, {}, { suspend: true }, {}]);
  });
});

describe('validate', () => {
  it('names each document, and never prints a secret', async () => {
    expect((await run('validate -f -', { stdin: clean })).stdout).toMatch(
      /^secret\/audit valid\nkubeprovider\/prod valid\n/,
    );
    const { stdout } = await run('validate -f - -o json', { stdin: clean });
    expect(JSON.parse(stdout).items).toHaveLength(4);
    expect(stdout).not.toContain('not-a-real-token');
  });

  it('takes a signing block that names no key', async () => {
    const stdin = clean.replace('spec:\n  url', 'spec:\n  commit: {signing: {secretRef}}\n  url');
    expect(stdin).not.toBe(clean);
    expect(await run('validate -f -', { stdin })).toMatchObject({ code: 0, stderr: '' });
  });

  it('warns of a value that falls back, and of a record given twice', async () => {
    const stdin = `${clean.replace('5m', 'often')}---\n${branch('a')}\n---\n${branch('a')}`;
    const { code, stderr } = await run('validate -f -', { stdin });
    expect(code).toBe(0);
    expect(stderr).toContain(
      'warning: KubeProvider shop/prod: spec.inventory.interval: "often" is not a positive duration',
    );
    expect(stderr).toContain('warning: GitBranch default/a is given more than once');
  });

  it('reads several files and folders, and subfolders only with -R', async () => {
    mkdirSync(join(dir, 'all/below'), { recursive: true });
    const files = { 'one.yaml': 'one', 'all/a.yml': 'a', 'all/notes.txt': 'ignored', 'all/below/b.yaml': 'b' };
    for (const [path, name] of Object.entries(files)) writeFileSync(join(dir, path), branch(name));
    const args = ['validate', '-f', join(dir, 'one.yaml'), '-f', join(dir, 'all')];
    expect((await run(args)).stdout).toBe('gitbranch/one valid\ngitbranch/a valid\n');
    expect((await run([...args, '-R'])).stdout).toBe('gitbranch/one valid\ngitbranch/a valid\ngitbranch/b valid\n');
  });

  it('reports the faults of every file at once', async () => {
    for (const name of ['X', 'Y']) writeFileSync(join(dir, `${name}.json`), branch(name));
    const { stderr } = await run(['validate', '-f', join(dir, 'X.json'), '-f', join(dir, 'Y.json')]);
    expect(stderr).toMatch(/^error: .*X.json:1: GitBranch X: metadata.name.*\nerror: .*Y.json:1: /);
  });

  it('names a missing file, and input over the limit', async () => {
    expect((await run('validate -f absent.yaml')).stderr).toBe('error: Cannot read absent.yaml: it does not exist\n');
    expect((await run('validate -f -', { stdin: Buffer.alloc(YAML_LIMITS.bytes + 1) })).stderr).toContain(
      'over the limit',
    );
  });
});

it('refuses text that is not UTF-8 with its line, rather than storing a damaged value', async () => {
  const text = 'apiVersion: v1\nkind: Secret\nmetadata: {name: git}\nstringData: {password: café}\n';
  expect(await run('validate -f -', { stdin: Buffer.from(text, 'latin1') })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/4: the text is not valid UTF-8/),
  });
});
