import { type Json, sameJson } from '#core/data';
import { fileAndLine, type Layer, REFERRERS } from '#core/manifest/kustomize';
import type { FolderEdit } from './folder-edit.ts';
import type { Key } from './locations.ts';
import { refusal } from './refusal.ts';
import { keysInAllNamespaces, nameOf, resolve, sameKey } from './resolve.ts';

/** Matches the `group/kind` of types that are known to hold no container image. */
const WITHOUT_IMAGES = /^(|rbac\.authorization\.k8s\.io|apiextensions\.k8s\.io)\/(?!Pod|ReplicationController)/;

function settingChanged(before: FolderEdit, layer: Layer, field: 'images' | 'replicas'): boolean {
  return !sameJson(layer.settings[field], before.graph.layers.get(layer.directory)?.settings[field]);
}

/** The objects whose build an edit to `subject` may change: through a shared entry, a patch or a reference. */
async function possiblyAffected(before: FolderEdit, after: FolderEdit, subject: Key, layer: Layer): Promise<Key[]> {
  const { catalog } = before;
  const changed = [...after.graph.layers.values()].filter((now) => now !== before.graph.layers.get(now.directory));
  const imageLayers = changed.filter((now) => settingChanged(before, now, 'images')).map(({ file }) => file);
  const unknown = catalog.findings.opaque.find(({ layers }) => layers.some((file) => imageLayers.includes(file)));
  if (unknown)
    throw refusal('KustomizeUnsupported', `${unknown.message} (they may share an image with ${nameOf(subject)})`);

  const scaled = changed.some((now) => settingChanged(before, now, 'replicas'));
  const setsNamespace = [...after.graph.layers.values()].some(({ settings }) => settings.namespace);
  const referrers: string[] = REFERRERS.filter(
    ({ refersTo }) => setsNamespace && subject.group === '' && refersTo === subject.kind,
  ).map(({ kind }) => kind);
  const patched = [layer, ...changed].some(({ patches }) => patches.length > 0);
  const keys = patched ? keysInAllNamespaces(before, subject) : [];
  if (imageLayers.length === 0 && !scaled && referrers.length === 0) return keys;

  if (!catalog.locations.complete) await catalog.rescan();
  const usesImages = (key: Key, paths: string[]): boolean =>
    !WITHOUT_IMAGES.test(`${key.group}/${key.kind}`) &&
    paths.some((path) =>
      before.graph.routesOf(path).some(({ steps }) => steps.some(({ file }) => imageLayers.includes(file))),
    );
  for (const [key, paths] of catalog.locations.entries()) {
    const reached = referrers.includes(key.kind) || (scaled && key.name === subject.name);
    if (reached || (imageLayers.length > 0 && usesImages(key, paths))) keys.push(key);
  }
  return keys;
}

async function builtDocuments(edit: FolderEdit, key: Key): Promise<Json[]> {
  return (await resolve(edit, key)).map(({ built }) => built.dropped ?? built.document);
}

/** Refuses an edit that would change what the build gives for any object but `subject`. */
export async function checkSideEffects(
  before: FolderEdit,
  after: FolderEdit,
  subject: Key,
  layer: Layer,
): Promise<void> {
  const keys = (await possiblyAffected(before, after, subject, layer)).filter((key) => !sameKey(key, subject));
  const { files, locations } = before.catalog;
  await files.prefetch(keys.flatMap((key) => locations.paths(key)));
  for (const key of keys) {
    if (sameJson(await builtDocuments(before, key), await builtDocuments(after, key))) continue;
    const edited = [...after.graph.layers.values()].find(({ file }) => after.changes.has(file)) ?? layer;
    const field = (['images', 'replicas'] as const).find((name) => settingChanged(before, edited, name));
    const fix = field ? `set ${field} in each object instead of the shared entry` : 'make the change in Git';
    const message = `the change to ${nameOf(subject)} would also change ${nameOf(key)}; ${fix}`;
    throw refusal('KustomizeConflict', `${fileAndLine(edited, field ?? 'resources')}: ${message}`);
  }
}
