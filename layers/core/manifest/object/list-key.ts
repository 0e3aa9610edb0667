import { type FieldPath, isJsonObject, type Json } from '#core/data';
import { member } from './values.ts';

const BY_NAME = [['name']];

/** Possible keys by the name of the list, best first. Only the first field of a key has to be present. */
const CANDIDATES: ReadonlyMap<string | number | undefined, string[][]> = new Map([
  ['ports', [['name'], ['containerPort'], ['port'], ['containerPort', 'protocol'], ['port', 'protocol']]],
  ['volumeMounts', [['mountPath']]],
  ['volumeDevices', [['devicePath']]],
  ['hostAliases', [['ip']]],
  ['topologySpreadConstraints', [['topologyKey'], ['topologyKey', 'whenUnsatisfiable']]],
  ['subjects', [['name'], ['name', 'kind', 'namespace']]],
  ['ownerReferences', [['uid']]],
  ['conditions', [['type']]],
  ['items', [['path'], ['name']]],
  ['paths', [['path']]],
  ['rules', [['name'], ['host'], ['alert'], ['record']]],
  ['tolerations', [['key'], ['key', 'effect']]],
  ['matchExpressions', [['key']]],
]);

/** Lists with a key whose order means nothing. Any other list's order might, so it is followed. */
const UNORDERED: ReadonlySet<string | number | undefined> = new Set([
  'volumes',
  'ports',
  'subjects',
  'tolerations',
  'matchExpressions',
  'topologySpreadConstraints',
]);

function isKeyValue(value: Json | undefined): boolean {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
}

/** The values of an item's key fields, as in `web` or `53/UDP`. */
export function itemLabel(item: Json | undefined, key: string[]): string {
  const values = key.map((field) => member(item, field) ?? (field === 'protocol' ? 'TCP' : ''));
  return values.map((value) => (isKeyValue(value) ? String(value) : '')).join('/');
}

/** The first natural key that tells the items apart within each of `lists`. */
export function sharedListKey(path: FieldPath, lists: Json[][]): string[] | undefined {
  return (CANDIDATES.get(path.at(-1)) ?? BY_NAME).find((key) =>
    lists.every(
      (items) =>
        items.every((item) => isJsonObject(item) && isKeyValue(member(item, key[0] ?? ''))) &&
        new Set(items.map((item) => itemLabel(item, key))).size === items.length,
    ),
  );
}

/** The fields that tell the items of the list at `path` apart, if any do. An item may lack all but the first. */
export function listKeyOf(path: FieldPath, items: Json[]): string[] | undefined {
  return items.length === 0 ? undefined : sharedListKey(path, [items])?.slice();
}

/** The natural key of each item, if the list has one. */
export function labelItems(path: FieldPath, items: Json[]): string[] | undefined {
  const key = listKeyOf(path, items);
  return key && items.map((item) => itemLabel(item, key));
}

export function orderMatters(path: FieldPath): boolean {
  return !UNORDERED.has(path.at(-1));
}
