import { type JsonObject, keysOf, valueAt } from '#core/data';
import { SopsError } from './cipher.ts';
import { type KeyPath, mapLeaves } from './leaves.ts';

/** Which values are encrypted, and the entry in the `sops` map that tells a reader the same. */
export interface Scope {
  setting: { encrypted_regex: string } | { unencrypted_regex: string };
  covers(path: KeyPath): boolean;
}

const ENVELOPE = ['apiVersion', 'kind', 'metadata'];
const SECRET_FIELDS = ['data', 'stringData'];
/** Annotations that kustomize, Flux or Argo CD act on, and may read before anything is decrypted. */
const SETTING =
  /^(?:kustomize\.toolkit\.fluxcd\.io|argocd\.argoproj\.io|config\.kubernetes\.io|kustomize\.config\.k8s\.io)\//;

function pattern(keys: string[]): string {
  return `^(${keys.map((key) => key.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|')})$`;
}

// SOPS tests its pattern against each key of a path, at any depth, so a rule can catch more than was meant.
function only(keys: string[]): Scope {
  const names = new Set(keys);
  return { setting: { encrypted_regex: pattern([...names]) }, covers: (path) => path.some((key) => names.has(key)) };
}

function allBut(keys: string[]): Scope {
  return { setting: { unencrypted_regex: pattern(keys) }, covers: (path) => !path.some((key) => keys.includes(key)) };
}

function isIdentity([field, key]: KeyPath): boolean {
  return field === 'metadata' ? key === 'name' || key === 'namespace' : field === 'apiVersion' || field === 'kind';
}

/**
 * Covers a Secret's data, every field of another type but its `apiVersion`, `kind` and `metadata`, and annotations,
 * where tools keep copies of the whole object. It leaves plain what kustomize needs to tell objects apart.
 */
export function scopeOf(document: JsonObject): Scope {
  const isSecret = document.apiVersion === 'v1' && document.kind === 'Secret';
  const fields = isSecret ? SECRET_FIELDS : Object.keys(document).filter((key) => !ENVELOPE.includes(key));
  const annotations = keysOf(valueAt(document, ['metadata', 'annotations'])).filter((key) => !SETTING.test(key));
  const isSensitive = ([field = '', section, key = '']: KeyPath): boolean =>
    field === 'metadata' ? section === 'annotations' && !SETTING.test(key) : fields.includes(field);

  // Annotations are named one by one where possible, so that an overlay can add plain ones beside them.
  let scopes = [only([...fields, ...annotations]), only([...fields, 'annotations']), allBut(ENVELOPE)];
  mapLeaves(document, (_leaf, path) => {
    if (isSensitive(path)) scopes = scopes.filter((scope) => scope.covers(path));
    if (isIdentity(path)) scopes = scopes.filter((scope) => !scope.covers(path));
    return undefined;
  });
  if (scopes[0]) return scopes[0];
  throw new SopsError(
    'EncryptionFailed',
    'SOPS cannot encrypt the top-level field "name" or "namespace" of this object and all its other values while ' +
      'leaving its metadata.name readable; ignore its annotations, or leave the type out of the rule',
  );
}
