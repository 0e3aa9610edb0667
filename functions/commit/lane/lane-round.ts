import { MINUTE, type ObjectRef, objectKey, SECOND } from '#core/data';
import type { RecordServices } from '#core/remotes';
import { type JournaledChange, journalChanges, type Put, type TargetProgress, targetProgressSlot } from '#core/state';
import type { PlanContext } from '../plan/step.ts';
import { ClaimNewsDesk } from './claim-news.ts';
import { ClusterView, OUT_OF_TIME } from './cluster-view.ts';
import type { LanePolicy } from './lane-policy.ts';
import { LedgerView } from './ledger-view.ts';
import { planContext } from './plan-context.ts';

// For an object that cannot be written or read for a long time. The newest changes hold what the older ones did.
const MAX_WAITING_PER_OBJECT = 200;
const MAX_REASON_LENGTH = 500;

/** The changes that have to wait, each filed under the object whose next change should bring it back. */
export class WaitingRoom {
  readonly #waits = new Map<
    string,
    { anchor: ObjectRef; changes: JournaledChange[]; until: number; refused?: string }
  >();
  readonly #now: number;
  /** Some wait only because the round ran out of time. */
  outOfTime = false;
  /** Some wait because a read of the cluster failed. */
  unread = false;

  constructor(now: number) {
    this.#now = now;
  }

  wait(anchor: ObjectRef, changes: readonly JournaledChange[], until: number, refused?: string): void {
    const known = this.#waits.get(objectKey(anchor));
    this.#waits.set(objectKey(anchor), {
      anchor,
      changes: [...(known?.changes ?? []), ...changes],
      until: Math.min(until, known?.until ?? until),
      refused: refused?.slice(0, MAX_REASON_LENGTH) ?? known?.refused,
    });
  }

  /**
   * Waits as long again as the changes have waited so far, which doubles from a second up to five minutes. `reason` is
   * that of a failed read, or empty.
   */
  retry(anchor: ObjectRef, changes: readonly JournaledChange[], reason: string, refused?: string): void {
    const age = changes.reduce((most, { receivedAt }) => Math.max(most, this.#now - receivedAt), SECOND);
    this.outOfTime ||= reason === OUT_OF_TIME;
    this.unread ||= reason !== '' && reason !== OUT_OF_TIME && refused === undefined;
    this.wait(anchor, changes, this.#now + (reason === OUT_OF_TIME ? 0 : Math.min(age, 5 * MINUTE)), refused);
  }

  isRefused(object: ObjectRef): boolean {
    return this.#waits.get(objectKey(object))?.refused !== undefined;
  }

  /** Journals the waiting changes under their due times, and points each anchor's ledger entry at them. */
  park({ policy, ledger }: LaneRound): { puts: Put[]; wakeAt?: number } {
    const puts: Put[] = [];
    let wakeAt: number | undefined;
    for (const { anchor, changes, until, refused } of this.#waits.values()) {
      const all = changes.toSorted((a, b) => a.receivedAt - b.receivedAt);
      // Requests that name no object each stand for other objects, so none makes up for another.
      const entries = journalChanges(policy.lane, anchor.name ? all.slice(-MAX_WAITING_PER_OBJECT) : all, until);
      ledger.set({
        ...ledger.get(anchor),
        waiting: entries.length > 0 ? entries.map(({ sk }) => sk) : undefined,
        refused,
      });
      puts.push(...entries);
      if (entries.length > 0) wakeAt = Math.min(until, wakeAt ?? until);
    }
    return { puts, wakeAt };
  }
}

/** What one target works with during one round of its branch. */
export interface LaneRound {
  readonly services: RecordServices;
  readonly policy: LanePolicy;
  readonly context: PlanContext;
  readonly ledger: LedgerView;
  readonly cluster: ClusterView;
  readonly room: WaitingRoom;
  readonly mirror: TargetProgress;
  readonly desk: ClaimNewsDesk;
}

export async function openLaneRound(
  services: RecordServices,
  policy: LanePolicy,
  urgent: boolean,
  readDeadline: number,
): Promise<LaneRound> {
  const { state, settings, secrets } = services;
  const encrypts = policy.target.spec.encryption.age.recipients.length > 0;
  const [stored, hashKey] = await Promise.all([
    state.get(targetProgressSlot(policy.ledger)),
    encrypts ? secrets.readText(settings.hashKeySecret) : undefined,
  ]);
  const mirror = stored ?? { setAside: {} };
  const cluster = await ClusterView.open(services, policy, readDeadline, urgent ? undefined : mirror.readFailure);
  const now = services.now();
  const context = planContext({ policy, cluster, sensitiveTypes: settings.sensitiveTypes, hashKey, now, urgent });
  return {
    services,
    policy,
    context,
    cluster,
    mirror,
    ledger: new LedgerView(state, policy.ledger),
    room: new WaitingRoom(now),
    desk: new ClaimNewsDesk(mirror.claim, now),
  };
}
