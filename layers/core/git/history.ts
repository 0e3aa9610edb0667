import { deflateSync } from 'node:zlib';
import type { CommitObject, PromiseFsClient } from 'isomorphic-git';
import { malformed } from './base/errors.ts';
import { commitNotFound, DEPTH_GROWTH, type Fetched, FIRST_DEPTH, fetchHistory } from './fetch-commits.ts';
import type { Identity } from './objects/commit.ts';
import { contentOf, type GitObject, wholeObject } from './objects/git-object.ts';
import type { Remote } from './remote.ts';

const MAX_PAGE_DEPTH = 8192;

export interface HistoryCommit {
  readonly oid: string;
  readonly parents: readonly string[];
  readonly author: Identity;
  readonly committer: Identity;
  readonly message: string;
}

export interface HistoryOptions {
  readonly limit?: number;
  /** Stops at the first commit that was committed before this. */
  readonly since?: number | Date;
  /** The parents to go on to; all of them by default. */
  readonly follow?: (commit: HistoryCommit) => readonly string[];
}

/** Reads commits by id. Each fetch also brings a page of ancestors, larger than the last, and at most `limit` deep. */
export function commitLoader(
  remote: Remote,
  limit: number = Number.POSITIVE_INFINITY,
): (oid: string) => Promise<HistoryCommit> {
  const pages: Fetched[] = [];
  let depth = FIRST_DEPTH;
  return async (oid) => {
    let object = pages.findLast((page) => page.get(oid))?.get(oid);
    if (!object) {
      const page = await remote.read((host) => fetchHistory(host, oid, Math.min(depth, limit)));
      depth = Math.min(depth * DEPTH_GROWTH, MAX_PAGE_DEPTH);
      pages.push(page);
      object = page.get(oid);
    }
    if (object?.type !== 'commit') throw commitNotFound(oid);
    return decodeCommit(object);
  };
}

/** Commits in the order of `git log`, fetched as the walk reaches them. */
export async function* walkHistory(
  remote: Remote,
  tip: string,
  options: HistoryOptions,
): AsyncGenerator<HistoryCommit> {
  const { limit = Number.POSITIVE_INFINITY, since = 0, follow = ({ parents }) => parents } = options;
  const load = commitLoader(remote, limit);
  const seen = new Set([tip]);
  const queue: HistoryCommit[] = [];
  let next = [tip];
  for (let count = 0; count < limit; count++) {
    for (const oid of next) queue.push(await load(oid));
    const commit = queue.sort((a, b) => b.committer.time - a.committer.time).shift();
    if (!commit || commit.committer.time < Number(since)) return;
    yield commit;
    next = [...new Set(follow(commit))].filter((oid) => !seen.has(oid));
    for (const oid of next) seen.add(oid);
  }
}

/** Git allows these line separators in a name, and isomorphic-git throws on them. */
function withPlainHeaders(commit: GitObject): GitObject {
  const text = contentOf(commit).toString();
  const [headers = ''] = text.split('\n\n', 1);
  const plain = headers.replace(/[\r\u2028\u2029]/g, ' ');
  return plain === headers ? commit : wholeObject('commit', Buffer.from(plain + text.slice(headers.length)));
}

async function decodeCommit(object: GitObject): Promise<HistoryCommit> {
  const { default: git } = await import('isomorphic-git');
  const { oid } = object;
  const readable = withPlainHeaders(object);
  const { commit } = await git
    .readCommit({ fs: fileSystemWith(readable), gitdir: '/', oid: readable.oid })
    .catch(() => {
      throw malformed(`a damaged commit, ${oid}`);
    });
  const identity = ({ name, email, timestamp }: CommitObject['author']): Identity => ({
    name,
    email,
    time: timestamp * 1000,
  });
  const { parent: parents, message } = commit;
  return { oid, parents, author: identity(commit.author), committer: identity(commit.committer), message };
}

/** isomorphic-git reads objects only through a file system. This one has a single loose object. */
function fileSystemWith(object: GitObject): PromiseFsClient {
  const loose = deflateSync(Buffer.concat([Buffer.from(`${object.type} ${object.size}\0`), contentOf(object)]));
  const absent = (): Promise<never> => Promise.reject(Object.assign(new Error('no such file'), { code: 'ENOENT' }));
  const readFile = async (path?: string): Promise<Buffer> => (path?.endsWith(object.oid.slice(2)) ? loose : absent());
  const reads = { readdir: absent, readlink: absent, stat: absent, lstat: absent };
  return {
    promises: { readFile, ...reads, writeFile: absent, unlink: absent, mkdir: absent, rmdir: absent, symlink: absent },
  };
}
