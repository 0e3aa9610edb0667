import { execFileSync, spawn } from 'node:child_process';
import { parse } from 'yaml';
import { runGit } from '../../lib/local/git-server.ts';
import { type Content, contentOf, objectOf } from './content.ts';
import { CANARY, IMAGE_FILE } from './tenants.ts';

/** What a file holds. `object` and `content` are there if it is a manifest, and `text` if it is the image's file. */
export interface Blob {
  object?: string;
  content?: Content;
  text?: string;
  hasCanary: boolean;
}

export interface Commit {
  oid: string;
  parent?: string;
  author: string;
  byBackflow: boolean;
  subject: string;
  /** The subject and body, without the trailers. */
  description: string;
  trailers: Record<string, string[] | undefined>;
  files: { path: string; before?: Blob; after?: Blob }[];
}

export type History = ReadonlyMap<string, Commit>;

export function hasCanary(text: string) {
  return text.includes(CANARY) || text.includes(Buffer.from(CANARY).toString('base64'));
}

/** Reads YAML 1.1, as Kubernetes does. The real `sops` opens an encrypted file with the age identity. */
export function parseManifest(text: string, identity: string) {
  const args = ['decrypt', '--input-type=yaml', '--output-type=yaml', '--filename-override=secret.yaml'];
  const decrypt = () => execFileSync('sops', args, { input: text, env: { ...process.env, SOPS_AGE_KEY: identity } });
  return parse(/^sops:/m.test(text) ? decrypt().toString() : text, { version: '1.1' });
}

/** Streams the texts of blobs, in order. */
export async function* readBlobs(directory: string, names: string[]) {
  const git = spawn('git', ['-C', directory, 'cat-file', '--batch', '--buffer']);
  git.stdin.end(names.map((name) => `${name}\n`).join(''));
  let pending = Buffer.alloc(0);
  for await (const chunk of git.stdout) {
    pending = Buffer.concat([pending, chunk]);
    for (let start = pending.indexOf('\n') + 1; start > 0; start = pending.indexOf('\n') + 1) {
      const header = pending.toString('utf8', 0, start);
      const end = start + Number(header.split(' ')[2]);
      if (Number.isNaN(end)) throw new Error(`git cat-file: ${header}`);
      if (pending.length <= end) break;
      yield pending.toString('utf8', start, end);
      pending = pending.subarray(end + 1);
    }
  }
}

function describeBlob(path: string, text: string, identity: string): Blob {
  const blob = { hasCanary: hasCanary(text) };
  if (path === IMAGE_FILE) return { ...blob, text };
  if (!path.endsWith('.yaml')) return blob;
  const document = parseManifest(text, identity);
  return { ...blob, object: objectOf(document), content: contentOf(document) };
}

/** Every commit behind some tips, by id, read with the real `git`. */
export async function readHistory(directory: string, tips: string[], identity: string): Promise<History> {
  const format = '--format=%x01%H%x02%P%x02%an%x02%cn%x02%B%x02%(trailers:only,unfold)%x02';
  const log = await runGit(['log', '--raw', '--root', '--no-abbrev', '--no-renames', format, '--stdin'], {
    cwd: directory,
    input: `${tips.join('\n')}\n`,
  });
  const blobs = new Map<string, { path: string; blob: Blob }>();
  function blobOf(oid: string, path: string) {
    if (/^0+$/.test(oid)) return undefined;
    if (!blobs.has(oid)) blobs.set(oid, { path, blob: { hasCanary: false } });
    return blobs.get(oid)?.blob;
  }

  const history = new Map<string, Commit>();
  for (const entry of log.toString().split('\x01').slice(1)) {
    const [oid, parent, author, committer, message, lines, changes] = entry.split('\x02');
    const trailers: Commit['trailers'] = {};
    for (const [, key, value] of lines.matchAll(/^([^:\n]+): (.*)$/gm))
      trailers[key] = [...(trailers[key] ?? []), value];
    history.set(oid, {
      oid,
      parent: parent || undefined,
      author,
      byBackflow: committer === 'Backflow',
      subject: message.split('\n', 1)[0],
      description: lines ? message.slice(0, message.lastIndexOf('\n\n')) : message,
      trailers,
      files: [...changes.matchAll(/^:\d+ \d+ (\w+) (\w+) \w\t(.*)$/gm)].map(([, before, after, path]) => ({
        path,
        before: blobOf(before, path),
        after: blobOf(after, path),
      })),
    });
  }

  const unread = [...blobs.values()].reverse();
  for await (const text of readBlobs(directory, [...blobs.keys()])) {
    const { path, blob } = unread.pop() as (typeof unread)[number];
    Object.assign(blob, describeBlob(path, text, identity));
  }
  return history;
}
