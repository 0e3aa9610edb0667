import { existsSync, linkSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { BareRepository, type Files } from '../support/git-repository.ts';

const OVERDUE_MS = 20_000;

/** One move of the branch. A tip is missing while the branch is. */
export interface Move {
  by: 'Backflow' | 'person' | 'rewind';
  from?: string;
  to?: string;
  at: number;
  /** When the host got the push, which can be long before it lands. */
  sentAt: number;
}

/** Moves the branch one at a time, lists the moves, and keeps a copy of what was pushed that the host cannot prune. */
export async function watchHost(repo: BareRepository) {
  const moves: Move[] = [];
  const inTurn = pLimit(1);
  const copy = new BareRepository(mkdtempSync(join(tmpdir(), 'backflow-chaos-')));
  await copy.git('init', '--quiet', '--bare', '--template=');
  // One file for each push, and no search for better deltas in `gc`.
  await repo.git('config', 'receive.unpackLimit', '1');
  await repo.git('config', 'pack.window', '0');
  // The branch stays a file of its own, which is cheaper to read than to ask for.
  await repo.git('config', 'gc.packRefs', 'false');
  const ref = join(repo.directory, 'refs/heads/main');
  let tip: string | undefined;

  function move<T>(by: Move['by'], action: () => Promise<T>, sentAt = Date.now()) {
    return inTurn(async () => {
      const result = await action();
      const to = existsSync(ref) ? readFileSync(ref, 'utf8').trim() : undefined;
      if (to !== tip) moves.push({ by, from: tip, to, at: Date.now(), sentAt });
      tip = to;
      return result;
    });
  }

  function linkObjects() {
    const files = readdirSync(join(repo.directory, 'objects'), { recursive: true, withFileTypes: true });
    for (const file of files.filter((one) => one.isFile() && !one.parentPath.includes('info'))) {
      const source = join(file.parentPath, file.name);
      const link = join(copy.directory, relative(repo.directory, source));
      mkdirSync(dirname(link), { recursive: true });
      if (!existsSync(link)) linkSync(source, link);
    }
  }

  const sinceLastPush = () => Date.now() - (moves.findLast(({ by }) => by === 'Backflow')?.at ?? 0);

  return {
    sinceLastPush,
    /** While this holds, faults let up, so that a slow machine is not taken for a stalled branch. */
    isOverdue: () => sinceLastPush() > OVERDUE_MS,
    moves,
    copy,
    move,
    /** Faults and people wait for pushes, or on a slow machine they would keep the committer from ever making one. */
    async afterPushes(pushes: number, isOver: () => boolean) {
      for (const until = repo.pushes + pushes; repo.pushes < until && !isOver(); ) await sleep(100);
    },
    /** Brings the copy up to date. */
    updateCopy: () => inTurn(linkObjects),
    /** A person's commit. `files` runs while the branch stands still. */
    commit: (files: () => Files | Promise<Files>) =>
      move('person', async () => repo.commit(await files(), { parent: tip ?? null })),
    /** Drops up to this many commits, and never the first. */
    forcePush: (commits: number) =>
      move('rewind', async () => {
        if (tip) await repo.forcePush((await repo.git('rev-list', `-${commits + 1}`, tip)).slice(-40));
      }),
    deleteBranch: () => move('rewind', () => repo.deleteBranch('main')),
    /** The host forgets the commits that were dropped. A bare repository has no reflog that would keep them. */
    prune: () =>
      inTurn(() => {
        linkObjects();
        return repo.git(
          '-c',
          'repack.writeBitmaps=false',
          '-c',
          'gc.writeCommitGraph=false',
          'gc',
          '-q',
          '--prune=now',
        );
      }),
  };
}

export type GitHost = Awaited<ReturnType<typeof watchHost>>;
