import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** Each source file below these folders, with the source files that it imports, types included. */
export function readImports(folders: string[]) {
  const files = folders
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((file) => file.endsWith('.ts'));
  const resolve = (file: string, name: string) =>
    name.startsWith('#core/') ? `layers/core/${name.slice(6)}/index.ts` : posix.join(posix.dirname(file), name);
  return files.flatMap((file) =>
    [...readFileSync(file, 'utf8').matchAll(/(?:from |import |import\()'([.#][^']+)'/g)].map(
      ([, name]) => [file, resolve(file, name)] as const,
    ),
  );
}

/**
 * The imports between folders that lie on a ring. Within each folder, its subfolders (each taken whole) and its own
 * files (taken together) must import one way.
 */
export function importRings(imports: readonly (readonly [string, string])[]) {
  const edges = new Map<string, Map<string, string>>();
  for (const [file, imported] of imports) {
    const [from, to] = [file, imported].map((path) => [...posix.dirname(path).split('/'), '*.ts']);
    const depth = from.findIndex((part, index) => part !== to[index]);
    if (depth < 0) continue;
    const [source, target] = [from, to].map((parts) => parts.slice(0, depth + 1).join('/'));
    edges.set(source, (edges.get(source) ?? new Map()).set(target, `${file} imports ${imported}`));
  }
  const reaches = (start: string, goal: string) => {
    const seen = new Set([start]);
    for (const folder of seen) for (const next of edges.get(folder)?.keys() ?? []) seen.add(next);
    return seen.has(goal);
  };
  return [...edges].flatMap(([source, targets]) =>
    [...targets].filter(([target]) => reaches(target, source)).map(([target, why]) => `${source} -> ${target}: ${why}`),
  );
}
