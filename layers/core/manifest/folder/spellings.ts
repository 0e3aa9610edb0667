import type { FileTree } from '#core/git';
import { joinPath, parentOf } from '#core/paths';

/** Lower case, but for the percent escapes that Backflow writes in upper case. */
function fold(path: string): string {
  return path.toLowerCase().replace(/%[0-9a-f]{2}/g, (code) => code.toUpperCase());
}

/** Keeps new paths from differing from existing ones only by case, which Windows and macOS cannot check out. */
export class Spellings {
  /** The files and directories whose name is not in folded case, by their folded path. */
  readonly #known = new Map<string, string>();

  constructor(paths: Iterable<string>) {
    for (const path of paths) this.add(path);
  }

  get paths(): string[] {
    return [...this.#known.values()];
  }

  add(path: string): void {
    for (let prefix = path; prefix !== fold(prefix); prefix = parentOf(prefix)) {
      const name = prefix.slice(prefix.lastIndexOf('/') + 1);
      if (name !== fold(name)) this.#known.set(fold(prefix), prefix);
    }
  }

  /** A path below `folder`, with its directories spelled as they already are. */
  async respell(tree: FileTree, folder: string, relative: string): Promise<string> {
    const segments = relative.split('/');
    let directory = folder;
    for (const segment of segments.slice(0, -1)) {
      const [written, folded] = [joinPath(directory, segment), joinPath(directory, fold(segment))];
      const known = this.#known.get(fold(written));
      if (known && parentOf(known) === directory) directory = known;
      else directory = written !== folded && (await tree.directoryId(folded)) ? folded : written;
    }
    return joinPath(directory, segments.at(-1) ?? '');
  }

  /** Whether a file exists whose path is this one in another case. */
  async hasTwin(tree: FileTree, path: string): Promise<boolean> {
    const folded = joinPath(parentOf(path), fold(path.slice(path.lastIndexOf('/') + 1)));
    for (const twin of [this.#known.get(fold(path)), folded]) {
      if (twin !== undefined && twin !== path && (await tree.stat(twin))) return true;
    }
    return false;
  }
}
