import { earliest, type Issue } from '#core/data';
import { type BranchProgress, nextFailure } from '#core/state';
import { REFUSED } from '../../publish/publisher.ts';

// A host may refuse a push for what one target wrote, as secret scanning does. That looks like a protected branch. So
// after a refusal lanes are pushed one at a time, and once one gets through, only those that were refused are held up.

type Refusals = BranchProgress['refusedLanes'];

/** Of the ids of the lanes that have work, those for the next push. `wakeAt` is when to come back for the others. */
export function choosePushed(
  { failure, epoch, refusedLanes = {} }: BranchProgress,
  lanes: readonly string[],
  now: number,
): { chosen: readonly string[]; wakeAt?: number } {
  const isDue = (lane: string): boolean => (refusedLanes[lane]?.retryAt ?? Number.POSITIVE_INFINITY) <= now;
  // The epoch rises with each attempt, so every lane gets its turn.
  const alone = failure?.reason === REFUSED ? lanes[epoch % lanes.length] : lanes.find(isDue);
  if (alone) return { chosen: [alone], wakeAt: lanes.length > 1 ? now : undefined };
  const chosen = lanes.filter((lane) => !refusedLanes[lane]);
  return { chosen, wakeAt: earliest(...lanes.map((lane) => refusedLanes[lane]?.retryAt)) };
}

/** The refusals after one more, of a push with these lanes' commits. `isOwn` says that it is no news about the branch. */
export function afterRefusal(
  { failure, refusedLanes }: BranchProgress,
  pushed: readonly string[],
  issue: Issue,
  now: number,
): { refusedLanes: Refusals; isOwn: boolean } {
  const [lane, another] = pushed;
  if (!lane || another) return { refusedLanes, isOwn: false };
  const before = refusedLanes?.[lane];
  const isOwn = before !== undefined && failure?.reason !== REFUSED;
  return { refusedLanes: { ...refusedLanes, [lane]: nextFailure(before, issue, now) }, isOwn };
}

/**
 * The refusals that stand after a round that left these lanes out. If the branch's own refusal ends here, any of them
 * may have caused it, so each takes it over and is tried alone at once.
 */
export function afterRound(
  { failure, refusedLanes = {} }: BranchProgress,
  leftOut: readonly string[],
  now: number,
): Refusals {
  const inherited = failure?.reason === REFUSED ? { ...failure, retryAt: now } : undefined;
  const standing = leftOut.flatMap((lane) => {
    const refusal = inherited ?? refusedLanes[lane];
    return refusal ? [[lane, refusal] as const] : [];
  });
  return standing.length > 0 ? Object.fromEntries(standing) : undefined;
}
