import { isJsonObject, type Json, type JsonObject, textAt } from '#core/data';
import type { ImageEntry } from './kustomization.ts';
import { matchesPattern } from './pattern.ts';

const IMAGE_VOLUME = /^\/spec(\/template\/spec)?\/volumes\/[^/]+\/image\/reference$/;
const CONTAINER_IMAGE = /\/(containers|initContainers)\/\[[^/]*\]\/image$/;

/** The images that an `images` entry can reach. A path names list items by their `name`. */
export function imagesOf(document: JsonObject): Map<string, string> {
  const images = new Map<string, string>();
  function visit(value: Json, path: string): void {
    if (typeof value === 'string' && (CONTAINER_IMAGE.test(path) || IMAGE_VOLUME.test(path))) images.set(path, value);
    else if (isJsonObject(value)) for (const [key, item] of Object.entries(value)) visit(item, `${path}/${key}`);
    else if (Array.isArray(value)) {
      for (const [index, item] of value.entries())
        visit(item, `${path}/[${textAt(item, ['name'])?.replaceAll('/', '|') ?? index}]`);
    }
  }
  if (document.kind !== 'CustomResourceDefinition') visit(document, '');
  return images;
}

export function splitImage(image: string): { name: string; tag: string; digest: string } {
  const [, name = image, tag = '', digest = ''] = /^((?:[^/]+\/)?[^:@]*)(?::([^@]*))?(?:@(.*))?$/.exec(image) ?? [];
  return { name, tag, digest };
}

/** An image without its tag and digest. */
export function imageName(image: string): string {
  return splitImage(image).name;
}

/** The image after an entry, leaving `tagSuffix` aside, or `undefined` if the entry is not about it. */
export function rewriteImage(image: string, entry: ImageEntry): string | undefined {
  const old = splitImage(image);
  const forms = [old.name, `${old.name}:${old.tag}`, image];
  if (!/^[\w.{}-]*$/.test(old.tag) || !forms.some((text) => matchesPattern(entry.name, text))) return undefined;
  const { tag, digest } = entry.newTag || entry.digest ? { tag: entry.newTag, digest: entry.digest } : old;
  return `${entry.newName || old.name}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}

/** The entry that turns `input` into `wanted`, keeping what still holds of an existing one. */
export function imageEntryFor(input: string, wanted: string, { tagSuffix, ...existing }: JsonObject = {}): JsonObject {
  const from = splitImage(input);
  const to = splitImage(wanted);
  const pinned = tagSuffix || existing.newTag || existing.digest || from.tag !== to.tag || from.digest !== to.digest;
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
