import { canonicalJson, digest, type FieldPath, type Json, textAt, valueAt } from '#core/data';
import { identityOf } from '#core/manifest/kustomize';
import { itemLabel, sharedListKey } from '#core/manifest/object';

type KeyOf = (item: Json) => string;

/** Names an object whatever its version. Empty for a document that is none. */
export function documentKey(document: Json): string {
  const identity = identityOf(document);
  if (!identity) return '';
  const { group, kind, namespace, name } = identity;
  return [group ? `${kind}.${group}` : kind, namespace, name].filter(Boolean).join('/');
}

/** Keys are shown in conflicts, so content that may be secret is hashed. */
function kustomizationKey(item: Json): string {
  if (typeof item === 'string') return item.includes('\n') ? digest(item) : item.replace(/=.*/, '');
  const name = textAt(item, ['name']);
  if (name !== undefined) return [textAt(item, ['namespace']), name].filter(Boolean).join('/');
  const target = valueAt(item, ['target']);
  return textAt(item, ['path']) ?? (target ? canonicalJson(target) : digest(item));
}

function operationKey(item: Json): string | undefined {
  const [op, path] = [textAt(item, ['op']), textAt(item, ['path'])];
  if (op === undefined || path === undefined) return undefined;
  return path.endsWith('/-') ? `${path} ${digest(item)}` : `${op} ${path}`;
}

/** What tells the items of these versions of a list apart, unless only their place does. */
export function itemKeyOf(path: FieldPath, lists: Json[][], inKustomization: boolean): KeyOf | undefined {
  const items = lists.flat();
  if (items.every(documentKey)) return documentKey;
  if (items.every(operationKey)) return (item) => operationKey(item) ?? '';
  if (inKustomization || path.at(-1) === 'finalizers') return kustomizationKey;
  const key = sharedListKey(path, lists);
  return key && ((item) => itemLabel(item, key));
}
