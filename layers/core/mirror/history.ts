import { LRUCache } from 'lru-cache';
import { type Json, type JsonObject, Problem, sameField, sameJson } from '#core/data';
import { GitError } from '#core/git';
import type { Folder } from '#core/manifest/folder';
import { changedFields } from '#core/manifest/object';
import type { DocumentId } from '#core/paths';
import { changedPaths, mergedCommits, ownParents } from './base-history.ts';
import { Corrections } from './corrections.ts';
import { fieldValues, isEncrypted } from './fields.ts';
import { folderAt, type MirrorReader } from './mirror-reader.ts';
import { objectLabel } from './object-ids.ts';
import { type Credit, mayTouch, type ParsedCommit, parseCommit } from './parse-commit.ts';

export interface HistoryOptions {
  /** Stops at the first commit that was made before this. */
  readonly since?: number;
  readonly progress?: (doing: string) => void;
}

/** A commit that changed an object. A side is missing if the object did not exist, or could not be read there. */
export interface ObjectChange {
  readonly commit: ParsedCommit;
  /** The commit's own credit, with the users whose audit events arrived after it. */
  readonly credit: Credit;
  readonly before?: JsonObject;
  readonly after?: JsonObject;
  /** `Break` if the folder cannot give the object at this commit, and `Unseen` if Git never held the change's result. */
  readonly action: 'Create' | 'Update' | 'Delete' | 'Break' | 'Unseen';
  /** The fields that an update changed. */
  readonly fields: readonly string[];
  /** For a commit of the base, the fields whose values its merge changed on the branch. */
  readonly brought?: ReadonlySet<string>;
}

export async function* commitsOf(
  { repository, tip, name }: MirrorReader,
  { since, progress }: HistoryOptions,
): AsyncGenerator<ParsedCommit> {
  let read = 0;
  for await (const commit of repository.history(tip, { since, follow: ownParents })) {
    read++;
    progress?.(`Reading the history of ${name}: ${read} commits`);
    yield parseCommit(commit);
  }
}

/** The part of a commit whose history is wanted, as a value that can be compared. `undefined` if it is absent. */
type StateAt = (oid: string) => Promise<unknown>;

/** As in `git log PATH`, a merge counts only if it differs from all of its parents. A base is no such parent. */
async function differs(commit: ParsedCommit, stateAt: StateAt): Promise<boolean> {
  const own = await stateAt(commit.oid);
  for (const parent of commit.mergedFrom ? commit.parents.slice(0, 1) : commit.parents)
    if (sameJson(await stateAt(parent), own)) return false;
  return commit.parents.length > 0 || own !== undefined;
}

/** The base's commits whose changes to the folder a merge brought, and the merge itself if it did more, as after a force-push. */
async function* broughtToFolder(
  { repository, view, name }: MirrorReader,
  merge: ParsedCommit,
): AsyncGenerator<ParsedCommit> {
  const brought = new Set(await changedPaths(repository, view.spec.path, merge));
  const unexplained = new Set(brought);
  for (const commit of await mergedCommits(repository, merge)) {
    const paths = (await changedPaths(repository, view.spec.path, commit)).filter((path) => brought.has(path));
    for (const path of paths) unexplained.delete(path);
    // One with the target's name is a copy of a commit that the branch has.
    if (paths.length > 0 && commit.target !== name) yield commit;
  }
  if (unexplained.size > 0) yield merge;
}

/** The target's own commits, and anyone else's that changed its folder, newest first, with late corrections. */
export async function* folderHistory(
  mirror: MirrorReader,
  options: HistoryOptions,
  isWanted: (commit: ParsedCommit) => boolean,
): AsyncGenerator<ParsedCommit> {
  const { repository, view, name } = mirror;
  const folderId = async (oid: string): Promise<unknown> =>
    (await repository.checkout(oid)).directoryId(view.spec.path);
  const corrections = new Corrections();
  for await (const read of commitsOf(mirror, options)) {
    corrections.note(read);
    const commit = { ...read, credit: corrections.creditOf(read) };
    if (commit.mergedFrom) {
      if (!(await differs(commit, folderId))) continue;
      for await (const brought of broughtToFolder(mirror, commit)) if (isWanted(brought)) yield brought;
    } else if (isWanted(commit) && (commit.target === name || (await differs(commit, folderId)))) yield commit;
  }
}

/** What a history is of. `label` is how commit messages name it. */
export interface Subject {
  readonly label: string;
  read(folder: Folder): Promise<JsonObject | undefined>;
}

function documentSubject(id: DocumentId): Subject {
  return { label: objectLabel(id), read: async (folder) => (await folder.read(id))?.document };
}

interface Version {
  readonly document?: JsonObject;
  readonly unreadable?: boolean;
}

function versionsOf(mirror: MirrorReader, subject: Subject): (oid: string) => Promise<Version> {
  async function read(oid: string): Promise<Version> {
    try {
      return { document: await subject.read(await folderAt(mirror, oid)) };
    } catch (error) {
      if (!(error instanceof Problem) || error instanceof GitError || error.reason === 'KubectlMissing') throw error;
      return { unreadable: true };
    }
  }
  const recent = new LRUCache<string, Promise<Version>>({ max: 64, memoMethod: read });
  return (oid) => recent.memo(oid);
}

/** Finds by bisection which of these consecutive commits, newest first, changed the state. Equal ends give none. */
async function* bisect(run: readonly ParsedCommit[], stateAt: StateAt): AsyncGenerator<ParsedCommit> {
  const [newest] = run;
  if (!newest || !(await differs({ ...newest, parents: run.at(-1)?.parents ?? [] }, stateAt))) return;
  if (run.length === 1) return yield newest;
  const middle = Math.floor(run.length / 2);
  yield* bisect(run.slice(0, middle), stateAt);
  yield* bisect(run.slice(middle), stateAt);
}

/**
 * The commits that may have changed the object. Reading a commit's folder costs a fetch, so a run of commits whose
 * messages list only other objects is compared at its two ends. That still finds a change under a misleading message.
 */
async function* candidates(
  commits: AsyncIterable<ParsedCommit>,
  label: string,
  stateAt: StateAt,
): AsyncGenerator<ParsedCommit> {
  let run: ParsedCommit[] = [];
  for await (const commit of commits) {
    const isCandidate = commit.parents.length !== 1 || mayTouch(commit, label);
    if (isCandidate || run.at(-1)?.parents[0] !== commit.oid) {
      yield* bisect(run, stateAt);
      run = [];
    }
    if (isCandidate) yield commit;
    else run.push(commit);
  }
  yield* bisect(run, stateAt);
}

function actionOf(
  before: JsonObject | undefined,
  { document: after, unreadable }: Version,
): Pick<ObjectChange, 'action' | 'fields'> {
  if (unreadable) return { action: 'Break', fields: [] };
  if (!before || !after) return { action: after ? 'Create' : 'Delete', fields: [] };
  // Encrypting again changes every ciphertext, so the fields that really changed cannot be told.
  return { action: 'Update', fields: isEncrypted(before) || isEncrypted(after) ? [] : changedFields(before, after) };
}

/** The fields that a change set or removed. */
function touchedFields({ before, after }: ObjectChange): string[] {
  const [old, now] = [fieldValues(before), fieldValues(after)];
  return [...new Set([...old.keys(), ...now.keys()])].filter((field) => !sameField(old.get(field), now.get(field)));
}

/** What a merge of the base changed, as the changes of the base's commits, and as its own where none gave the value. */
function broughtToObject(merge: ObjectChange, ofBase: readonly ObjectChange[]): ObjectChange[] {
  const brought = new Set(touchedFields(merge));
  const values = fieldValues(merge.after);
  const unexplained = new Set(brought);
  const relevant = ofBase.filter((change) => {
    const fields = touchedFields(change).filter((field) => brought.has(field));
    const after = fieldValues(change.after);
    for (const field of fields) if (sameField(after.get(field), values.get(field))) unexplained.delete(field);
    return fields.length > 0;
  });
  const own = unexplained.size > 0 || relevant.length === 0 ? [{ ...merge, brought: unexplained }] : [];
  return [...own, ...relevant.map((change) => ({ ...change, brought }))];
}

/** Every change to one object, newest first. It follows the object through moved files, bundles and overlays. */
export function objectHistory(
  mirror: MirrorReader,
  id: DocumentId,
  options: HistoryOptions,
): AsyncGenerator<ObjectChange> {
  return subjectHistory(mirror, documentSubject(id), options);
}

export async function* subjectHistory(
  mirror: MirrorReader,
  subject: Subject,
  options: HistoryOptions,
): AsyncGenerator<ObjectChange> {
  const versionAt = versionsOf(mirror, subject);
  const stateAt: StateAt = async (oid) => {
    const { document, unreadable } = await versionAt(oid);
    return unreadable ? 'unreadable' : document;
  };
  const corrections = new Corrections();
  async function changeBy(commit: ParsedCommit): Promise<ObjectChange | undefined> {
    if (!(await differs(commit, stateAt))) return undefined;
    const version = await versionAt(commit.oid);
    const before = commit.parents[0] === undefined ? undefined : (await versionAt(commit.parents[0])).document;
    const credit = corrections.creditOf(commit);
    return { commit, credit, before, after: version.document, ...actionOf(before, version) };
  }
  for await (const commit of candidates(commitsOf(mirror, options), subject.label, stateAt)) {
    corrections.note(commit);
    if (commit.unseen.includes(subject.label)) yield { commit, credit: commit.credit, action: 'Unseen', fields: [] };
    const change = await changeBy(commit);
    if (!change) continue;
    const ofBase: ObjectChange[] = [];
    for (const merged of await mergedCommits(mirror.repository, commit)) {
      const made = await changeBy(merged);
      if (made) ofBase.push(made);
    }
    yield* commit.mergedFrom ? broughtToObject(change, ofBase) : [change];
  }
}

export interface BlamedField {
  readonly field: string;
  readonly value: Json;
  readonly change?: ObjectChange;
}

/** For each field at the tip, the newest change that gave it that value. Gives none if the object is not there. */
export function blame(mirror: MirrorReader, id: DocumentId, options: HistoryOptions): Promise<BlamedField[]> {
  return blameSubject(mirror, documentSubject(id), options);
}

export async function blameSubject(
  mirror: MirrorReader,
  subject: Subject,
  options: HistoryOptions,
): Promise<BlamedField[]> {
  const document = await subject.read(await folderAt(mirror, mirror.tip));
  if (!document) return [];
  const current = fieldValues(document);
  const found = new Map<string, ObjectChange>();
  for await (const change of subjectHistory(mirror, subject, options)) {
    const before = fieldValues(change.before);
    const after = fieldValues(change.after);
    for (const [field, value] of current) {
      const hasValue = (side: Map<string, Json>): boolean => side.has(field) && sameJson(side.get(field), value);
      if (change.brought?.has(field) === false) continue;
      if (!found.has(field) && hasValue(after) && !hasValue(before)) found.set(field, change);
    }
    if (found.size === current.size) break;
  }
  return [...current].map(([field, value]) => ({ field, value, change: found.get(field) }));
}
