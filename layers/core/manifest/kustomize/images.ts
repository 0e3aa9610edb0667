import { isJsonObject, type Json, type JsonObject, textAt } from '#core/data';
import type { ImageEntry } from './kustomization.ts';
import { matchesPattern, NotModelled } from './pattern.ts';

const IMAGE_VOLUME = /^\/spec(\/template\/spec)?\/volumes\/[^/]+\/image\/reference$/;
const CONTAINER_IMAGE = /\/(containers|initContainers)\/\[[^/]*\]\/image$/;

type Visit = (image: string, path: string) => string;

/** A path here names list items by their `name`, so that it still means the same container after the list changed. */
function mapImages(value: Json, path: string, visit: Visit): Json {
  if (typeof value === 'string')
    return CONTAINER_IMAGE.test(path) || IMAGE_VOLUME.test(path) ? visit(value, path) : value;
  if (Array.isArray(value)) {
    const label = (item: Json, index: number): string => textAt(item, ['name'])?.replaceAll('/', '|') ?? String(index);
    return value.map((item, index) => mapImages(item, `${path}/[${label(item, index)}]`, visit));
  }
  return isJsonObject(value) ? mapImagesBelow(value, path, visit) : value;
}

function mapImagesBelow(map: JsonObject, path: string, visit: Visit): JsonObject {
  if (path === '' && map.kind === 'CustomResourceDefinition') return map;
  return Object.fromEntries(Object.entries(map).map(([key, item]) => [key, mapImages(item, `${path}/${key}`, visit)]));
}

/** The images that an `images` entry can reach, by path. */
export function imagesOf(document: JsonObject): Map<string, string> {
  const images = new Map<string, string>();
  mapImagesBelow(document, '', (image, path) => {
    images.set(path, image);
    return image;
  });
  return images;
}

function splitImage(image: string): { name: string; tag: string; digest: string } {
  const [, name = image, tag = '', digest = ''] = /^((?:[^/]+\/)?[^:@]*)(?::([^@]*))?(?:@(.*))?$/.exec(image) ?? [];
  return { name, tag, digest };
}

/** The image after an entry, or `undefined` if the entry is not about it. */
export function rewriteImage(image: string, entry: ImageEntry): string | undefined {
  const old = splitImage(image);
  const forms = [old.name, `${old.name}:${old.tag}`, image];
  if (!/^[\w.{}-]*$/.test(old.tag) || !forms.some((text) => matchesPattern(entry.name, text))) return undefined;
  if (entry.tagSuffix) throw new NotModelled('`tagSuffix`');
  const { tag, digest } = entry.newTag || entry.digest ? { tag: entry.newTag, digest: entry.digest } : old;
  return `${entry.newName || old.name}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}

/** Applies `images`. */
export function setImages(document: JsonObject, entries: readonly ImageEntry[]): JsonObject {
  if (entries.length === 0) return document;
  return mapImagesBelow(document, '', (image) =>
    entries.reduce((now, entry) => rewriteImage(now, entry) ?? now, image),
  );
}

/** The entry that turns `input` into `wanted`, keeping what still holds of an existing one. */
export function imageEntryFor(input: string, wanted: string, existing: JsonObject = {}): JsonObject {
  const from = splitImage(input);
  const to = splitImage(wanted);
  const pinned = existing.newTag || existing.digest || from.tag !== to.tag || from.digest !== to.digest;
  const entry: JsonObject = { name: from.name, ...existing };
  const fields = {
    newName: from.name !== to.name || existing.newName === to.name ? to.name : '',
    newTag: pinned ? to.tag : '',
    digest: pinned ? to.digest : '',
  };
  for (const [field, value] of Object.entries(fields)) {
    if (value) entry[field] = value;
    else delete entry[field];
  }
  return entry;
}
