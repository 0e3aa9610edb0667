// The folder layer on a real Git tree. docs/folders.md has the command and the figures.
import { forgetRepositories, openRepository } from '#core/git';
import { openFolder } from '#core/manifest/folder';
import { emitYaml } from '#core/manifest/yaml';
import { startGitServer } from '../support/git-server.ts';

const server = await startGitServer();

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

async function create(label: string, count: number, files: Record<string, string>, template?: string) {
  const tree = await coldTree((await server.createRepository(undefined, files)).url);
  const folder = await openFolder(tree, { path: 'live', placement: { default: template }, mayRead: () => true });
  await timed(`${count} new objects ${label}`, async () => {
    for (let number = 0; number < count; number++) await folder.write(object(number).id, object(number));
  });
}

try {
  await create('in a plain folder', 10_000, { README: '' });
  await create('under one kustomization', 2000, { 'live/kustomization.yaml': 'resources: []\n' });
  await create('in one bundle', 1000, { README: '' }, 'all.yaml');

  const files = Array.from({ length: 50_000 }, (_, number) => {
    const { id, document } = object(number);
    return [`live/${id.namespace}/configmaps/${id.name}.yaml`, emitYaml(document)];
  });
  const { url } = await server.createRepository(undefined, Object.fromEntries(files));
  const options = { path: 'live', mayRead: () => true };
  const first = await coldTree(url);
  const scanned = await timed('open 50,000 files without a summary', () => openFolder(first, options));
  const summary = await timed('summarize them', () => scanned.summary());
  console.log(`summary: ${summary?.length} bytes`);
  const second = await coldTree(url);
  await timed('open them with the summary and edit one', async () => {
    await (await openFolder(second, { ...options, summary })).write(object(7).id, object(7, 'two'));
  });
} finally {
  await server.stop();
}
