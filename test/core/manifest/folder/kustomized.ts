import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { readManifestFile } from '#core/manifest/yaml';
import { idOf, open } from './objects.ts';

/** Generators' hashes change with their data, so they are left out of comparisons. */
export const unhashed = (value) => JSON.parse(JSON.stringify(value).replace(/-[2456789bcdfghkmt]{10}"/g, '-#"'));

export const keyOf = ({ kind, metadata }) => `${kind}/${metadata.namespace ?? ''}/${metadata.name}`;

export const deployment = (name, image = `${name}:1`, namespace = '') => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, ...(namespace && { namespace }) },
  spec: {
    replicas: 2,
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: {
        containers: [
          { name: 'main', image, env: [{ name: 'A', value: 'a' }], ports: [{ containerPort: 80 }] },
          { name: 'side', image: 'registry.example:5000/side:1' },
        ],
      },
    },
  },
});

/** What the real kustomize builds from directories of a tree, by `keyOf`. */
export function realBuild(tree, roots = ['live']) {
  const directory = mkdtempSync(join(tmpdir(), 'backflow-kustomize-'));
  try {
    for (const [path, text] of Object.entries(tree.snapshot())) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), text);
    }
    const outputs = roots.map((root) => execFileSync('kustomize', ['build', join(directory, root)], { stdio: 'pipe' }));
    const objects = outputs.flatMap((output) => readManifestFile(output, 'yaml').documents.map(({ value }) => value));
    return Object.fromEntries(objects.map((object) => [keyOf(object), object]));
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** Opens a folder with a stand-in cluster, `live`, that the real build must equal after each edit. */
export async function openKustomized(files, { roots, ...options } = {}) {
  const opened = await open(files, options);
  const { tree } = opened;
  const live = realBuild(tree, roots);
  /** Gives the paths that the edit changed. */
  async function edit(action, record) {
    const before = tree.snapshot();
    await action();
    record();
    expect(unhashed(realBuild(tree, roots))).toEqual(unhashed(live));
    const after = tree.snapshot();
    return Object.keys({ ...before, ...after })
      .filter((path) => before[path] !== after[path])
      .sort();
  }
  const changed = (key, change) => {
    const document = structuredClone(live[key]);
    change(document, document.spec?.template?.spec.containers);
    return document;
  };
  const put = (document) =>
    edit(
      () => opened.write(document, { requested: true }),
      () => Object.assign(live, { [keyOf(document)]: document }),
    );
  const drop = (key) =>
    edit(
      () => opened.remove(live[key]),
      () => delete live[key],
    );
  async function expectFolderAgrees() {
    for (const object of Object.values(live))
      expect((await opened.folder.read(idOf(object)))?.document).toEqual(object);
    const listed = (await opened.folder.documents()).map(({ kind, namespace, name }) => `${kind}/${namespace}/${name}`);
    expect(listed.sort()).toEqual(Object.keys(live).sort());
  }
  const value = (path) => readManifestFile(tree.text(path), 'yaml').documents[0].value;
  return {
    ...opened,
    live,
    put,
    drop,
    changed,
    change: (key, how) => put(changed(key, how)),
    expectFolderAgrees,
    value,
  };
}
