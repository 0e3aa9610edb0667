import type { FileTree } from '#core/git';
import { baseName, joinPath, parentOf } from '#core/paths';

/** Lower case, but for the percent escapes that Backflow writes in upper case. */
function lowerCase(path: string): string {
  return path.toLowerCase().replace(/%[0-9a-f]{2}/g, (code) => code.toUpperCase());
}

/** Keeps new paths from differing from existing ones only by case, which Windows and macOS cannot check out. */
export class PathCases {
  /** The files and directories whose name is not in lower case, by their path in lower case. */
  readonly #known = new Map<string, string>();

  constructor(paths: Iterable<string>) {
    for (const path of paths) this.add(path);
  }

  get paths(): string[] {
    return [...this.#known.values()];
  }

  add(path: string): void {
    for (let prefix = path; prefix !== lowerCase(prefix); prefix = parentOf(prefix)) {
      const name = baseName(prefix);
      if (name !== lowerCase(name)) this.#known.set(lowerCase(prefix), prefix);
    }
  }

  /** A path below `folder`, with each directory in the case that it already has. */
  async matchCase(tree: FileTree, folder: string, relative: string): Promise<string> {
    const segments = relative.split('/');
    let directory = folder;
    for (const segment of segments.slice(0, -1)) {
      const written = joinPath(directory, segment);
      const lower = joinPath(directory, lowerCase(segment));
      const known = this.#known.get(lowerCase(written));
      if (known && parentOf(known) === directory) directory = known;
      else directory = written !== lower && (await tree.directoryId(lower)) ? lower : written;
    }
    return joinPath(directory, segments.at(-1) ?? '');
  }

  /** Whether a file exists whose path is this one in another case. */
  async existsInOtherCase(tree: FileTree, path: string): Promise<boolean> {
    const lower = joinPath(parentOf(path), lowerCase(baseName(path)));
    for (const other of [this.#known.get(lowerCase(path)), lower]) {
      if (other !== undefined && other !== path && (await tree.stat(other))) return true;
    }
    return false;
  }
}
