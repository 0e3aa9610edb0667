import type { FileTree } from '#core/git';
import type { LiveEdit } from './pending.ts';
import { Replay } from './replay.ts';

// Looking for pairs that cancel out takes a merge for each pair.
const MAX_PAIRED = 20;

/** A thread's edits, by what they would do to the base. */
export interface Thread {
  /** Those that the base lacks. */
  readonly needed: readonly LiveEdit[];
  /** Those that it holds already, and those that were undone together with what undid them. */
  readonly spent: readonly LiveEdit[];
}

/** What the thread's files are on the base, and after each edit. */
async function statesOf(base: FileTree, edits: readonly LiveEdit[], paths: readonly string[]): Promise<string[]> {
  const replay = new Replay(base);
  const state = async (): Promise<string> => (await Promise.all(paths.map((path) => replay.oidOf(path)))).join();
  const states = [await state()];
  for (const { files } of edits) {
    for (const change of files) await replay.apply(change);
    states.push(await state());
  }
  return states;
}

/** Leaves out each run of edits that ends where it began. */
function withoutLoops(edits: readonly LiveEdit[], [start, ...after]: readonly string[]): LiveEdit[] {
  const kept: LiveEdit[] = [];
  const states = [start];
  for (const [index, edit] of edits.entries()) {
    const seenAt = states.indexOf(after[index]);
    if (seenAt < 0) {
      kept.push(edit);
      states.push(after[index]);
    } else {
      kept.length = seenAt;
      states.length = seenAt + 1;
    }
  }
  return kept;
}

async function undoes(replay: Replay, later: LiveEdit, earlier: LiveEdit): Promise<boolean> {
  if (later.files.length !== earlier.files.length) return false;
  for (const change of later.files) {
    const other = earlier.files.find(({ path }) => path === change.path);
    if (!other || !(await replay.undoes(change, other))) return false;
  }
  return true;
}

/** Leaves out each edit that a later one takes back, with other edits between them. */
async function withoutPairs(base: FileTree, edits: readonly LiveEdit[]): Promise<LiveEdit[]> {
  const replay = new Replay(base);
  const kept: LiveEdit[] = [];
  for (const edit of edits) {
    let at = kept.length - 1;
    for (const earlier of kept.toReversed()) {
      if (await undoes(replay, edit, earlier)) break;
      at--;
    }
    if (at < 0) kept.push(edit);
    else kept.splice(at, 1);
  }
  return kept;
}

/** Tells by content, and never by ancestry, which of a thread's edits the base still lacks. */
export async function sortOut(base: FileTree, edits: readonly LiveEdit[]): Promise<Thread> {
  const paths = [...new Set(edits.flatMap(({ files }) => files.map(({ path }) => path)))];
  const states = await statesOf(base, edits, paths);
  let needed = withoutLoops(edits, states);
  if (needed.length > 2 && needed.length <= MAX_PAIRED) {
    const fewer = await withoutPairs(base, needed);
    if (fewer.length < needed.length && (await statesOf(base, fewer, paths)).at(-1) === states.at(-1)) needed = fewer;
  }
  const kept = new Set(needed);
  return { needed, spent: edits.filter((edit) => !kept.has(edit)) };
}
