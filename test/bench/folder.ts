// The folder layer on a real Git tree. docs/folders.md has the command and the figures.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { forgetRepositories, openRepository } from '#core/git';
import { openFolder } from '#core/manifest/folder';
import { emitYaml } from '#core/manifest/yaml';
import { type GitServer, startGitServer } from '../support/git-server.ts';

const LARGE_FILES = 300;
const LARGE_DATA = {
  'random base64': () => ({ value: randomBytes(750_000).toString('base64') }),
  'repeated lines': () => ({ value: 'one line of a long and dull file\n'.repeat(28_000) }),
};
const options = { path: 'live', mayRead: () => true };

function object(number: number, value = 'one') {
  const metadata = { name: `config-${number}`, namespace: `team-${number % 500}` };
  const data = Object.fromEntries(Array.from({ length: 20 }, (_, key) => [`key-${key}`, `${value}-${number}`]));
  const id = { ...metadata, group: '', version: 'v1', kind: 'ConfigMap', resource: 'configmaps' };
  return { id, document: { apiVersion: 'v1', kind: 'ConfigMap', metadata, data }, keep: [], tracked: false };
}

/** The tree of a new repository, as a cold function has it. */
async function coldTree(url: string) {
  forgetRepositories();
  const repository = openRepository({ url, network: { allowLoopback: true, allowPlainHttp: true } });
  return repository.checkout(await repository.fetch('main'));
}

async function timed<Result>(label: string, action: () => Promise<Result>) {
  const start = performance.now();
  const result = await action();
  console.log(`${label}: ${Math.round(performance.now() - start)} ms`);
  return result;
}

async function create(
  server: GitServer,
  label: string,
  count: number,
  files: Record<string, string>,
  template?: string,
) {
  const tree = await coldTree((await server.createRepository(undefined, files)).url);
  const folder = await openFolder(tree, { path: 'live', placement: { default: template }, mayRead: () => true });
  await timed(`${count} new objects ${label}`, async () => {
    for (let number = 0; number < count; number++) await folder.write(object(number).id, object(number));
  });
}

async function smallFiles(server: GitServer) {
  await create(server, 'in a plain folder', 10_000, { README: '' });
  await create(server, 'under one kustomization', 2000, { 'live/kustomization.yaml': 'resources: []\n' });
  await create(server, 'in one bundle', 1000, { README: '' }, 'all.yaml');

  const files = Array.from({ length: 50_000 }, (_, number) => {
    const { id, document } = object(number);
    return [`live/${id.namespace}/configmaps/${id.name}.yaml`, emitYaml(document)];
  });
  const { url } = await server.createRepository(undefined, Object.fromEntries(files));
  const first = await coldTree(url);
  const scanned = await timed('open 50,000 files without a summary', () => openFolder(first, options));
  const summary = await timed('summarize them', () => scanned.summary());
  console.log(`summary: ${summary?.length} bytes`);
  const second = await coldTree(url);
  await timed('open them with the summary and edit one', async () => {
    await (await openFolder(second, { ...options, summary })).write(object(7).id, object(7, 'two'));
  });
}

/** Runs in a process of its own, so that the memory of the Git server is not counted. */
async function useLargeFiles(url: string) {
  const ids = Array.from({ length: LARGE_FILES }, (_, number) => object(number).id);
  const tree = await coldTree(url);
  const folder = await timed('  open', () => openFolder(tree, options));
  console.log(`  ${(await timed('  list', () => folder.documents())).length} objects`);
  await timed('  read each', async () => {
    await folder.prefetch(ids);
    for (const id of ids) if (!(await folder.read(id))) throw new Error(`${id.name} is missing`);
  });
  await timed('  remove each', async () => {
    await folder.prefetch(ids);
    for (const id of ids) if (!(await folder.remove(id)).changed) throw new Error(`${id.name} was not removed`);
  });
  console.log(`  peak resident memory: ${Math.round(process.resourceUsage().maxRSS / 1024)} MiB`);
}

async function largeFiles(server: GitServer) {
  for (const [label, data] of Object.entries(LARGE_DATA)) {
    const remote = await server.createRepository();
    const files = Array.from({ length: LARGE_FILES }, (_, number) => {
      const { id, document } = object(number);
      return [`live/${id.namespace}/configmaps/${id.name}.yaml`, emitYaml({ ...document, data: data() })];
    });
    await remote.commit(Object.fromEntries(files));
    // Linux counts a parent's peak for a child that it forks, so a shell comes between them.
    const { stdout } = await promisify(execFile)('sh', [
      '-c',
      '"$@"; exit',
      'sh',
      process.execPath,
      ...process.execArgv,
      process.argv[1],
      'use',
      remote.url,
    ]);
    console.log(`${LARGE_FILES} files of 1 MB, ${label}:\n${stdout.trimEnd()}`);
  }
}

const [mode, url] = process.argv.slice(2);
if (mode === 'use') {
  await useLargeFiles(url);
} else {
  const server = await startGitServer();
  await (mode === 'large' ? largeFiles(server) : smallFiles(server)).finally(server.stop);
}
