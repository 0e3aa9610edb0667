// Whether a folder gives what it gave before, with one edit.
import { apiGroupOf } from '#core/data';
import { type Edit, withEdit } from './edits.ts';

const HASH_SUFFIX = /-[2456789bcdfghkmt]{10}\b/g;

/** Without nulls, which the API server drops, and without the hashes that change with a generated object. */
function normalized(object) {
  const tidy = (_key, value) => (typeof value === 'string' ? value.replace(HASH_SUFFIX, '') : (value ?? undefined));
  return JSON.parse(JSON.stringify(object, tidy));
}

export function keyOf({ apiVersion, kind, metadata: { namespace = '', name } }) {
  return `${kind}.${apiGroupOf(apiVersion)} ${namespace}/${String(name).replace(HASH_SUFFIX, '')}`;
}

export function firstDifference(wanted, found, path = ''): string | undefined {
  if (wanted === found) return undefined;
  const areContainers = [wanted, found].every((value) => value && typeof value === 'object');
  if (!areContainers || Array.isArray(wanted) !== Array.isArray(found)) {
    const show = (value) => JSON.stringify(value)?.slice(0, 120) ?? 'nothing';
    return `${path || 'the object'}: wanted ${show(wanted)}, found ${show(found)}`;
  }
  for (const key of new Set([...Object.keys(wanted), ...Object.keys(found)])) {
    const difference = firstDifference(wanted[key], found[key], `${path}.${key}`);
    if (difference) return difference;
  }
  return undefined;
}

/** What is wrong with the build `after`, if anything. */
export function wrongIn(before, after, editedKey: string, edit: Edit) {
  const edited = (object) => withEdit(edit.implied ? withEdit(object, edit.implied) : object, edit);
  const wanted = new Map(before.map((one) => [keyOf(one), keyOf(one) === editedKey ? edited(one) : one]));
  const found = new Map(after.map((one) => [keyOf(one), one]));
  if (before.length !== after.length) return `the folder gave ${before.length} objects, and now gives ${after.length}`;
  for (const [key, object] of wanted) {
    if (object === found.get(key)) continue;
    const difference = firstDifference(normalized(object), found.has(key) ? normalized(found.get(key)) : undefined);
    if (difference) return key === editedKey ? difference : `another object changed, ${key} ${difference}`;
  }
  return undefined;
}
