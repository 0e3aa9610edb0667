import * as z from 'zod';
import type { Identity } from '#core/manifest/kustomize';
import { fileStem } from '#core/paths';

/** An object's identity in the build, without its version. */
export type Key = Omit<Identity, 'version'>;

// Control characters, which no path that Backflow writes has.
const NAME = '\0';
const NAMESPACE = '\u0001';
const MAX_CONVENTIONS = 8;
const MIN_FOLLOWERS = 3;

const texts = z.array(z.string());
export const packedLocationsSchema = z.array(
  z.object({ type: z.string(), namespaces: texts, conventions: texts, others: z.array(z.tuple([z.string(), texts])) }),
);
type PackedLocations = z.infer<typeof packedLocationsSchema>;

interface TypeLocations {
  namespaces: Set<string>;
  /** Paths with the name and namespace left open. Files that follow one need not be in `paths`. */
  conventions: string[];
  /** By `namespace/name`. */
  paths: Map<string, string[]>;
}

const typeOf = ({ group, kind }: Pick<Key, 'group' | 'kind'>): string => `${group}/${kind}`;
const slotOf = ({ namespace, name }: Key): string => `${namespace}/${name}`;

function split(text: string): [string, string] {
  const slash = text.indexOf('/');
  return [text.slice(0, slash), text.slice(slash + 1)];
}

function conventionOf(path: string, slot: string): string {
  const [namespace, name] = split(slot);
  const stem = fileStem(name);
  const at = path.lastIndexOf(stem, path.replace(/(\.sops)?\.\w+$/, '').length - stem.length);
  const open = at === -1 ? path : `${path.slice(0, at)}${NAME}${path.slice(at + stem.length)}`;
  const segments = open.split('/');
  const level = namespace ? segments.lastIndexOf(namespace) : -1;
  return (level === -1 ? segments : segments.with(level, NAMESPACE)).join('/');
}

function follow(convention: string, slot: string): string {
  const [namespace, name] = split(slot);
  return convention.replace(NAMESPACE, fileStem(namespace)).replace(NAME, () => fileStem(name));
}

/** The files in which to look for each object. A file may be named in vain, but none is missed. */
export class Locations {
  /** Whether every object is listed. After `unpack`, those that follow a convention are not. */
  readonly complete: boolean;
  readonly #types = new Map<string, TypeLocations>();

  constructor(packed?: PackedLocations) {
    this.complete = !packed;
    for (const { type, namespaces, conventions, others } of packed ?? []) {
      this.#types.set(type, { namespaces: new Set(namespaces), conventions, paths: new Map(others) });
    }
  }

  add(key: Key, path: string): void {
    const type: TypeLocations = this.#types.get(typeOf(key)) ?? {
      namespaces: new Set(),
      conventions: [],
      paths: new Map(),
    };
    this.#types.set(typeOf(key), type);
    type.namespaces.add(key.namespace);
    const paths = type.paths.get(slotOf(key)) ?? [];
    if (!paths.includes(path)) type.paths.set(slotOf(key), [...paths, path]);
  }

  delete(key: Key, path: string): void {
    const all = this.#types.get(typeOf(key))?.paths;
    const rest = all?.get(slotOf(key))?.filter((other) => other !== path) ?? [];
    if (rest.length > 0) all?.set(slotOf(key), rest);
    else all?.delete(slotOf(key));
  }

  paths(key: Key): string[] {
    const type = this.#types.get(typeOf(key));
    if (!type?.namespaces.has(key.namespace)) return [];
    const slot = slotOf(key);
    return [...(type.paths.get(slot) ?? []), ...type.conventions.map((convention) => follow(convention, slot))];
  }

  /** The namespaces that one type's documents name, or all documents; `''` is among them if some name none. */
  namespaces(type?: Pick<Key, 'group' | 'kind'>): string[] {
    if (type) return [...(this.#types.get(typeOf(type))?.namespaces ?? [])];
    return [...new Set([...this.#types.values()].flatMap(({ namespaces }) => [...namespaces]))];
  }

  *entries(): Generator<[Key, string[]]> {
    for (const [type, { paths }] of this.#types) {
      const [group, kind] = split(type);
      for (const [slot, files] of paths) {
        const [namespace, name] = split(slot);
        yield [{ group, kind, namespace, name }, files];
      }
    }
  }

  /** Each type's most followed conventions and its other files. `explained` collects the paths left out. */
  pack(explained: Set<string>): PackedLocations {
    return Array.from(this.#types, ([type, known]) => {
      const files = [...known.paths].flatMap(([slot, paths]) =>
        paths.map((path) => ({ slot, path, convention: conventionOf(path, slot) })),
      );
      const followers = new Map<string, number>();
      for (const { convention } of files) followers.set(convention, (followers.get(convention) ?? 0) + 1);
      const popular = [...followers].filter(([, count]) => count >= MIN_FOLLOWERS).sort(([, a], [, b]) => b - a);
      const conventions = [...new Set([...known.conventions, ...popular.map(([text]) => text)])].slice(
        0,
        MAX_CONVENTIONS,
      );
      const others = new Map<string, string[]>();
      for (const { slot, path, convention } of files) {
        if (conventions.includes(convention) && follow(convention, slot) === path) explained.add(path);
        else others.set(slot, [...(others.get(slot) ?? []), path]);
      }
      return { type, namespaces: [...known.namespaces], conventions, others: [...others] };
    });
  }
}
