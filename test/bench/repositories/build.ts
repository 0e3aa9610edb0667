// What a folder gives, by the real kustomize and another YAML parser than Backflow's.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { parseAllDocuments } from 'yaml';

const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
/** kubectl reads YAML 1.1, without times and base 60. */
const AS_KUBECTL = {
  version: '1.1' as const,
  uniqueKeys: false,
  logLevel: 'silent' as const,
  maxAliasCount: -1,
  customTags: (tags) => tags.filter(({ tag, format }) => !tag.endsWith('timestamp') && format !== 'TIME'),
};

// Most documents of a build are the same as in the last one.
const parsed = new LRUCache<string, object[]>({ maxSize: 64 << 20, sizeCalculation: (_, text) => text.length + 1 });

function objectsOf(value) {
  if (!value?.kind?.endsWith?.('List') || !Array.isArray(value.items))
    return value?.apiVersion && value.kind && value.metadata?.name ? [value] : [];
  const header = { apiVersion: value.apiVersion, kind: value.kind.slice(0, -4) };
  return value.items.flatMap((item) => objectsOf({ ...header, ...item }));
}

export function parseObjects(text: string) {
  return text.split(/^---\n/m).flatMap((part) => {
    if (!parsed.has(part)) {
      const documents = parseAllDocuments(part, AS_KUBECTL).filter(({ errors }) => errors.length === 0);
      parsed.set(
        part,
        documents.flatMap((document) => objectsOf(document.toJS(AS_KUBECTL))),
      );
    }
    return parsed.get(part);
  });
}

export function isKustomized(directory: string) {
  return KUSTOMIZATIONS.some((name) => existsSync(join(directory, name)));
}

/** As Flux builds a directory. Throws kustomize's words. `without` are directories to leave out. */
export function build(directory: string, without: readonly string[]) {
  if (isKustomized(directory)) {
    const args = ['build', '--load-restrictor=LoadRestrictionsNone', directory];
    const options = { maxBuffer: 1 << 28, timeout: 60_000, stdio: 'pipe' } as const;
    return parseObjects(execFileSync('kustomize', args, options).toString());
  }
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    const path = join(directory, entry.name);
    if (entry.isFile()) return /\.(ya?ml|json)$/.test(path) ? parseObjects(readFileSync(path, 'utf8')) : [];
    const isLeftOut = !entry.isDirectory() || without.includes(path) || existsSync(join(path, 'Chart.yaml'));
    return isLeftOut ? [] : build(path, without);
  });
}
