import type { LiveEdit } from './pending.ts';

/** Past this many edits of one object, the oldest are folded until half as many are left. */
export const MAX_THREAD = 100;

/** One edit that does what both do, if they have one author and the second starts where the first ends. */
function joined(first: LiveEdit, second: LiveEdit): LiveEdit | undefined {
  const isChained = second.files.every(({ path, before }, index) => {
    const earlier = first.files[index];
    return earlier?.path === path && earlier.after === before;
  });
  const isAlike = first.of.author.email === second.of.author.email && first.rejectedIn === second.rejectedIn;
  if (!isChained || !isAlike || first.files.length !== second.files.length || first.listings.length > 0)
    return undefined;
  return { ...second, files: second.files.map((change, index) => ({ ...change, before: first.files[index]?.before })) };
}

/** Bounds a thread that keeps growing, as under a controller that writes a timestamp. The branch keeps every commit. */
export function fold(thread: readonly LiveEdit[]): { changed: LiveEdit[]; gone: LiveEdit[] } {
  const changed: LiveEdit[] = [];
  const gone: LiveEdit[] = [];
  let last: LiveEdit | undefined;
  for (const edit of thread.length > MAX_THREAD ? thread.slice(0, 1 - MAX_THREAD / 2) : []) {
    const both = last && joined(last, edit);
    if (last && both) {
      gone.push(last);
      if (changed.at(-1) === last) changed.pop();
      changed.push(both);
    }
    last = both ?? edit;
  }
  return { changed, gone };
}
