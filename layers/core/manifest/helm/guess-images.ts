import { isJsonObject, type JsonObject, keysOf } from '#core/data';
import { splitImage } from '#core/manifest/kustomize';
import { inTypeOf, isScalar, isUnset, replacements } from './guess-scalars.ts';
import { type FieldWords, type Guess, type ValueIndex, wordsOf } from './value-index.ts';

type Image = ReturnType<typeof splitImage>;
/** New values for some keys of an image's map. */
type Settings = Record<string, string>;

const NAME_KEYS = ['repository', 'repo', 'image', 'name', 'imageName'];
const TAG_KEYS = ['tag', 'imageTag', 'version'];
const SHORTEST_DIGEST = 32;
const DIGEST_KEYS = ['digest', 'sha', 'imageDigest'];

const textOf = (map: JsonObject, key: string): string => (isScalar(map[key]) ? String(map[key]) : '');

function holdsName(map: JsonObject, key: string, { name }: Image): boolean {
  return !isUnset(textOf(map, key)) && `/${name}`.endsWith(`/${textOf(map, key)}`);
}

/** The ways to say a new name. What stands before the repository is the registry, which may be set elsewhere. */
function nameSettings(map: JsonObject, key: string, from: Image, to: Image): Settings[] {
  if (from.name === to.name) return [{}];
  const registry = from.name.slice(0, from.name.length - (textOf(map, key) || from.name).length);
  if (registry && to.name.startsWith(registry)) return [{ [key]: to.name.slice(registry.length) }];
  const [, host, rest] = /^([^/]*[.:][^/]*|localhost)\/(.+)$/.exec(to.name) ?? [];
  const split: Settings[] = host && rest ? [{ registry: host, [key]: rest }] : [];
  // Beside a `name`, an empty `repository` stands for the whole of it.
  if (key !== 'repository' && map.repository === '') return [{ repository: to.name }, ...split];
  return registry ? [...split, { registry: '', [key]: to.name }] : [{ [key]: to.name }, ...split];
}

/** The ways to say a new tag and digest. An empty tag stands for the chart's `appVersion`. */
function versionSettings(map: JsonObject, from: Image, to: Image): Settings[] {
  if (from.tag === to.tag && from.digest === to.digest) return [{}];
  const tagKey = TAG_KEYS.find((key) => key in map) ?? 'tag';
  const old = textOf(map, tagKey);
  // A template may put a `v` before the tag, or a variant after it.
  const tags = [replacements(from.tag, to.tag)(old)?.text, to.tag, old ? undefined : to.tag.replace(/^v/, '')];
  const holders = keysOf(map).filter(
    (key) => textOf(map, key).length >= SHORTEST_DIGEST && from.digest.endsWith(textOf(map, key)),
  );
  const digestKey = holders[0] ?? DIGEST_KEYS.find((key) => key in map);
  return [...new Set(tags.filter((tag) => tag !== undefined))].flatMap((tag): Settings[] => {
    const inTag = { [tagKey]: to.digest ? `${tag}@${to.digest}` : tag };
    if (!digestKey || from.digest === to.digest) return [{ [tagKey]: tag }, inTag];
    const apart = [to.digest, to.digest.replace(/^sha256:/, '')].map((digest) => ({
      ...(to.tag && to.tag !== from.tag && { [tagKey]: tag }),
      [digestKey]: digest,
    }));
    return [...apart, inTag];
  });
}

/** The maps that hold an image in parts, with the parts that differ set. */
export function guessImages(
  index: ValueIndex,
  field: FieldWords,
  values: JsonObject,
  old: string,
  now: string,
): Guess[] {
  const [from, to] = [splitImage(old), splitImage(now)];
  const guesses: Guess[] = [];
  for (const { path, value } of [{ path: [], value: values }, ...index.spots]) {
    const name = wordsOf(String(path.at(-1) ?? ''));
    if (isUnset(value) && name.at(-1) === 'tag' && from.name === to.name)
      guesses.push({ edits: [{ path, to: to.tag }], score: 2 + index.score(path, field) });
    if (!isJsonObject(value)) continue;
    const held = NAME_KEYS.find((key) => holdsName(value, key, from));
    // One component's image, when it is empty, falls back to the chart's.
    const isOverride = name.includes('image') && NAME_KEYS.every((key) => isUnset(value[key]));
    if (!held && !isOverride) continue;
    const score = (held ? 8 : 1) + index.score(path, field);
    const versions = versionSettings(value, from, to);
    const ways = nameSettings(value, held ?? 'repository', from, to).flatMap((one) =>
      versions.map((other) => ({ ...one, ...other })),
    );
    for (const [rank, settings] of ways.entries()) {
      const edits = Object.entries(settings)
        .filter(([key, text]) => text !== textOf(value, key) || (key === 'registry' && !(key in value)))
        .map(([key, text]) => ({ path: [...path, key], to: inTypeOf(value[key], text) }));
      guesses.push({ edits, score: score - rank });
    }
  }
  return guesses;
}
