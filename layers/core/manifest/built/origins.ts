import { groupBy } from '#core/data';
import type { Identity, Key } from '#core/manifest/kustomize';
import { withoutHash } from './hashes.ts';

// Kustomize can say where each object comes from, but then its time grows with the square of the number of patches:
// 15 s in place of 1 s for 50 patches and 200 objects. So objects are traced by name. A wrong guess costs a build.

/** A document or generator on one of its routes. */
export interface Origin {
  readonly path: string;
  readonly declared: Identity;
  readonly generated: boolean;
  /** The directories of the kustomizations that include it, innermost first. */
  readonly through: readonly string[];
}

/** An origin, and the identity that its route is likely to give it. */
export interface Declaration extends Origin {
  readonly expected: Key;
}

const typeOf = ({ group, kind }: Key): string => `${group}/${kind}`;

/** How well a declaration explains a built name, the surest first. Transformers can add to a name, or move it. */
const FITS: readonly ((key: Key, one: Declaration, name: string) => boolean)[] = [
  ({ namespace }, { expected }, name) => expected.name === name && expected.namespace === namespace,
  (_key, { expected }, name) => expected.name === name,
  (_key, { declared }, name) => name.includes(declared.name),
];

function traceType(keys: readonly Key[], declarations: readonly Declaration[], origins: Map<Key, Origin>): void {
  const byName = groupBy(declarations, ({ expected }) => withoutHash(expected.name));
  const free = new Set(declarations.toSorted((a, b) => b.declared.name.length - a.declared.name.length));
  for (const fits of FITS) {
    for (const key of keys.filter((one) => !origins.has(one))) {
      const candidates = fits === FITS.at(-1) ? [...free] : (byName.get(withoutHash(key.name)) ?? []);
      const found = candidates.find(
        (one) => free.has(one) && fits(key, one, one.generated ? withoutHash(key.name) : key.name),
      );
      if (!found) continue;
      origins.set(key, found);
      free.delete(found);
    }
  }
  // A patch can give an object any name.
  const [key, another] = keys.filter((one) => !origins.has(one));
  const [last] = free;
  if (key && !another && last && free.size === 1) origins.set(key, last);
}

/** The origin of each built object that has a likely one. Earlier declarations win. */
export function traceOrigins(keys: readonly Key[], declarations: readonly Declaration[]): Map<Key, Origin> {
  const declared = groupBy(declarations, ({ expected }) => typeOf(expected));
  const origins = new Map<Key, Origin>();
  for (const [type, own] of groupBy(keys, typeOf)) traceType(own, declared.get(type) ?? [], origins);
  return origins;
}
