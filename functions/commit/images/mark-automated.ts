import { attempt, collect, type ObjectRef, Problem, typeName } from '#core/data';
import { type FileTree, GitError } from '#core/git';
import { type Folder, type FolderDocument, openFolder } from '#core/manifest/folder';
import { cleanObject } from '#core/manifest/object';
import { type DocumentId, isWithin } from '#core/paths';
import { type AdmittedTarget, admitTarget, pathGrant, refOfKey } from '#core/records';
import { servedTypesSlot } from '#core/remotes';
import { isSensitive } from '#core/rules';
import { groupNames, membersOf, partitions } from '#core/state';
import type { BranchRound } from '../branch/round.ts';
import { LedgerView } from '../lane/ledger-view.ts';

const KUSTOMIZATION = /(?:^|\/)(?:kustomization\.ya?ml|Kustomization)$/;

/** The repository's files before and after an update, and those that differ. */
export interface TreeChange {
  readonly before: FileTree;
  readonly after: FileTree;
  readonly paths: readonly string[];
}

/** The mirror cannot write what a folder refuses either, so it cannot undo it. A remote's failure is thrown on. */
async function unlessRefused<T>(read: () => Promise<T>): Promise<T | undefined> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof Problem && !(error instanceof GitError && error.reason !== 'LimitExceeded')) return undefined;
    throw error;
  }
}

/** The live objects that documents may stand for. One without a namespace is any of that name in the ledger. */
async function identify(
  { services }: BranchRound,
  { cluster, target }: AdmittedTarget,
  ledger: LedgerView,
  documents: readonly FolderDocument[],
): Promise<DocumentId[]> {
  const served =
    (await services.state.get(servedTypesSlot(cluster.uid))) ??
    (await attempt(async () => (await services.remotes.cluster(cluster)).discover())).value?.types;
  const types = new Map(served?.map((type) => [`${type.group}/${type.kind}`, type]));
  const known = new Map<string, ObjectRef[]>();
  const ids: DocumentId[] = [];
  for (const { group, kind, version, namespace, name } of documents) {
    const type = types.get(`${group}/${kind}`);
    if (!type) continue;
    let namespaces = [type.namespaced ? namespace : ''];
    if (type.namespaced && !namespace) {
      const prefix = `${typeName(type)}/`;
      const objects = known.get(prefix) ?? (await collect(ledger.scan(prefix))).map(({ object }) => object);
      known.set(prefix, objects);
      const same = objects.filter((object) => object.name === name).map((object) => object.namespace);
      namespaces = [...new Set([target.namespace, ...same])];
    }
    ids.push(...namespaces.map((one) => ({ group, resource: type.resource, namespace: one, name, kind, version })));
  }
  return ids;
}

async function markTarget(round: BranchRound, admitted: AdmittedTarget, change: TreeChange): Promise<void> {
  const { state, settings, now } = round.services;
  const { target, cluster, destination } = admitted;
  const { path, placement, ignore } = target.spec;
  // Through kustomize, any file may change any of the folder's objects.
  const built = (await change.before.list(path)).some((file) => KUSTOMIZATION.test(file.path));
  if (!built && !change.paths.some((file) => isWithin(path, file))) return;
  const mayRead = pathGrant(destination.provider, target.namespace);
  const open = (tree: FileTree): Promise<Folder> => openFolder(tree, { path, placement, mayRead });
  const [before, after] = [await open(change.before), await open(change.after)];
  const edited = new Set(change.paths);
  const documents = (await before.documents()).filter((document) => built || edited.has(document.path));
  const ledger = new LedgerView(state, partitions.ledger(target.uid, cluster.uid));
  const changed = [];
  for (const id of await identify(round, admitted, ledger, documents)) {
    const [was, is] = [await unlessRefused(() => before.read(id)), await unlessRefused(() => after.read(id))];
    const { kind, version, ...object } = id;
    if (was && was.fingerprint !== is?.fingerprint) changed.push({ object, type: { kind, version }, was });
  }

  await ledger.load(changed.map(({ object }) => object));
  for (const { object, type, was } of changed) {
    const entry = ledger.get(object);
    const { live } = entry;
    const needsBase = live && !live.base && !isSensitive(object, settings.sensitiveTypes);
    if (entry.automated && !needsBase) continue;
    const options = {
      ignoreFields: ignore.fields,
      ignoreAnnotations: ignore.annotations,
      autoscaled: live?.autoscaled,
    };
    const based = needsBase ? { ...live, base: cleanObject(was.document, options) } : live;
    ledger.set({ type, ...entry, automated: true, live: based });
  }
  await round.turn.check();
  await state.putMany(ledger.puts(now()));
}

/**
 * Tells the ledgers of the branch's targets which objects an update changes, so that the mirror does not take the
 * update for drift. It comes before the push: a mark without its commit only makes the mirror merge by field.
 */
export async function markAutomated(round: BranchRound, change: TreeChange): Promise<void> {
  const { services, reader, destination } = round;
  for (const { key } of await membersOf(services.state, groupNames.folders(destination.branch.key))) {
    const target = await reader.load(refOfKey('GitTarget', key));
    if (target) await unlessRefused(async () => markTarget(round, await admitTarget(reader, target), change));
    await round.turn.check();
  }
}
