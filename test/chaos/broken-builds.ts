import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

/** Committers with one deliberate fault each, and the promise that the checker must then see broken. */
export const BROKEN_BUILDS = [
  {
    name: 'takes stale events',
    breaks: 'backwards',
    file: 'mirror/plan/take-event.ts',
    from: 'if (isStale(entry, seen.live, request.endedAt)) {',
    to: 'if (false) {',
  },
  {
    name: 'never settles a push whose reply was lost',
    breaks: 'doubled',
    file: 'publish/publisher.ts',
    from: "if (fate === 'landed') {",
    to: 'if (false) {',
  },
  {
    name: 'credits every write to one user',
    breaks: 'author',
    file: 'mirror/write/commit-message.ts',
    from: 'author ? identityOf(author)',
    to: "author ? identityOf({ ...author, user: 'alice' })",
  },
  {
    name: 'drops changes that have no body',
    breaks: 'lost',
    file: 'mirror/plan/plan-object.ts',
    from: 'if (unread.length === 0) return',
    // In every tenant, it would stall the one that has no bodies, which hides the loss.
    to: "if (unread.length === 0 || plan.entry.object.namespace !== 'blind') return",
  },
  {
    name: 'proposes every edit as one user',
    breaks: 'proposal-author',
    file: 'propose/proposal-commits.ts',
    from: 'builder.commit({ author,',
    to: "builder.commit({ author: { ...author, name: 'alice' },",
  },
];

/** Bundles the committer with one fault into `directory`, and gives the handler's path. */
export async function buildBroken({ file, from, to }: (typeof BROKEN_BUILDS)[number], directory: string) {
  const outfile = join(directory, 'index.mjs');
  await build({
    entryPoints: ['functions/commit/handler.ts'],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    external: ['ssh2'],
    logLevel: 'error',
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
    plugins: [
      {
        name: 'fault',
        setup: (plugin) =>
          plugin.onLoad({ filter: new RegExp(`functions/commit/${file}$`) }, async ({ path }) => {
            const source = await readFile(path, 'utf8');
            if (!source.includes(from)) throw new Error(`${file} no longer holds "${from}"; update this broken build`);
            return { contents: source.replace(from, to), loader: 'ts' };
          }),
      },
    ],
  });
  return outfile;
}
