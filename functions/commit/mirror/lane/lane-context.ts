import { SECOND } from '#core/data';
import { GitError } from '#core/git';
import type { RecordServices } from '#core/remotes';
import { type TargetProgress, targetProgressSlot } from '#core/state';
import type { PlanContext } from '../steps/observation.ts';
import { ClusterReader } from './cluster-reader.ts';
import type { LanePolicy } from './lane-policy.ts';
import { planContext } from './plan-context.ts';

// Reads of a cluster stop after this, so that a slow one holds up a branch's other targets only so long.
const READ_BUDGET_MS = 25 * SECOND;

/** What every stage of a lane's round may consult. What a stage decides, it returns. */
export interface LaneContext {
  readonly services: RecordServices;
  readonly policy: LanePolicy;
  readonly planning: PlanContext;
  readonly cluster: ClusterReader;
  /** As it was stored before this round. */
  readonly progress: TargetProgress;
}

/** `urgent` says that someone is waiting, so no grace or backoff applies. */
export async function openLane(services: RecordServices, policy: LanePolicy, urgent: boolean): Promise<LaneContext> {
  const { state, settings, secrets, now } = services;
  const deadline = now() + READ_BUDGET_MS;
  const [progress = { setAside: {} }, hashKey] = await Promise.all([
    state.get(targetProgressSlot(policy.ledger)),
    policy.view.encrypts ? secrets.readText(settings.hashKeySecret) : undefined,
  ]);
  const cluster = await ClusterReader.open(services, policy, deadline, urgent ? undefined : progress.readFailure);
  const planning = planContext({
    view: policy.view,
    cluster,
    hashKey,
    now: now(),
    grace: urgent ? 0 : policy.grace,
    revisedAt: policy.routed.revisedAt,
  });
  return { services, policy, planning, cluster, progress };
}

/** Whether an error is the Git host's or AWS's. A blocked path, or a folder past a limit, concerns only its own target. */
export function failsBranch(error: unknown): boolean {
  if (error instanceof GitError) return error.reason !== 'PathBlocked' && error.reason !== 'LimitExceeded';
  return error instanceof Error && '$metadata' in error;
}
