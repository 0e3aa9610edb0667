import { type FieldPath, matchesGlob } from '#core/data';

/** Paths as a tree, to be walked in step with a value. */
export interface PathSet {
  /** A path ends here. */
  ends: boolean;
  readonly next: Map<string | number, PathSet>;
}

export function pathSet(paths: readonly FieldPath[]): PathSet {
  const root: PathSet = { ends: false, next: new Map() };
  for (const path of paths) {
    let node = root;
    for (const step of path) {
      const child = node.next.get(step) ?? { ends: false, next: new Map() };
      node.next.set(step, child);
      node = child;
    }
    node.ends = true;
  }
  return root;
}

/** What is left of the paths after any one of `steps`, where a path's text steps may be globs. */
export function stepInto(sets: PathSet[], ...steps: (string | number | undefined)[]): PathSet[] {
  const leadsThere = (from: string | number): boolean =>
    steps.some((step) =>
      typeof from === 'string' && typeof step === 'string' ? matchesGlob(from, step) : from === step,
    );
  return sets.flatMap((set) => [...set.next].filter(([from]) => leadsThere(from)).map(([, rest]) => rest));
}

export function anyEnds(sets: PathSet[]): boolean {
  return sets.some((set) => set.ends);
}
