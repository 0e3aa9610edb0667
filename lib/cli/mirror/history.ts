import { LRUCache } from 'lru-cache';
import { digest, type JsonObject, Problem } from '#core/data';
import { GitError } from '#core/git';
import type { DocumentId } from '#core/paths';
import { shortName } from '#core/records';
import { type CommitFacts, type Credit, mayTouch, readCommit } from './commit-facts.ts';
import type { Mirror } from './mirror.ts';
import { objectLabel } from './object-name.ts';

export interface Walk {
  /** Stops at the first commit that was made before this. */
  readonly since?: number;
  readonly progress: (doing: string) => void;
}

/** A commit that changed an object. A side is missing if the object did not exist, or could not be read there. */
export interface ObjectChange {
  readonly commit: CommitFacts;
  /** The commit's own, with what late events have added. */
  readonly credit: Credit;
  readonly before?: JsonObject;
  readonly after?: JsonObject;
  /** Why the folder does not give the object at this commit. */
  readonly unreadable?: string;
}

async function* commitsOf({ repository, tip, target }: Mirror, { since, progress }: Walk): AsyncGenerator<CommitFacts> {
  let read = 0;
  for await (const commit of repository.history(tip, { since })) {
    progress(`Reading the history of ${shortName(target)}: ${++read} commits`);
    yield readCommit(commit);
  }
}

type StateAt = (oid: string) => Promise<unknown>;

/** As in `git log PATH`, a merge counts only if it differs from all of its parents. */
async function differs(commit: CommitFacts, stateAt: StateAt): Promise<boolean> {
  const own = digest(await stateAt(commit.oid));
  for (const parent of commit.parents) if (digest(await stateAt(parent)) === own) return false;
  return commit.parents.length > 0 || own !== digest(undefined);
}

/** The target's own commits, and anyone else's that changed its folder, newest first. */
export async function* folderHistory(
  mirror: Mirror,
  walk: Walk,
  isWanted: (commit: CommitFacts) => boolean,
): AsyncGenerator<CommitFacts> {
  const { repository, target } = mirror;
  const folderId = async (oid: string): Promise<unknown> =>
    (await repository.checkout(oid)).directoryId(target.spec.path);
  for await (const commit of commitsOf(mirror, walk)) {
    if (isWanted(commit) && (commit.target === shortName(target) || (await differs(commit, folderId)))) yield commit;
  }
}

interface Version {
  readonly document?: JsonObject;
  readonly unreadable?: string;
}

function versionsOf(mirror: Mirror, id: DocumentId): (oid: string) => Promise<Version> {
  async function read(oid: string): Promise<Version> {
    try {
      return { document: (await (await mirror.folderAt(oid)).read(id))?.document };
    } catch (error) {
      if (!(error instanceof Problem) || error instanceof GitError) throw error;
      return { unreadable: error.message };
    }
  }
  const recent = new LRUCache<string, Promise<Version>>({ max: 64, memoMethod: read });
  return (oid) => recent.memo(oid);
}

function withLateCredit(own: Credit, late: readonly Credit[]): Credit {
  const [main = own, ...others] = own.evidence === 'inventory' || late.length === 0 ? late : [own, ...late];
  return { ...main, coAuthors: [...main.coAuthors, ...others.map(({ author, email }) => `${author} <${email}>`)] };
}

/** In a line of commits, newest first, those that make its two ends differ. */
async function* bisect(line: readonly CommitFacts[], stateAt: StateAt): AsyncGenerator<CommitFacts> {
  const [newest] = line;
  if (!newest || !(await differs({ ...newest, parents: line.at(-1)?.parents ?? [] }, stateAt))) return;
  if (line.length === 1) return yield newest;
  yield* bisect(line.slice(0, line.length >> 1), stateAt);
  yield* bisect(line.slice(line.length >> 1), stateAt);
}

/**
 * Reading a commit costs a fetch, so a line of commits that list only other objects is checked at its ends. That
 * still finds a change under a person's own message that looks like such a list.
 */
async function* suspects(
  commits: AsyncIterable<CommitFacts>,
  label: string,
  stateAt: StateAt,
): AsyncGenerator<CommitFacts> {
  let line: CommitFacts[] = [];
  for await (const commit of commits) {
    const isSuspect = commit.parents.length !== 1 || mayTouch(commit, label);
    if (isSuspect || line.at(-1)?.parents[0] !== commit.oid) {
      yield* bisect(line, stateAt);
      line = [];
    }
    if (isSuspect) yield commit;
    else line.push(commit);
  }
  yield* bisect(line, stateAt);
}

/** Every change to one object, newest first. It follows the object through moved files, bundles and overlays. */
export async function* objectHistory(mirror: Mirror, id: DocumentId, walk: Walk): AsyncGenerator<ObjectChange> {
  const versionAt = versionsOf(mirror, id);
  const stateAt: StateAt = async (oid) => {
    const { document, unreadable } = await versionAt(oid);
    return document ?? (unreadable && 'unreadable');
  };
  const late = new Map<string, Credit[]>();
  for await (const commit of suspects(commitsOf(mirror, walk), objectLabel(id), stateAt)) {
    for (const oid of commit.committedIn) late.set(oid, [...(late.get(oid) ?? []), commit.credit]);
    if (!(await differs(commit, stateAt))) continue;
    const { document: after, unreadable } = await versionAt(commit.oid);
    const before = commit.parents[0] === undefined ? undefined : (await versionAt(commit.parents[0])).document;
    yield { commit, credit: withLateCredit(commit.credit, late.get(commit.oid) ?? []), before, after, unreadable };
  }
}
