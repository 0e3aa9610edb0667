import type { JsonObject } from '#core/data';
import {
  type Built,
  buildObject,
  followNamespaces,
  type Identity,
  identityAfter,
  notModelledAt,
  type Route,
  refersTo,
} from '#core/manifest/kustomize';
import type { FolderEdit } from './folder-edit.ts';
import type { Key } from './locations.ts';
import type { Source } from './source-file.ts';

/** A document on one of its routes, and what the build makes of it. */
export interface Found {
  readonly key: Key;
  readonly source: Source;
  readonly route: Route;
  readonly built: Built;
}

export function sameKey(a: Key, b: Key): boolean {
  return a.name === b.name && a.namespace === b.namespace && a.kind === b.kind && a.group === b.group;
}

export function nameOf({ kind, namespace, name }: Key): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** The identities that an object can have in each of the namespaces that its type is found in. */
export function keysInAllNamespaces(edit: FolderEdit, { group, kind, name }: Omit<Key, 'namespace'>): Key[] {
  return edit.catalog.locations.namespaces({ group, kind }).map((namespace) => ({ group, kind, namespace, name }));
}

/** The identities that each core object of this kind and name has had, in the same build as `route`. */
async function historiesIn(edit: FolderEdit, route: Route, kind: string, name: string): Promise<Identity[][]> {
  const histories: Identity[][] = [];
  const keys = keysInAllNamespaces(edit, { group: '', kind, name });
  if (edit.newObject?.kind === kind && edit.newObject.name === name) keys.push(edit.newObject);
  for (const key of keys) {
    for (const { built, route: other } of await resolve(edit, key)) {
      if (!built.dropped && other.layers.at(-1) === route.layers.at(-1)) histories.push(built.history);
    }
  }
  return histories;
}

/** What the build makes of a document on a route, with its references to other objects. */
export async function build(edit: FolderEdit, value: JsonObject, identity: Identity, route: Route): Promise<Built> {
  const built = buildObject(value, identity, route);
  const root = route.layers.at(-1);
  if (!root || built.dropped) return built;
  const current = built.history.at(-1) ?? identity;
  const followed = await followNamespaces(built.document, current, (kind, name) =>
    historiesIn(edit, route, kind, name),
  );
  if (followed) built.document = followed;
  else built.unmodelled ??= notModelledAt(root, 'resources', 'a reference that could mean several objects');
  built.unmodelled ??= edit.catalog.findings.renamed.find(
    ({ root: file, kind, namespace, name }) =>
      file === root.file &&
      (!namespace || !current.namespace || namespace === current.namespace || kind === 'ServiceAccount') &&
      refersTo(built.document, kind, name),
  )?.message;
  return built;
}

/** Every document that has exactly this identity in a build, including those that a patch deletes. */
export async function resolve(edit: FolderEdit, key: Key): Promise<Found[]> {
  const { locations, findings, exclusions } = edit.catalog;
  const paths = locations.paths(key);
  if (edit.newObject && sameKey(edit.newObject, key)) paths.push(edit.newObject.path);
  const found: Found[] = [];
  for (const path of new Set(paths)) {
    const routes = edit.graph.routesOf(path).filter((route) => route.layers.length > 0 || !exclusions.reason(path));
    if (routes.length === 0 || findings.broken.some((broken) => broken.path === path)) continue;
    if (findings.filtered.some((file) => file.hidden && file.path === path)) continue;
    for (const source of (await edit.get(path))?.sources ?? []) {
      if (source.identity.kind !== key.kind) continue;
      for (const route of routes) {
        if (!sameKey(identityAfter(source.identity, route), key)) continue;
        found.push({ key, source, route, built: await build(edit, source.value, source.identity, route) });
      }
    }
  }
  return found;
}
