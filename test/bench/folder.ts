// The folder layer on a real Git tree. docs/folders.md and docs/kustomize.md have the commands and the figures.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { forgetRepositories, openRepository } from '#core/git';
import { openFolder } from '#core/manifest/folder';
import { localRenderer } from '#core/manifest/render';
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

/** An overlay of 100 Deployments and 100 ConfigMaps. Half come from a base, and every tenth shares an `images` entry. */
function overlayFiles(salt: string) {
  const files: Record<string, string> = {};
  const listed = { base: [] as string[], live: ['../base'] };
  for (let number = 0; number < 100; number++) {
    const directory = number % 2 ? 'base' : 'live';
    const name = `app-${number}`;
    const labels = { app: name };
    const container = { name, image: number % 10 ? `${name}:1` : 'shared:1', env: [{ name: 'SALT', value: salt }] };
    const spec = {
      replicas: 2,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    };
    files[`${directory}/${name}.yaml`] = emitYaml({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name },
      spec,
    });
    files[`${directory}/${name}-config.yaml`] = emitYaml({ ...object(number).document, metadata: { name } });
    listed[directory].push(`${name}.yaml`, `${name}-config.yaml`);
  }
  const settings = {
    namespace: 'shop',
    namePrefix: 'prod-',
    labels: [{ pairs: { env: 'prod' } }],
    images: [{ name: 'shared', newTag: '2' }],
  };
  files['base/kustomization.yaml'] = emitYaml({ resources: listed.base });
  files['live/kustomization.yaml'] = emitYaml({ resources: listed.live, ...settings });
  return files;
}

async function editOverlay(server: GitServer, count: number) {
  const tree = await coldTree((await server.createRepository(undefined, overlayFiles(`${count}`))).url);
  const real = localRenderer();
  let builds = 0;
  const renderer = { kustomize: (request) => real.kustomize(request).finally(() => builds++) };
  const edits = [
    (object, step) => (object.spec.template.spec.containers[0].image += step),
    (object, step) => (object.spec.replicas = step + 3),
    (object, step) => object.spec.template.spec.containers[0].env.push({ name: `V${step}`, value: 'x' }),
    (object, step) => (object.metadata.labels.env = `test-${step}`),
  ];
  async function round(folder) {
    for (let step = 0; step < count; step++) {
      const [group, kind] = step % 3 === 2 ? ['', 'ConfigMap'] : ['apps', 'Deployment'];
      const id = {
        group,
        version: 'v1',
        kind,
        resource: '',
        namespace: 'shop',
        name: `prod-app-${(step * 7 + 1) % 100}`,
      };
      const { document } = await folder.read(id);
      if (group) edits[Math.floor(step / 3) % edits.length](document, step);
      else document.data['key-1'] = `${step}`;
      if (!(await folder.write(id, { document, keep: [], tracked: false })).changed) throw new Error('nothing changed');
    }
  }
  await timed(`${count} edits under an overlay of 200 objects`, async () => {
    const folder = await openFolder(tree, { ...options, renderer });
    await folder.rehearse(round);
    await round(folder);
  });
  console.log(`  builds: ${builds}`);
}

async function overlay(server: GitServer) {
  for (const count of [1, 500]) await editOverlay(server, count);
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
  await ({ large: largeFiles, overlay }[mode] ?? smallFiles)(server).finally(server.stop);
}
