import { digest, isJsonObject, type Json, SECOND, sameJson } from '#core/data';
import type { Repository } from '#core/git';
import { SWITCH_PATHS } from '#core/manifest/applier';
import { recordBell } from '#core/reconcile';
import type { Applier } from '../applier/applier.ts';
import type { Causes, Hold } from '../applier/hold.ts';
import { newToken } from '../applier/sync-switch.ts';
import { storeHold } from '../holding/applier-lock.ts';
import { type ClaimRun, callRemote } from '../run/claim-run.ts';
import type { BoundApplier, CoveredTarget } from '../run/coverage.ts';
import { checkBarrier, hasSnapshots } from './barrier.ts';
import {
  afterApplying,
  afterBarrier,
  afterChoice,
  afterPreparing,
  afterSettling,
  begin,
  type ChosenCommit,
  isAt,
  noteDelay,
  type TransitionInput,
} from './operation.ts';

/** These reasons may fix what made an apply fail, so they skip its backoff. */
const SKIP_BACKOFF = ['Push', 'ApplierChange'];

function without(value: Json | undefined, [key = '', ...rest]: readonly string[]): Json | undefined {
  if (!isJsonObject(value)) return value;
  const { [key]: inner, ...others } = value;
  const kept = rest.length > 0 ? without(inner, rest) : undefined;
  return kept === undefined ? others : { ...others, [key]: kept };
}

/** Everything that calls for an apply, except a waiting dependent. The mirror's own commits change none of it. */
export function causesOf({ driver, object }: Applier, targets: readonly CoveredTarget[]): Causes {
  // A held applier does not act on a change to its own settings.
  const causes: Causes = { ApplierChange: digest(without(object.spec, SWITCH_PATHS[driver.kind].slice(1))) };
  for (const { target, destination, progress, branchProgress } of targets) {
    causes[`Binding ${target.uid}`] = 'bound';
    if (branchProgress?.foreignMark) causes[`Push ${destination.branch.key}`] = branchProgress.foreignMark;
    for (const [reason, at] of Object.entries(progress?.claim?.wanted ?? {})) {
      if (reason !== 'Refusal' || target.spec.onRefusal === 'Reapply') causes[`${reason} ${target.uid}`] = String(at);
    }
  }
  return causes;
}

/** The reasons for starting an operation now; none if all is applied, or during a failure's backoff. */
export function reasonsToApply({ last, failure }: Hold, causes: Causes, now: number): string[] {
  if (!last) return ['Binding'];
  const fresh = Object.keys(causes).filter((key) => causes[key] !== last.causes[key]);
  const reasons = fresh.map((key) => key.replace(/ .*/s, ''));
  if (!failure) return [...new Set(reasons)].sort();
  const mayRetry = now >= failure.retryAt || reasons.some((reason) => SKIP_BACKOFF.includes(reason));
  return mayRetry ? [...new Set([...last.reasons, ...reasons])].sort() : [];
}

function transitionInput({ context }: ClaimRun): TransitionInput {
  return { now: context.now(), token: newToken() };
}

/** Stores the next state, and emits metrics for an operation that it begins or ends. */
async function advance(run: ClaimRun, before: Hold, next: Hold): Promise<Hold> {
  const { telemetry, now } = run.context;
  const hold = noteDelay(next, now());
  if (sameJson(hold, before)) return before;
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

/** Follows an apply that has begun. It needs only the cluster, so a Git failure cannot leave the applier resumed. */
export async function followOperation(run: ClaimRun, applier: Applier, stored: Hold): Promise<Hold> {
  const { driver } = run;
  let hold = stored;
  if (isAt(hold, 'Applying')) {
    const progress = await driver.follow(applier, hold.operation.step.request);
    const next = afterApplying(hold, progress, transitionInput(run));
    // Someone has replaced the token. Starting over needs Git, which may be down, so stop the applier first.
    if (isAt(next, 'Publishing') && !driver.isOff(applier.object)) await driver.settle(applier, newToken(), hold);
    hold = await advance(run, hold, next);
  }
  if (isAt(hold, 'Settling')) {
    const settled = await driver.settle(applier, hold.operation.step.request.token, hold);
    hold = await advance(run, hold, afterSettling(hold, settled, transitionInput(run)));
  }
  return hold;
}

function withBranch<T>(
  run: ClaimRun,
  bound: BoundApplier,
  use: (repository: Repository, branch: string) => Promise<T>,
): Promise<T> {
  const { provider, branch } = bound.targets[0].destination;
  return callRemote(run, provider, async () => use(await run.context.remotes.repository(provider), branch.spec.branch));
}

/** The tip comes from the host, because the committer stores it only after it has reported the barrier. */
function chooseCommit(run: ClaimRun, bound: BoundApplier): Promise<ChosenCommit> {
  const { applier, source, targets } = bound;
  return withBranch(run, bound, async (repository, branch) => {
    const tip = await repository.fetch(branch);
    const hasContent =
      tip !== undefined && (await run.driver.hasContent(applier, await repository.checkout(tip), source.path));
    return { commit: hasContent ? tip : undefined, causes: causesOf(applier, targets) };
  });
}

async function findReasons(run: ClaimRun, { applier, targets }: BoundApplier, hold: Hold): Promise<string[]> {
  if (!hasSnapshots(targets)) return [];
  const { now, requested } = run.context;
  const reasons = reasonsToApply(hold, causesOf(applier, targets), requested ? Number.POSITIVE_INFINITY : now());
  const tip = targets[0].branchProgress?.tip;
  if (reasons.length > 0 || hold.last?.phase !== 'Succeeded' || tip === undefined) return reasons;
  if (tip === hold.last.commit || (tip === run.saved.unawaitedTip && !run.due)) return [];
  if (await run.driver.isAwaited?.(applier, tip)) return ['Dependent'];
  await run.save({ unawaitedTip: tip });
  return [];
}

/** Opens an operation if there is a reason, and takes it up to the applier's start. */
export async function startOperation(run: ClaimRun, bound: BoundApplier, stored: Hold): Promise<Hold> {
  const { driver, context } = run;
  let hold = stored;
  if (!hold.operation) {
    const reasons = await findReasons(run, bound, hold);
    return reasons.length > 0 ? advance(run, hold, begin(hold, reasons, transitionInput(run))) : hold;
  }
  if (isAt(hold, 'Publishing')) {
    const barrier = checkBarrier(bound.targets, hold.operation.step.barrier);
    const next =
      barrier.state === 'passed'
        ? afterChoice(hold, await chooseCommit(run, bound), barrier.listedAt, transitionInput(run))
        : afterBarrier(hold, barrier, transitionInput(run));
    hold = await advance(run, hold, next);
  }
  if (isAt(hold, 'Preparing')) {
    const progress = await driver.prepare(bound.applier, hold.operation.step.request);
    const tip =
      progress.state === 'done'
        ? await withBranch(run, bound, (repository, branch) => repository.tip(branch))
        : undefined;
    hold = await advance(run, hold, afterPreparing(hold, progress, tip, transitionInput(run)));
    if (isAt(hold, 'Applying')) {
      // The timer comes first, so that no crash leaves a resumed applier unwatched.
      await context.bells.ringAt(recordBell(run.claim.key), context.now() + SECOND);
      await driver.start(bound.applier, hold.operation.step.request, hold);
    }
  }
  return hold;
}

/** Flags an overdue operation even when a failing remote kept this run from advancing it. */
export function storeDelay(run: ClaimRun, hold: Hold): Promise<Hold> {
  return advance(run, hold, hold);
}
