// Adopts one folder, then writes one live edit of each of its objects.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { apiGroupOf, groupBy, Problem } from '#core/data';
import { chosenNodePorts, contentFor } from '#core/manifest/object';
import { type FileChange, objectLabel, recordingTree } from '#core/mirror';
import { fitRules, ruleRecords, viewOfRecords } from '../../../lib/cli/adopt/fit-target.ts';
import { isClusterType } from '../../../lib/cli/adopt/offline-types.ts';
import { scratchTree } from '../../../lib/cli/scan/list-folder.ts';
import { build } from './build.ts';
import { firstDifference, keyOf, wrongIn } from './compare.ts';
import { editsOf, shuffled } from './edits.ts';

/** One line of the results. `outcome` is what is counted, and `detail` says more about a failure. */
export interface Result {
  readonly folder: string;
  readonly object?: string;
  readonly edit?: string;
  readonly outcome: string;
  readonly detail?: string;
}

const wordsOf = (error) =>
  String(error.stderr ?? error.message)
    .trim()
    .split('\n')
    .at(-1)
    .slice(-400);

/** A refusal, or a crash, which is counted as one with its own reason. */
const failureOf = (error) =>
  error instanceof Problem ? [error.reason, error.message] : ['Crash', String(error.stack).slice(0, 800)];

function viewOf(path: string, ids) {
  const spec = { gitBranchRef: { name: 'main' }, kubeProviderRef: { name: 'cluster' }, path: path || '.' };
  const target = { ref: { kind: 'GitTarget', namespace: 'bench', name: 'bench' }, spec, metadata: {} } as const;
  return viewOfRecords(target, ruleRecords('bench', 'bench', fitRules(ids, new Set())));
}

/** The sampled objects that the API server takes and a target would mirror, each with its edit. */
async function liveObjects({ cluster, seed, objects: most }, found, manifests, serverSide, report) {
  const [hint] = found.appliers;
  const [only = 'default', ...more] = new Set(manifests.map(({ metadata }) => metadata.namespace).filter(Boolean));
  const fallback = hint?.overrides?.namespace ?? hint?.defaultNamespace ?? (more.length === 0 ? only : 'default');
  const objects = [];
  const placedKey = (one) =>
    keyOf({ ...one, metadata: { ...one.metadata, namespace: one.metadata.namespace || fallback } });
  for (const [, [manifest, twin]] of shuffled([...groupBy(manifests, placedKey)], seed, ([key]) => key).slice(
    0,
    most,
  )) {
    const key = keyOf(manifest);
    const leaveOut = (why: string, detail?: string) => report({ object: key, outcome: `left out: ${why}`, detail });
    const type = await cluster.typeFor(manifest);
    if (twin) leaveOut('given twice');
    else if (!type) leaveOut('the API server has no such type');
    else if (type.resource === 'secrets') leaveOut('a Secret');
    else {
      const namespace = type.namespaced ? manifest.metadata.namespace || fallback : '';
      const edits = editsOf(manifest, `${seed} ${found.path} ${key}`);
      const { rejected, ...states } = await cluster.tryLive(type, namespace, manifest, edits, serverSide);
      const { group, kind, resource } = type;
      const version = states.live?.apiVersion.split('/').at(-1);
      const id = { group, version, kind, resource, namespace, name: manifest.metadata.name };
      const bare = type.namespaced && !manifest.metadata.namespace;
      if (rejected) leaveOut('the API server rejects it', rejected);
      else if (viewOf(found.path, [id]).selecting(id, states.live, {}, true).length === 0) leaveOut('never mirrored');
      else objects.push({ key, id, bare, ...states });
    }
  }
  return objects;
}

/** Makes the files on disk follow the tree. `originals` keeps what they were. */
async function copyOut(tree, changes: readonly FileChange[], copy: string, originals: Map<string, Buffer | undefined>) {
  for (const { path, change } of changes) {
    const target = join(copy, path);
    if (!originals.has(target)) originals.set(target, change === 'added' ? undefined : readFileSync(target));
    const file = await tree.stat(path);
    putFile(target, file && (await tree.read([file])).get(file.oid));
  }
}

function putFile(path: string, content: Buffer | undefined) {
  mkdirSync(dirname(path), { recursive: true });
  if (content) writeFileSync(path, content);
  else rmSync(path, { force: true });
}

function placeOf(changes: readonly FileChange[], ownFile: string) {
  if (changes.some(({ change }) => change === 'added')) return 'a new patch';
  return changes.every(({ path }) => path === ownFile) ? 'its own file' : 'an existing kustomization, patch or input';
}

/** `copy` is a copy of the checkout for kustomize to read. It is left as it was. */
export async function tryFolder(context, found, addResult: (result: Result) => void) {
  const { checkout, copy, seed } = context;
  const report = (result: Omit<Result, 'folder'>) => addResult({ folder: found.path || '.', ...result });
  const without = found.without.map((path) => join(copy, path));
  const rebuild = () =>
    build(join(copy, found.path), without).filter(({ apiVersion }) => isClusterType({ group: apiGroupOf(apiVersion) }));
  let built: object[];
  try {
    built = rebuild();
  } catch (error) {
    return report({ outcome: 'folder left out: kustomize cannot build it offline', detail: wordsOf(error) });
  }
  // Half of the folders are applied as by Flux, and their edits merged by field. The others are created with kubectl.
  const [tracked] = shuffled([true, false], `${seed} ${found.path}`, String);
  const objects = await liveObjects(context, found, built, tracked, report);
  if (objects.length === 0) return report({ outcome: 'folder left out: it has no object to try' });

  const view = viewOf(
    found.path,
    objects.map(({ id, bare }) => ({ ...id, bare })),
  );
  const changes: FileChange[] = [];
  const tree = recordingTree(await scratchTree(checkout.tree, found), changes);
  const originals = new Map<string, Buffer | undefined>();
  const opened = view.openFolder(tree);
  /** As the committer does: the first snapshot, or with `isEdit` a person's request. */
  async function write({ id, live, edited, schema }, isEdit: boolean, scratch?) {
    const folder = scratch ?? (await opened);
    const content = contentFor(
      view.clean(isEdit ? edited : live, { schema, byHand: isEdit, nodePorts: chosenNodePorts(live) }),
      (await folder.read(id))?.document,
      false,
    );
    const base = isEdit && tracked ? view.clean(live, { schema }).document : undefined;
    return folder.write(id, { ...content, base, tracked: base !== undefined, requested: isEdit });
  }
  const listed = (files: readonly FileChange[]) => files.map(({ path, change }) => `${path} ${change}`).join(', ');
  try {
    for (const one of objects) {
      // A refusal here shows again with the edit.
      const result = await write(one, false).catch(() => undefined);
      if (!result?.changed) continue;
      const files = changes.splice(0);
      const difference = result.before ? firstDifference(result.before, result.after) : 'it is new';
      report({
        object: objectLabel(one.id),
        outcome: 'changed by adoption',
        detail: `${difference}; ${listed(files)}`,
      });
      await copyOut(tree, files, copy, originals);
    }
    report({ outcome: originals.size > 0 ? 'folder changed by adoption' : 'folder adopted unchanged' });
    if (originals.size > 0) built = rebuild();

    // In half of the folders the edits are one round of the committer's, which kustomize judges together.
    if (shuffled([true, false], `${seed} ${found.path} round`, String)[0]) {
      const round = async (scratch) => {
        for (const one of objects) if (one.edit) await write(one, true, scratch).catch(() => undefined);
      };
      await opened.then(
        (folder) => folder.rehearse(round),
        () => undefined,
      );
    }
    for (const one of objects) {
      const { key, id, edit } = one;
      const object = objectLabel(id);
      if (!edit) {
        report({ object, outcome: 'left out: the API server takes no edit of it' });
        continue;
      }
      const about = {
        object,
        edit: `${edit.kind} ${edit.path.join('.')} = ${JSON.stringify(edit.value).slice(0, 80)}`,
      };
      let path: string;
      try {
        ({ path } = await write(one, true));
      } catch (error) {
        const [reason, detail] = failureOf(error);
        report({ ...about, outcome: `refused: ${reason}`, detail });
        continue;
      }
      const files = changes.splice(0);
      await copyOut(tree, files, copy, originals);
      const before = built;
      built = rebuild();
      const wrong = wrongIn(before, built, key, edit);
      if (wrong) report({ ...about, outcome: 'wrong', detail: `${wrong}; ${listed(files) || 'no file changed'}` });
      else report({ ...about, outcome: `written to ${placeOf(files, path)}` });
    }
  } catch (error) {
    report({ outcome: 'wrong', detail: `the folder no longer builds: ${wordsOf(error)}` });
  } finally {
    for (const [path, content] of originals) putFile(path, content);
  }
}
