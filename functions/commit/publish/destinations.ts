import { Problem } from '#core/data';
import type { Repository } from '#core/git';
import type { PushDestination } from '#core/images';

/** A ref to push to, and the commit that it holds now. A review's ref cannot be read, so it has none. */
export interface DestinationTip extends PushDestination {
  readonly tip: string | undefined;
  /** Where it goes, if not to the intent's `head`. With no commit it is deleted. */
  readonly movesTo?: { readonly commit: string | undefined };
}

/** The leased branch as a destination. */
export function sourceDestination(branch: string, tip: string | undefined): DestinationTip {
  return { ref: `refs/heads/${branch}`, branch, role: 'source', replaces: 'none', tip };
}

/** A branch of Backflow's own that moves from `tip` to a commit of its own, whatever it holds. */
export function sideDestination(branch: string, tip: string | undefined, commit: string | undefined): DestinationTip {
  return { ref: `refs/heads/${branch}`, branch, role: 'side', replaces: 'any', tip, movesTo: { commit } };
}

export function readDestinations(
  repository: Repository,
  destinations: readonly PushDestination[],
  sourceTip: string,
): Promise<DestinationTip[]> {
  async function tipOf({ role, branch }: PushDestination): Promise<string | undefined> {
    if (role === 'side') return repository.tip(branch);
    return role === 'source' ? sourceTip : undefined;
  }
  return Promise.all(destinations.map(async (destination) => ({ ...destination, tip: await tipOf(destination) })));
}

/** The commit to build on: the source branch's tip, unless a side branch may only be added to. */
export function chooseParent(destinations: readonly DestinationTip[], sourceTip: string): string {
  if (destinations.some(({ role }) => role === 'source')) return sourceTip;
  return destinations.find(({ role, replaces }) => role === 'side' && replaces === 'none')?.tip ?? sourceTip;
}

/**
 * Throws a `Problem` if a commit on `parent` would drop commits that a destination has to keep. `last` is the
 * producer's last push that landed.
 */
export async function checkNothingLost(
  repository: Repository,
  destinations: readonly DestinationTip[],
  parent: string,
  last: { commit: string; parent: string } | undefined,
): Promise<void> {
  for (const { branch, tip, replaces } of destinations) {
    if (tip === undefined || tip === parent || replaces === 'any') continue;
    // Its own last commit may stand on other people's, if it was made with `force: false`.
    const kept = replaces === 'own' && tip === last?.commit ? last.parent : tip;
    if (await repository.contains({ tip: parent, commit: kept, base: undefined })) continue;
    throw new Problem(
      'NotFastForward',
      `The branch ${branch} has commits that this update would drop; merge or delete it, or push to another branch`,
    );
  }
}
