// The share of real repositories that can be written. docs/tested.md has the command, the method and the figures.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { groupBy, tryReading } from '#core/data';
import { openCheckout } from '../../../lib/cli/scan/checkout.ts';
import { findFolders, makesTarget } from '../../../lib/cli/scan/find-folders.ts';
import { parseObjects } from './build.ts';
import { startCluster } from './cluster.ts';
import { shuffled } from './edits.ts';
import { type Result, tryFolder } from './try-folder.ts';

const { values: options, positionals: directories } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: 'string', default: '1' },
    folders: { type: 'string', default: 'Infinity' },
    objects: { type: 'string', default: 'Infinity' },
    match: { type: 'string', default: '' },
  },
});

function crdsIn(files: string[]) {
  const texts = files.filter((file) => /\.ya?ml$/.test(file)).map((file) => readFileSync(file, 'utf8'));
  const documents = new Set(texts.flatMap((text) => text.split(/^---\n/m)));
  return [...documents]
    .filter((text) => /^kind: CustomResourceDefinition/m.test(text))
    .flatMap(parseObjects)
    .filter(({ spec }) => spec?.names && spec.versions?.[0]?.schema);
}

function printFailure(repository: string, { folder, object, edit, outcome, detail }: Result) {
  const about = [`${repository}/${folder}`, object, edit].filter(Boolean).join(' | ');
  if (detail) console.log(`${outcome} | ${about} | ${detail.replaceAll('\n', ' ')}`);
}

async function tryRepository(directory: string): Promise<Result[]> {
  const checkout = await openCheckout(directory, process.env);
  const { folders, typeOf } = await findFolders(checkout);
  const files = (await checkout.tree.list('')).filter(({ type }) => type === 'file').map(({ path }) => path);
  const published = process.env.BACKFLOW_TEST_CRDS;
  const definitions = crdsIn([
    ...files.map((path) => join(checkout.root, path)),
    ...(published ? readdirSync(published).map((name) => join(published, name)) : []),
  ]);
  const copy = mkdtempSync(join(tmpdir(), 'backflow-bench-'));
  const cluster = await startCluster(definitions, typeOf);
  const results: Result[] = [];
  try {
    cpSync(checkout.root, copy, {
      recursive: true,
      verbatimSymlinks: true,
      filter: (path) => basename(path) !== '.git',
    });
    const context = { checkout, copy, cluster, seed: options.seed, objects: Number(options.objects) };
    const targets = folders.filter((found) => makesTarget(found) && new RegExp(options.match).test(found.path));
    for (const found of shuffled(targets, options.seed, ({ path }) => path).slice(0, Number(options.folders))) {
      await tryFolder(context, found, (result) => {
        results.push(result);
        printFailure(basename(directory), result);
      });
    }
  } finally {
    await cluster.stop();
    rmSync(copy, { recursive: true });
  }
  return results;
}

function summaryOf(results: Result[]) {
  const count = (pattern: RegExp) => results.filter(({ outcome }) => pattern.test(outcome)).length;
  const [written, refused, wrong] = [/^written/, /^refused/, /^wrong/].map(count);
  return {
    folders: count(/^folder (adopted|changed)/),
    'changed by adoption': count(/^folder changed/),
    edits: written + refused + wrong,
    written,
    refused,
    wrong,
    share: `${((100 * written) / (written + refused + wrong)).toFixed(1)}%`,
  };
}

if (directories.length === 0) throw new Error('Give the folders of some checkouts');
if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
  throw new Error('kustomize would fetch remote bases; run this in a network namespace that has only loopback');

const byRepository = new Map<string, Result[]>();
for (const directory of directories) {
  const commit = tryReading(() => execFileSync('git', ['-C', directory, 'rev-parse', '--short=7', 'HEAD']));
  const name = `${basename(directory)} ${commit ?? ''}`.trim();
  byRepository.set(name, await tryRepository(directory));
  console.log(`# ${name}: ${JSON.stringify(summaryOf(byRepository.get(name)))}`);
}
const all = [...byRepository.values()].flat();
const outcomes = [...groupBy(all, ({ outcome }) => outcome)].sort(([a], [b]) => a.localeCompare(b));
console.table(Object.fromEntries(outcomes.map(([outcome, { length }]) => [outcome, { count: length }])));
const edits = groupBy(
  all.filter(({ edit }) => edit),
  ({ edit }) => edit.split(' ')[0],
);
console.table(Object.fromEntries([...edits].map(([kind, { length }]) => [kind, { edits: length }])));
console.table(Object.fromEntries([...byRepository, ['all', all]].map(([name, some]) => [name, summaryOf(some)])));
