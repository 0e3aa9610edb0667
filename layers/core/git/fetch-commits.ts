import { GitError, hasReason } from './base/errors.ts';
import type { ObjectStore } from './objects/object-store.ts';
import { BRANCH_PREFIX } from './protocol/advertisement.ts';
import type { PackRequest, UploadPack } from './protocol/upload-pack.ts';
import { type Fetched, fetchObjects, orElse } from './remote.ts';

export const FIRST_DEPTH = 16;
export const DEPTH_GROWTH = 8;

export function commitNotFound(oid: string): GitError {
  return new GitError('CommitNotFound', `the commit ${oid} is not in the repository; fetch the branch again`);
}

/** Fetches a commit's trees, and its blobs only from a host without filters, leaving out what `snapshots` have. */
export async function fetchSnapshot(
  host: UploadPack,
  store: ObjectStore,
  commit: string,
  snapshots: readonly string[],
): Promise<void> {
  const request = { wants: [commit], depth: 1 };
  await orElse(
    () => fetchObjects(host, { ...request, snapshots, filter: 'blob:none' }, store),
    () => fetchFrom(host, request, store),
  );
  if (store.get(commit)?.type !== 'commit') throw commitNotFound(commit);
  store.snapshots.add(commit);
}

/** Fetches a commit with all of its files, for a host that will not hand them out one by one. */
export async function fetchWhole(host: UploadPack, store: ObjectStore, commit: string): Promise<void> {
  await fetchFrom(host, { wants: [commit], depth: 1 }, store);
}

/** Fetches `depth` generations of commits, without those that `known` leads to, and as little else as the host allows. */
export function fetchHistory(host: UploadPack, tip: string, depth: number, known?: string): Promise<Fetched> {
  const request = { wants: [tip], depth, haves: known ? [known] : [] };
  return orElse(
    () => fetchObjects(host, { ...request, filter: 'tree:0' }),
    () => fetchFrom(host, { ...request, filter: 'blob:none' }),
  );
}

/** A host may serve only the tips of its refs. An older commit is then reached by deepening the branches. */
async function fetchFrom(host: UploadPack, request: PackRequest, store?: ObjectStore): Promise<Fetched> {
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
