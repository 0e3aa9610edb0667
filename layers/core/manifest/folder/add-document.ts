import type { JsonObject } from '#core/data';
import { identityAfter, type Layer, placeOf, type Route, withNamespace } from '#core/manifest/kustomize';
import { encryptedRecipients } from '#core/manifest/sops';
import { type DocumentId, placeObject } from '#core/paths';
import { type Goal, meets, mismatch } from './converge.ts';
import type { Draft } from './draft.ts';
import { freePath } from './free-path.ts';
import { PLAIN_ROUTE } from './graph.ts';
import { FileProblem, refusal } from './refusal.ts';
import { build, type Found, nameOf, sameKey } from './resolve.ts';
import { addResource } from './resources.ts';
import { SourceFile } from './source-file.ts';

/** A new document as the build will give it. */
export type Added = Omit<Found, 'source'> & { readonly path: string };

/** Bundles that Backflow has just added to, which need no second look. */
const bundles = new WeakSet<SourceFile>();

function isPlainBundle(file: SourceFile): boolean {
  if (bundles.has(file)) return true;
  const indexes = new Set(file.sources.map(({ index }) => index));
  const plain = file.sources.every(({ value }) => !encryptedRecipients(value));
  return indexes.size === file.documents.length && plain && (!file.path.endsWith('.json') || indexes.size === 0);
}

/** Whether a file that no build uses holds this object alone, so that it can be taken up again. */
function holdsStray({ graph }: Draft, file: SourceFile, id: DocumentId, encrypted: boolean): boolean {
  const [only] = file.documents.length === 1 ? file.sources : [];
  if (!only || only.item !== undefined || (!encrypted && encryptedRecipients(only.value))) return false;
  const isUnused = graph.routesOf(file.path).length + graph.patchUses(file.path) === 0;
  return isUnused && sameKey({ ...only.identity, namespace: only.identity.namespace || id.namespace }, id);
}

/** The routes that a file could be given, innermost first. */
function possibleRoutes(draft: Draft, path: string, id: DocumentId): Route[] {
  const { graph } = draft;
  const governor = graph.governor(path);
  const routes = graph.routesOf(path);
  if (routes.length === 1) return routes;
  const owned = graph.above(path).filter((layer) => draft.owns(layer));
  if (owned.length > 0) return owned.flatMap((layer) => graph.routesFrom(layer));
  const message = `${nameOf(id)} would land in ${governor}, which no single build uses; set another placement`;
  throw new FileProblem('KustomizeConflict', { path, message });
}

async function preview(draft: Draft, id: DocumentId, goal: Goal, route: Route): Promise<Omit<Found, 'source'>> {
  const { group, version, kind, namespace, name } = id;
  const identity = { group, version, kind, namespace, name };
  return { key: identityAfter(identity, route), route, built: await build(draft, goal.wanted, identity, route) };
}

/** The innermost route on which the object stays as it is, or else the first on which it keeps its identity. */
async function chooseRoute(draft: Draft, path: string, id: DocumentId, goal: Goal): Promise<Omit<Found, 'source'>> {
  const previews: Omit<Found, 'source'>[] = [];
  for (const route of possibleRoutes(draft, path, id)) {
    const one = await preview(draft, id, goal, route);
    if (route === PLAIN_ROUTE) return one;
    const [stray] = one.built.applied.filter(({ patch, after }) => !patch.target || !after);
    if (stray) {
      const message = `a patch for another object would also match ${nameOf(id)}; make the patch more specific`;
      throw refusal('KustomizeConflict', `${placeOf(stray.layer, stray.patch.field)}: ${message}`);
    }
    previews.push(one);
  }
  const keepers = previews.filter(
    ({ key, built }) => !built.unmodelled && sameKey({ ...key, namespace: id.namespace && key.namespace }, id),
  );
  const exact = keepers.find((one) => meets(one, { ...goal, wanted: withNamespace(goal.wanted, one.key.namespace) }));
  const chosen = exact ?? keepers[0];
  if (chosen) return chosen;
  const [first = await preview(draft, id, goal, PLAIN_ROUTE)] = previews;
  throw mismatch({ ...first, key: id }, goal);
}

/** Puts a new object into the draft, and into `resources` where a kustomization governs its file. */
export async function addDocument(draft: Draft, id: DocumentId, goal: Goal, encrypted?: string): Promise<Added> {
  const { folder, placement } = draft.catalog;
  const relative = placeObject(id, placement, { encrypted: encrypted !== undefined });
  const isStray = (file: SourceFile): boolean => holdsStray(draft, file, id, encrypted !== undefined);
  const takes = (file: SourceFile): boolean =>
    isStray(file) || (encrypted === undefined && isPlainBundle(file) && draft.graph.routesOf(file.path).length === 1);
  const { path, existing } = await freePath(draft, { directory: folder, relative, key: id }, takes);
  const chosen = await chooseRoute(draft, path, id, goal);

  const fill = (document: JsonObject): SourceFile => {
    if (encrypted !== undefined) return new SourceFile(path, encrypted);
    if (!existing) return SourceFile.of(path, document);
    if (isStray(existing)) return existing.splice(0, document);
    const bundle = existing.append(document);
    if (!path.endsWith('.json')) bundles.add(bundle);
    return bundle;
  };
  draft.put(path, fill(goal.wanted));
  draft.pending = { ...chosen.key, path };
  const layer: Layer | undefined = chosen.route.layers[0];
  if (layer && !layer.members.has(path)) await addResource(draft, layer, path);
  return { ...chosen, path };
}
