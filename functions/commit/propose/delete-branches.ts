import { Problem } from '#core/data';
import { type DestinationTip, sideDestination } from '../publish/destinations.ts';
import { passingIntent } from '../publish/producer.ts';
import { REFUSED } from '../publish/publisher.ts';
import type { Proposal } from './proposal.ts';
import { type ProposalRun, publish } from './proposal-run.ts';

/** Deletes the branches of settled proposals, unless they hold someone else's commits, and forgets those. */
export async function deleteBranches(run: ProposalRun, settled: readonly Proposal[]): Promise<number | undefined> {
  if (settled.length === 0) return undefined;
  const { repository } = run.publisher;
  const waitUntil = await publish(run, async () => {
    const destinations: DestinationTip[] = [];
    for (const { branch, pushes, reviewed } of settled) {
      const tip = await repository.tip(branch);
      const isOurs = pushes.some(({ head }) => head === tip) && !reviewed;
      if (isOurs) destinations.push(sideDestination(branch, tip, undefined));
    }
    const head = destinations[0]?.tip;
    const push = head === undefined ? undefined : { destinations, storeIntent: async () => passingIntent(head) };
    return { type: 'ready', result: undefined, push };
  }).catch((error: unknown) => {
    // A branch that may not be deleted does no harm.
    if (!(error instanceof Problem) || error.reason !== REFUSED) throw error;
    return undefined;
  });
  if (waitUntil === undefined) for (const proposal of settled) await run.store.forget(proposal);
  return waitUntil;
}
