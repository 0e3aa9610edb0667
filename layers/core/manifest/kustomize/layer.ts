import type { Json } from '#core/data';
import type { Kustomization, Selector } from './kustomization.ts';

/** One document of a patch file or of an inline patch. */
export interface Patch {
  readonly field: 'patchesStrategicMerge' | 'patches' | 'patchesJson6902';
  /** The position of its entry in that field. */
  readonly entry: number;
  /** Its file, unless it is inline. */
  readonly path: string | undefined;
  /** Its position among the `siblings` documents of its entry. */
  readonly index: number;
  readonly siblings: number;
  /** A map is a strategic-merge patch, a list a JSON patch. */
  readonly body: Json;
  readonly target: Selector | undefined;
  /** Whether it can change an object's identity. */
  readonly renames: boolean;
}

/** A kustomization with what it refers to. Paths are the repository's. */
export interface Layer {
  readonly file: string;
  readonly directory: string;
  readonly settings: Kustomization;
  /** The line of each top-level field. */
  readonly lines: ReadonlyMap<string, number>;
  /** The files among its resources. */
  readonly members: ReadonlySet<string>;
  /** The directories among its resources. */
  readonly bases: readonly string[];
  readonly components: readonly string[];
  /** In the order in which they are applied. */
  readonly patches: readonly Patch[];
  /** What its `replacements` read or write. */
  readonly replaced: readonly Selector[];
  /** Resources that cannot be read, each as what is wrong and how to fix it. */
  readonly unreadable: readonly string[];
  /** Resources that do not exist. */
  readonly missing: readonly string[];
  /** Set when the kustomization, or a patch of it, cannot be read. */
  readonly broken?: { readonly path: string; readonly line?: number | undefined; readonly message: string };
}

/** One way in which a file gets into a build. Both lists are empty for a file that is below no kustomization. */
export interface Route {
  /** The kustomizations that include it, innermost first. */
  readonly layers: readonly Layer[];
  /** Those, and their components, in the order in which they transform it. */
  readonly steps: readonly Layer[];
}

/** `file:line` of a field, for messages. */
export function fileAndLine(layer: Layer, field: string): string {
  return `${layer.file}:${layer.lines.get(field) ?? 1}`;
}
