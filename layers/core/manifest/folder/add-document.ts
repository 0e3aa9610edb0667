import type { JsonObject } from '#core/data';
import { fileAndLine, identityAfter, type Route, withNamespace } from '#core/manifest/kustomize';
import { encryptedRecipients } from '#core/manifest/sops';
import { type DocumentId, placeObject } from '#core/paths';
import { type Goal, meetsGoal, mismatchRefusal } from './choose-edit.ts';
import type { FolderEdit } from './folder-edit.ts';
import { freePath } from './free-path.ts';
import { PLAIN_ROUTE } from './graph.ts';
import { FileProblem, refusal } from './refusal.ts';
import { build, type Found, nameOf, sameKey } from './resolve.ts';
import { addResource } from './resources.ts';
import { SourceFile } from './source-file.ts';

/** What the build would give for a document that is not in a file yet. */
type Preview = Omit<Found, 'source'>;

/** A new document's file, and what the build will give for it. */
export type Added = Preview & { readonly path: string };

/** Bundles that Backflow has just appended to. They are known to be plain, so they are not checked again. */
const bundles = new WeakSet<SourceFile>();

/** Whether a document may be appended: the file holds only unencrypted manifests, and is empty if it is JSON. */
function isPlainBundle(file: SourceFile): boolean {
  if (bundles.has(file)) return true;
  const indexes = new Set(file.sources.map(({ index }) => index));
  const plain = file.sources.every(({ value }) => !encryptedRecipients(value));
  return indexes.size === file.documents.length && plain && (!file.path.endsWith('.json') || indexes.size === 0);
}

/** Whether a file that no build uses holds this object alone, so that the file can be reused. */
function holdsUnusedCopy({ graph }: FolderEdit, file: SourceFile, id: DocumentId, encrypted: boolean): boolean {
  const [only] = file.documents.length === 1 ? file.sources : [];
  if (!only || only.item !== undefined || (!encrypted && encryptedRecipients(only.value))) return false;
  const isUnused = graph.routesOf(file.path).length + graph.patchUses(file.path) === 0;
  return isUnused && sameKey({ ...only.identity, namespace: only.identity.namespace || id.namespace }, id);
}

/** The routes that a file could be given, innermost first. */
function possibleRoutes(edit: FolderEdit, path: string, id: DocumentId): Route[] {
  const { graph } = edit;
  const routes = graph.routesOf(path);
  if (routes.length === 1) return routes;
  const editable = graph.above(path).filter((layer) => edit.mayEdit(layer));
  if (editable.length > 0) return editable.flatMap((layer) => graph.routesFrom(layer));
  const directory = graph.nearestKustomization(path);
  const message = `${nameOf(id)} would land in ${directory}, which no single build uses; set another placement`;
  throw new FileProblem('KustomizeConflict', { path, message });
}

async function preview(edit: FolderEdit, id: DocumentId, goal: Goal, route: Route): Promise<Preview> {
  const { group, version, kind, namespace, name } = id;
  const identity = { group, version, kind, namespace, name };
  return { key: identityAfter(identity, route), route, built: await build(edit, goal.wanted, identity, route) };
}

/** The innermost route on which the object stays as it is, or else the first on which it keeps its identity. */
async function chooseRoute(edit: FolderEdit, path: string, id: DocumentId, goal: Goal): Promise<Preview> {
  const previews: Preview[] = [];
  for (const route of possibleRoutes(edit, path, id)) {
    const one = await preview(edit, id, goal, route);
    if (route === PLAIN_ROUTE) return one;
    const unintended = one.built.applied.find(({ patch, after }) => !patch.target || !after);
    if (unintended) {
      const message = `a patch for another object would also match ${nameOf(id)}; make the patch more specific`;
      throw refusal('KustomizeConflict', `${fileAndLine(unintended.layer, unintended.patch.field)}: ${message}`);
    }
    previews.push(one);
  }
  const sameIdentity = previews.filter(
    ({ key, built }) => !built.unmodelled && sameKey({ ...key, namespace: id.namespace && key.namespace }, id),
  );
  const exact = sameIdentity.find((one) =>
    meetsGoal(one, { ...goal, wanted: withNamespace(goal.wanted, one.key.namespace) }),
  );
  const chosen = exact ?? sameIdentity[0];
  if (chosen) return chosen;
  const [first = await preview(edit, id, goal, PLAIN_ROUTE)] = previews;
  throw mismatchRefusal({ ...first, key: id }, goal);
}

/**
 * Adds a new object's document, and lists its file in `resources` if that lies below a kustomization. The file of an
 * encrypted one is left empty for the caller to fill.
 */
export async function addDocument(edit: FolderEdit, id: DocumentId, goal: Goal, encrypted: boolean): Promise<Added> {
  const { folder, placement } = edit.catalog;
  const relative = placeObject(id, placement, { encrypted });
  const isUnusedCopy = (file: SourceFile): boolean => holdsUnusedCopy(edit, file, id, encrypted);
  const accepts = (file: SourceFile): boolean =>
    isUnusedCopy(file) || (!encrypted && isPlainBundle(file) && edit.graph.routesOf(file.path).length === 1);
  const { path, existing } = await freePath(edit, { directory: folder, relative, key: id }, accepts);
  const chosen = await chooseRoute(edit, path, id, goal);

  const fill = (document: JsonObject): SourceFile => {
    if (encrypted) return new SourceFile(path, '');
    if (!existing) return SourceFile.of(path, document);
    if (isUnusedCopy(existing)) return existing.splice(0, document);
    const bundle = existing.append(document);
    if (!path.endsWith('.json')) bundles.add(bundle);
    return bundle;
  };
  edit.put(path, fill(goal.wanted));
  edit.newObject = { ...chosen.key, path };
  const [layer] = chosen.route.layers;
  if (layer && !layer.members.has(path)) await addResource(edit, layer, path);
  return { ...chosen, path };
}
