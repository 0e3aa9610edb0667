import { GitError, hasReason } from './base/errors.ts';
import type { ObjectStore } from './objects/object-store.ts';
import { BRANCH_PREFIX } from './protocol/advertisement.ts';
import type { PackRequest, UploadPack } from './protocol/upload-pack.ts';
import { type Fetched, fetchObjects, withFallback } from './remote.ts';

export const FIRST_DEPTH = 16;
export const DEPTH_GROWTH = 8;

export function commitNotFound(oid: string): GitError {
  return new GitError('CommitNotFound', `the commit ${oid} is not in the repository; fetch the branch again`);
}

/** Fetches a commit's trees, leaving out what the commits in `bases` have. A host without filters adds the blobs. */
export async function fetchTrees(
  host: UploadPack,
  store: ObjectStore,
  commit: string,
  bases: readonly string[],
): Promise<void> {
  const request = { wants: [commit], depth: 1 };
  await withFallback(
    () => fetchObjects(host, { ...request, bases, filter: 'blob:none' }, store),
    () => fetchCommit(host, request, store),
  );
  if (store.get(commit)?.type !== 'commit') throw commitNotFound(commit);
  store.commitsWithTrees.add(commit);
}

/** Fetches `depth` generations of commits, except `known` and its ancestors, with no trees if the host allows that. */
export function fetchHistory(host: UploadPack, tip: string, depth: number, known?: string): Promise<Fetched> {
  const request = { wants: [tip], depth, haves: known ? [known] : [] };
  return withFallback(
    () => fetchObjects(host, { ...request, filter: 'tree:0' }),
    () => fetchCommit(host, { ...request, filter: 'blob:none' }),
  );
}

/** A host may serve only the tips of its refs. An older commit is then reached by deepening the branches. */
export async function fetchCommit(host: UploadPack, request: PackRequest, store?: ObjectStore): Promise<Fetched> {
  const [commit = ''] = request.wants;
  try {
    return await fetchObjects(host, request, store);
  } catch (error) {
    if (!hasReason(error, 'ProtocolError') || !/not our ref|not valid/.test(error.message)) throw error;
  }
  const { refs } = await host.refs(BRANCH_PREFIX);
  const wants = [...new Set([...refs].filter(([name]) => name.startsWith(BRANCH_PREFIX)).map(([, oid]) => oid))];
  for (let depth = Math.max(FIRST_DEPTH, request.depth ?? 0); wants.length > 0; depth *= DEPTH_GROWTH) {
    const fetched = await fetchObjects(host, { wants, depth, filter: request.filter }, store);
    if (fetched.get(commit)) return fetched;
    if (fetched.shallow.size === 0) break;
  }
  throw commitNotFound(commit);
}
