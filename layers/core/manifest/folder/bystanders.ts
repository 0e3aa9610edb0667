import { type Json, sameJson } from '#core/data';
import { type Layer, placeOf, REFERRERS } from '#core/manifest/kustomize';
import type { Draft } from './draft.ts';
import type { Key } from './locations.ts';
import { refusal } from './refusal.ts';
import { nameOf, namesakesOf, resolve, sameKey } from './resolve.ts';

const WITHOUT_IMAGES = /^(|rbac\.authorization\.k8s\.io|apiextensions\.k8s\.io)\/(?!Pod|ReplicationController)/;

function settingChanged(before: Draft, layer: Layer, field: 'images' | 'replicas'): boolean {
  return !sameJson(layer.settings[field], before.graph.layers.get(layer.directory)?.settings[field]);
}

/** The objects other than `subject` that the difference between two drafts can reach. */
async function withinReach(before: Draft, after: Draft, subject: Key, layer: Layer): Promise<Key[]> {
  const { catalog } = before;
  const changed = [...after.graph.layers.values()].filter((now) => now !== before.graph.layers.get(now.directory));
  const imagesAt = changed.filter((now) => settingChanged(before, now, 'images')).map(({ file }) => file);
  const opaque = catalog.facts.opaque.find(({ layers }) => layers.some((file) => imagesAt.includes(file)));
  if (opaque)
    throw refusal('KustomizeUnsupported', `${opaque.message} (they may share an image with ${nameOf(subject)})`);

  const scaled = changed.some((now) => settingChanged(before, now, 'replicas'));
  const moves = subject.group === '' && [...after.graph.layers.values()].some(({ settings }) => settings.namespace);
  const referrers: string[] = REFERRERS.filter(({ refersTo }) => moves && refersTo === subject.kind).map(
    ({ kind }) => kind,
  );
  const keys =
    changed.some(({ patches }) => patches.length > 0) || layer.patches.length > 0 ? namesakesOf(before, subject) : [];
  if (imagesAt.length === 0 && !scaled && referrers.length === 0) return keys;

  if (!catalog.locations.complete) await catalog.rescan();
  const usesImages = (key: Key, paths: string[]): boolean =>
    !WITHOUT_IMAGES.test(`${key.group}/${key.kind}`) &&
    paths.some((path) =>
      before.graph.routesOf(path).some(({ steps }) => steps.some(({ file }) => imagesAt.includes(file))),
    );
  for (const [key, paths] of catalog.locations.entries()) {
    const reached = referrers.includes(key.kind) || (scaled && key.name === subject.name);
    if (reached || (imagesAt.length > 0 && usesImages(key, paths))) keys.push(key);
  }
  return keys;
}

async function outcome(draft: Draft, key: Key): Promise<Json[]> {
  return (await resolve(draft, key)).map(({ built }) => built.dropped ?? built.document);
}

/** Refuses an edit that would change what the build gives for any object but `subject`. */
export async function checkBystanders(before: Draft, after: Draft, subject: Key, layer: Layer): Promise<void> {
  const keys = (await withinReach(before, after, subject, layer)).filter((key) => !sameKey(key, subject));
  await before.getAll(keys.flatMap((key) => before.catalog.locations.paths(key)));
  for (const key of keys) {
    if (sameJson(await outcome(before, key), await outcome(after, key))) continue;
    const edited = [...after.graph.layers.values()].find(({ file }) => after.changes.has(file)) ?? layer;
    const field = (['images', 'replicas'] as const).find((name) => settingChanged(before, edited, name));
    const fix = field ? `set ${field} in each object instead of the shared entry` : 'make the change in Git';
    const message = `the change to ${nameOf(subject)} would also change ${nameOf(key)}; ${fix}`;
    throw refusal('KustomizeConflict', `${placeOf(edited, field ?? 'resources')}: ${message}`);
  }
}
