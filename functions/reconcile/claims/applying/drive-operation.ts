import { digest, SECOND } from '#core/data';
import type { Repository } from '#core/git';
import { recordBell } from '#core/reconcile';
import type { Applier } from '../applier/applier.ts';
import type { Source } from '../applier/driver.ts';
import type { Hold } from '../applier/hold.ts';
import { newToken } from '../applier/sync-switch.ts';
import { storeHold } from '../holding/applier-lock.ts';
import { type ClaimRun, callRemote } from '../run/claim-run.ts';
import type { Covered } from '../run/coverage.ts';
import { hasSnapshots, judgeBarrier } from './barrier.ts';
import { causesOf, reasonsToApply } from './causes.ts';
import {
  afterApplying,
  afterBarrier,
  afterChoice,
  afterPreparing,
  afterSettling,
  begin,
  type Choice,
  isAt,
  type Moment,
  noteDelay,
} from './operation.ts';

/** A held applier, with the targets in its folder. */
export interface Scene {
  readonly applier: Applier;
  readonly source: Source;
  readonly targets: readonly [Covered, ...Covered[]];
}

function moment({ context }: ClaimRun): Moment {
  return { now: context.now(), token: newToken() };
}

/** Stores the next state, and counts what it began or ended. */
async function advance(run: ClaimRun, before: Hold, next: Hold): Promise<Hold> {
  const { telemetry, now } = run.context;
  const hold = noteDelay(next, now());
  if (digest(hold) === digest(before)) return before;
  await storeHold(run, hold);
  const dimensions = { applier_kind: run.driver.kind };
  const { operation, last } = hold;
  if (operation && !before.operation) telemetry.measure('apply_started', 1, dimensions);
  if (operation?.unresolved && !before.operation?.unresolved) telemetry.measure('apply_unresolved', 1, dimensions);
  if (last && last.id !== before.last?.id) {
    const { phase, reasons, commit, startedAt, endedAt } = last;
    telemetry.info('Apply ended', { record: run.claim.key, phase, reasons, commit });
    telemetry.measure(phase === 'Failed' ? 'apply_failed' : 'apply_succeeded', 1, dimensions);
    telemetry.measure('apply_duration', (endedAt - startedAt) / SECOND, dimensions);
  }
  return hold;
}

/** Follows an apply that has begun. It needs only the cluster, so no other fault leaves an applier resumed. */
export async function followOperation(run: ClaimRun, applier: Applier, stored: Hold): Promise<Hold> {
  const { driver } = run;
  let hold = stored;
  if (isAt(hold, 'Applying')) {
    const progress = await driver.follow(applier, hold.operation.step.request);
    const next = afterApplying(hold, progress, moment(run));
    // Someone has replaced the token. Starting over needs more than the cluster, so the applier is stopped first.
    if (isAt(next, 'Publishing') && !driver.isOff(applier.object)) await driver.settle(applier, newToken(), hold);
    hold = await advance(run, hold, next);
  }
  if (isAt(hold, 'Settling')) {
    const settled = await driver.settle(applier, hold.operation.step.request.token, hold);
    hold = await advance(run, hold, afterSettling(hold, settled, moment(run)));
  }
  return hold;
}

function withBranch<T>(
  run: ClaimRun,
  scene: Scene,
  use: (repository: Repository, branch: string) => Promise<T>,
): Promise<T> {
  const { provider, branch } = scene.targets[0].destination;
  return callRemote(run, provider, async () => use(await run.context.remotes.repository(provider), branch.spec.branch));
}

/** The tip comes from the host, because the committer notes it only after it has reported the barrier. */
function choose(run: ClaimRun, scene: Scene): Promise<Choice> {
  const { applier, source, targets } = scene;
  return withBranch(run, scene, async (repository, branch) => {
    const tip = await repository.fetch(branch);
    const filled =
      tip !== undefined && (await run.driver.hasContent(applier, await repository.checkout(tip), source.path));
    return { commit: filled ? tip : undefined, causes: causesOf(applier, targets) };
  });
}

async function findReasons(run: ClaimRun, { applier, targets }: Scene, hold: Hold): Promise<string[]> {
  if (!hasSnapshots(targets)) return [];
  const { now, requested } = run.context;
  const reasons = reasonsToApply(hold, causesOf(applier, targets), requested ? Number.POSITIVE_INFINITY : now());
  const tip = targets[0].branch?.tip;
  if (reasons.length > 0 || hold.last?.phase !== 'Succeeded' || tip === undefined) return reasons;
  if (tip === hold.last.commit || (tip === run.memory.unawaitedTip && !run.due)) return [];
  if (await run.driver.isAwaited?.(applier, tip)) return ['Dependent'];
  await run.remember({ unawaitedTip: tip });
  return [];
}

/** Opens an operation if there is a reason, and takes it up to the applier's start. */
export async function startOperation(run: ClaimRun, scene: Scene, stored: Hold): Promise<Hold> {
  const { driver, context } = run;
  let hold = stored;
  if (!hold.operation) {
    const reasons = await findReasons(run, scene, hold);
    return reasons.length > 0 ? advance(run, hold, begin(hold, reasons, moment(run))) : hold;
  }
  if (isAt(hold, 'Publishing')) {
    const barrier = judgeBarrier(scene.targets, hold.operation.step.barrier);
    const next =
      barrier.state === 'passed'
        ? afterChoice(hold, await choose(run, scene), barrier.listedAt, moment(run))
        : afterBarrier(hold, barrier, moment(run));
    hold = await advance(run, hold, next);
  }
  if (isAt(hold, 'Preparing')) {
    const progress = await driver.prepare(scene.applier, hold.operation.step.request);
    const tip =
      progress.state === 'done'
        ? await withBranch(run, scene, (repository, branch) => repository.tip(branch))
        : undefined;
    hold = await advance(run, hold, afterPreparing(hold, progress, tip, moment(run)));
    if (isAt(hold, 'Applying')) {
      // The timer comes first, so that no crash leaves a resumed applier unwatched.
      await context.bells.ringAt(recordBell(run.claim.key), context.now() + SECOND);
      await driver.start(scene.applier, hold.operation.step.request, hold);
    }
  }
  return hold;
}

/** Marks an operation that a failing remote keeps from moving. */
export function markDelay(run: ClaimRun, hold: Hold): Promise<Hold> {
  return advance(run, hold, hold);
}
