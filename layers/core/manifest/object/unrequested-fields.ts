import { type FieldPath, isJsonObject, type Json, type JsonObject, keysOf, valueAt } from '#core/data';
import { listKeyOf } from './list-key.ts';
import { itemStep, type Owner, ownersBelow, ownersOf, ownsWhole } from './managed-fields.ts';
import type { Role } from './managers.ts';
import { childShape, type Shape, shapeOf } from './shape.ts';
import { kindNameOf, member, words } from './values.ts';

// Reads from `managedFields` what admission and controllers added to an object. Where that is in doubt, they did not.

/** A field that none of the object's authors set. */
export interface Unrequested {
  readonly path: FieldPath;
  /** A new file needs it nonetheless, since it may be an author's value that a controller took over. */
  readonly essential?: boolean;
  /** The controllers that own it. Nobody owns what admission adds. */
  readonly managers?: readonly string[];
}

// The API server keeps ten managers that update, and any number that apply.
const MAX_OWNERS = 64;
const HEADER = new Set(['apiVersion', 'kind', 'metadata']);
const MARKED = ['labels', 'annotations', 'finalizers'];
/** Maps that a built-in object has from the start, so that nobody is recorded as having made them. */
const STRUCTS = new Set(
  words('spec template jobTemplate metadata labels annotations resources strategy updateStrategy'),
);
/** Maps of built-in types that are never atomic. Whoever owns one as `{}` sent it empty. */
const GRANULAR = new Set([...STRUCTS, 'securityContext', 'affinity', 'limits', 'requests']);
/** The server allocates these. */
const ALLOCATED = new Set(words('clusterIP clusterIPs ipFamilies'));

/** Whether an owner wrote this map or item as a whole, and did not just edit a field in it. */
function made(owner: Owner): boolean {
  return owner.applies || ownsWhole(owner) || member(owner.fields, '.') !== undefined;
}

function ownMost(owners: readonly Owner[], keys: readonly string[]): boolean {
  return keys.filter((key) => ownersBelow(owners, key).length > 0).length * 2 >= keys.length;
}

/** Whether these managers account for the object. They do not if its creator is missing, or its entry was removed. */
function accountFor(owners: readonly Owner[], live: JsonObject, document: JsonObject): boolean {
  const body = kindNameOf(document) === 'ServiceAccount' ? [] : keysOf(document).filter((key) => !HEADER.has(key));
  const isAccountedFor = (key: string): boolean => {
    const below = ownersBelow(owners, key);
    if (!isJsonObject(document[key]) || below.some(made)) return true;
    // Whoever creates a built-in object owns its defaults too.
    const fields = keysOf(live[key]).filter((field) => !ALLOCATED.has(field));
    return key === 'spec' && shapeOf(document).typed && ownMost(below, fields);
  };
  return owners.length > 0 && ownMost(owners, body) && body.every(isAccountedFor);
}

/** What a Go program adds by reading an object into its own types and writing it back. */
function isHollow(value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isJsonObject(value) ? Object.values(value).every(isHollow) : value === null || value === '';
}

/** An apply records no owner for these. */
function isOnlyEmptyLists(value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isJsonObject(value) && keysOf(value).length > 0 && Object.values(value).every(isOnlyEmptyLists);
}

interface Search {
  /** Whether a field that nobody owns came from admission. */
  readonly isComplete: boolean;
  /** The managers that added to an object that is not theirs. */
  readonly guests: ReadonlyMap<string, Role>;
  /** A default that depends on another field stays when that one changes, and nobody owns it then either. */
  readonly mayHaveOldDefaults: boolean;
  readonly found: Unrequested[];
}

/** Takes a value and its members, of which a file may have only some. */
function takeAll(value: Json, path: FieldPath, owners: readonly Owner[], search: Search, inWhole = false): void {
  const isWhole = inWhole || owners.some(ownsWhole);
  const isCollection = typeof value === 'object' && !isHollow(value);
  // An empty map loses its owners with its last field, and a built-in type has some from the start.
  const isEmptied = owners.length === 0 && isHollow(value);
  const essential = inWhole || isEmptied || (isWhole && (isCollection || path.at(-1) === 'image'));
  search.found.push({ path, essential, managers: owners.map(({ name }) => name) });
  for (const key of keysOf(value)) {
    takeAll(member(value, key) ?? null, [...path, key], isWhole ? owners : ownersBelow(owners, key), search, isWhole);
  }
  if (Array.isArray(value) && (listKeyOf(path, value) || path.at(-1) === 'finalizers'))
    for (const index of value.keys()) search.found.push({ path: [...path, index], essential });
}

function visit(value: Json, path: FieldPath, shape: Shape, owners: readonly Owner[], search: Search): void {
  const isGuest = ({ name }: Owner): boolean => {
    const role = search.guests.get(name);
    return role === 'ignored' || (role === 'controller' && (path[0] === 'metadata' || isHollow(value)));
  };
  const authors = owners.filter((owner) => !isGuest(owner));
  if (authors.length === 0) {
    const mayBeDefault = shape.explicit || (search.mayHaveOldDefaults && typeof shape.default === 'function');
    const isAdmitted = search.isComplete && !mayBeDefault && !isOnlyEmptyLists(value);
    if (owners.length > 0 || isAdmitted) takeAll(value, path, owners, search);
    return;
  }
  const key = String(path.at(-1));
  if (typeof value !== 'object' || (authors.some(ownsWhole) && !(shape.typed && GRANULAR.has(key)))) return;
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries())
      visit(item, [...path, index], childShape(shape, '*'), ownersBelow(owners, itemStep(item)), search);
    return;
  }
  // An edit inside something that was injected makes no sense without the rest of it.
  if (!authors.some(made) && !(shape.typed && STRUCTS.has(key))) return;
  for (const [field, inner] of Object.entries(value ?? {}))
    visit(inner, [...path, field], childShape(shape, field), ownersBelow(owners, field), search);
}

/** The fields of `document`, which is `live` cleaned, that admission or a controller added. */
export function unrequestedFields(
  live: JsonObject,
  document: JsonObject,
  roleOf: (name: string) => Role,
): Unrequested[] {
  const owners = ownersOf(live, []).filter(({ subresource }) => subresource !== 'status');
  if (owners.length === 0 || owners.length > MAX_OWNERS) return [];
  const guests = new Map(
    owners.flatMap(({ name }): [string, Role][] => {
      const role = roleOf(name);
      if (role !== 'controller' && role !== 'ignored') return [];
      const others = owners.filter((other) => other.name !== name);
      return accountFor(others, live, document) ? [[name, role]] : [];
    }),
  );
  if (owners.every(({ name }) => guests.has(name))) guests.clear();
  // An entry names fields as its own version does.
  const isComplete =
    owners.every(({ apiVersion }) => apiVersion === live.apiVersion) && accountFor(owners, live, document);
  const mayHaveOldDefaults = (valueAt(live, ['metadata', 'generation']) ?? 1) !== 1;
  const search: Search = { isComplete, guests, mayHaveOldDefaults, found: [] };
  const body = keysOf(document).filter((key) => !HEADER.has(key));
  for (const path of [...MARKED.map((key) => ['metadata', key]), ...body.map((key) => [key])]) {
    const value = valueAt(document, path);
    const shape = path.reduce(childShape, shapeOf(document));
    if (value !== undefined) visit(value, path, shape, path.reduce(ownersBelow, owners), search);
  }
  return search.found;
}
