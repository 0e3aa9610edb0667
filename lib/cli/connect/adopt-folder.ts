import { attempt, collect, groupBy, type JsonObject, listSome, objectKey, textAt, typeName } from '#core/data';
import type { FileTree } from '#core/git';
import type { ApiType, Cluster } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import { rendererOf } from '#core/manifest/applier';
import { type FolderDocument, openFolder } from '#core/manifest/folder';
import { trackedBy } from '#core/manifest/object';
import { localRenderer } from '#core/manifest/render';
import { listSelected } from '#core/mirror';
import { normalizeFolder } from '#core/paths';
import {
  defaultLayoutRoot,
  fitPlacement,
  fitRules,
  inNamespace,
  type PlacedObject,
  scopeKey,
} from '../adopt/fit-target.ts';
import { isClusterType, offlineTypes } from '../adopt/offline-types.ts';
import { releaseRules } from '../adopt/release-rules.ts';
import { usageError } from '../arguments.ts';
import { count } from '../output/terminal.ts';
import type { Plan } from './plan.ts';
import { viewOfPlan } from './records.ts';

const NAME_THE_RULES = 'or say what to mirror with --source-namespace and --resources';

type TypedDocument = PlacedObject & { readonly namespaced: boolean; readonly served?: ApiType | undefined };

async function readFolder(plan: Plan, tree: FileTree): Promise<FolderDocument[]> {
  const { value: documents = [], issue } = await attempt(async () => {
    const path = normalizeFolder(plan.path);
    const folder = await openFolder(tree, { path, mayRead: () => true, renderer: localRenderer() });
    const found = (await folder.documents()).filter(isClusterType);
    const [problem] = folder.problems();
    if (problem && found.length === 0) throw usageError(`${problem.path}: ${problem.message}`);
    return found;
  });
  if (!issue || plan.narrowed) return documents;
  throw usageError(`Cannot tell what ${plan.path} holds: ${issue.message}\nMend that, ${NAME_THE_RULES}`);
}

async function withTypes(tree: FileTree, documents: FolderDocument[], cluster: Cluster): Promise<TypedDocument[]> {
  const [{ types }, guess] = await Promise.all([cluster.discover(), offlineTypes(tree, documents)]);
  return documents.map((document) => {
    const served = types.find(({ group, kind }) => group === document.group && kind === document.kind);
    const { resource, namespaced } = served ?? guess(document);
    return { ...document, resource, namespaced, served, namespace: namespaced ? document.namespace : '' };
  });
}

/** The namespaces that have the most of these objects. */
async function likeliestNamespaces(documents: readonly TypedDocument[], cluster: Cluster): Promise<string[]> {
  const found: string[] = [];
  for (const [type, ofType] of groupBy(documents, ({ served }) => served)) {
    const names = new Set(ofType.map(({ name }) => name));
    const pages = type ? await collect(cluster.list(type, { metadataOnly: true })) : [];
    const listed = pages.flatMap(({ items }) => items.map(readMetadata));
    found.push(...listed.filter(({ name }) => names.has(name)).map(({ namespace }) => namespace));
  }
  const counts = [...groupBy(found, String)];
  const most = Math.max(...counts.map(([, { length }]) => length));
  return counts.filter(([, { length }]) => length === most).map(([namespace]) => namespace);
}

/** Where the documents without a namespace were applied. If nowhere yet, where `kubectl apply` would put them. */
async function namespaceFor(plan: Plan, documents: readonly TypedDocument[], cluster: Cluster): Promise<string> {
  const bare = documents.filter(({ namespaced, namespace }) => namespaced && !namespace);
  const [first = plan.context.namespace, ...others] = await likeliestNamespaces(bare, cluster);
  if (others.length === 0) return first;
  throw usageError(
    `${plan.path} has manifests without a namespace, and ${listSome([first, ...others], 5, ' and ')} have such objects; ` +
      'choose with --source-namespace',
  );
}

function isManagedElsewhere(body: JsonObject): boolean {
  const release = textAt(body, ['metadata', 'annotations', 'meta.helm.sh/release-name']);
  return Boolean(release ?? rendererOf(body) ?? trackedBy(body));
}

/** Rules for the folder's types in its namespaces. A type is cut down to names where Helm or an applier has others. */
async function withFolderRules(plan: Plan, objects: readonly PlacedObject[], cluster: Cluster): Promise<Plan> {
  const isSecret = (object: PlacedObject): boolean => typeName(object) === 'secrets';
  const mirrored = objects.filter((object) => plan.recipients.length > 0 || !isSecret(object));
  const fit = (shared: ReadonlySet<string>): Plan => {
    const entries = fitRules(mirrored, shared);
    const bare = [...groupBy(mirrored, ({ namespace }) => namespace)].filter(
      ([name, all]) => name && !all.some(isSecret),
    );
    const secrets =
      plan.recipients.length > 0 ? bare.map(([name]) => ({ resources: ['secrets'], sourceNamespace: name })) : [];
    return { ...plan, entries: { ...entries, WatchRule: [...entries.WatchRule, ...secrets] } };
  };
  if (mirrored.length === 0)
    throw usageError(`${plan.path} holds only Secrets; give --age-recipient, ${NAME_THE_RULES}`);
  const inFolder = new Set(objects.map(objectKey));
  const { objects: live } = await listSelected(viewOfPlan(fit(new Set())), cluster);
  const foreign = live.filter(({ id, body }) => !inFolder.has(objectKey(id)) && isManagedElsewhere(body));
  return fit(new Set(foreign.map(({ id }) => scopeKey(id))));
}

/**
 * Fits the plan to a folder that people have written: new files go beside theirs, and unless flags say what to mirror,
 * the rules cover only what it holds. An empty folder, or one that Backflow laid out, leaves the plan as it is.
 */
export async function adoptFolder(
  plan: Plan,
  tree: FileTree,
  cluster: Cluster,
  note: (text: string) => void,
): Promise<Plan> {
  const documents = await readFolder(plan, tree);
  if (documents.length === 0) return plan;
  const typed = await withTypes(tree, documents, cluster);
  const folder = normalizeFolder(plan.path);
  const [chosen = ''] = plan.sourceNamespaces;
  if (typed.every((one) => defaultLayoutRoot(one, one.path) === folder)) return plan;
  const fallback = plan.narrowed ? chosen : await namespaceFor(plan, typed, cluster);
  const objects = typed.map((one) => inNamespace(one, fallback));
  const placed = { ...plan, placement: fitPlacement(folder, objects) };
  if (plan.narrowed) return placed;
  const own = await withFolderRules(placed, objects, cluster);
  const opened = await openFolder(tree, { path: folder, mayRead: () => true, renderer: localRenderer() });
  const { value: rendered = [] } = await attempt(() => releaseRules(opened, objects));
  const fitted = { ...own, entries: { ...own.entries, WatchRule: [...own.entries.WatchRule, ...rendered] } };
  note(
    `Adopting ${plan.path}, which has ${count(objects.length, 'object')}: the rules cover only its types and namespaces`,
  );
  return fitted;
}
