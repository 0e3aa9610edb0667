import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, normalize, relative } from 'node:path';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import type { BareRepository } from '../git-repository.ts';
import type { Resource } from './controller.ts';

function documentsOf(text = ''): Resource[] {
  return parseAllDocuments(text, { version: '1.1' })
    .map((document) => {
      if (document.errors[0]) throw document.errors[0];
      return document.toJS();
    })
    .filter(Boolean);
}

async function inCheckout(repository: BareRepository, commit: string, use: (root: string) => Promise<Resource[]>) {
  const root = await mkdtemp(join(tmpdir(), 'backflow-render-'));
  try {
    for (const file of await repository.files(commit)) {
      await mkdir(dirname(join(root, file)), { recursive: true });
      await writeFile(join(root, file), (await repository.read(file, commit)) ?? '');
    }
    return await use(root);
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

/** The objects of a folder at a commit. A kustomization, or `overrides` to one, is built by the real `kustomize`. */
export async function render(
  repository: BareRepository,
  commit: string,
  path: string,
  recurse: boolean,
  { ignoreMissingComponents, ...overrides }: Resource = {},
) {
  const folder = normalize(path);
  const all = await repository.files(commit);
  const inside = all.map((file) => relative(folder, file)).filter((file) => !file.startsWith('..'));
  if (inside.length === 0) throw new Error(`path not found: ${path}`);
  const manifests = inside.filter((file) => /\.ya?ml$/.test(file) && (recurse || !file.includes('/')));
  const kustomized = inside.includes('kustomization.yaml');
  if (!kustomized && Object.values(overrides).every((value) => value === undefined)) {
    return (await Promise.all(manifests.map((file) => repository.read(join(folder, file), commit)))).flatMap((text) =>
      documentsOf(text),
    );
  }
  return inCheckout(repository, commit, async (root) => {
    const own = join(folder, 'kustomization.yaml');
    const [kustomization] = kustomized ? documentsOf(await repository.read(own, commit)) : [{ resources: manifests }];
    if (ignoreMissingComponents)
      overrides.components = overrides.components?.filter((entry) => existsSync(join(root, folder, entry)));
    for (const [key, value] of Object.entries(overrides))
      kustomization[key] = Array.isArray(value)
        ? [...(kustomization[key] ?? []), ...value]
        : (value ?? kustomization[key]);
    await writeFile(join(root, own), JSON.stringify(kustomization));
    return documentsOf((await promisify(execFile)('kustomize', ['build', join(root, folder)])).stdout);
  });
}

/** The objects of the chart in a folder, by the real `helm template`. Each of `values` is a file's text, or a map. */
export function renderChart(
  repository,
  revision: string,
  path: string,
  { name, namespace },
  values = [],
  patches = [],
) {
  return inCheckout(repository, revision, async (root) => {
    const args = ['template', name, join(root, path), '-n', namespace];
    for (const [index, one] of values.filter(Boolean).entries()) {
      await writeFile(join(root, `values-${index}.yaml`), typeof one === 'string' ? one : JSON.stringify(one));
      args.push('-f', join(root, `values-${index}.yaml`));
    }
    let { stdout } = await promisify(execFile)('helm', args);
    if (patches.length > 0) {
      await writeFile(join(root, 'rendered.yaml'), stdout);
      await writeFile(join(root, 'kustomization.yaml'), JSON.stringify({ resources: ['rendered.yaml'], patches }));
      ({ stdout } = await promisify(execFile)('kustomize', ['build', root]));
    }
    return documentsOf(stdout).map((object) => ({ ...object, metadata: { namespace, ...object.metadata } }));
  });
}
