import { setTimeout as sleep } from 'node:timers/promises';
import { atMetadataLevel } from '../support/api-server.ts';
import type { Resource } from '../support/appliers/controller.ts';
import { randomStream } from './random.ts';
import type { Stage } from './stage.ts';
import { BLIND, GRACE_MS, ODD, OWNER, tenantOf } from './tenants.ts';

// The last batch has at least this many events, and no bodies. In an earlier batch, later writes would hide a loss.
const LAST_BATCH_EVENTS = 30;
const MAX_BATCH_EVENTS = 600;
const BATCH_MS = 700;
/** With more requests open than this, the next batches wait and grow. */
const MAX_POSTS = 3;
const FAULTS = ['dropped', 'delayed', 'held for two pushes', 'repeated', 'without bodies'];
/** Every batch of the cluster without bodies is up to this late, and so they come out of order. */
const BLIND_LATENESS_MS = 2500;
const BLIND_FAULTS = ['dropped', 'overdue', 'repeated'];

/** When an event was first sent, and when it first got a 200. */
export interface Delivery {
  sentAt: number;
  acknowledgedAt?: number;
}

export type Deliveries = ReadonlyMap<string, Delivery>;

function tenantOfEvent({ objectRef }: Resource) {
  return tenantOf(objectRef?.resource === 'namespaces' ? objectRef.name : objectRef?.namespace);
}

/** Posts the API server's events as unreliable webhooks would. `disturb` ends the faults once `isOver`. */
export function relayAudit({ world, host, count }: Stage, seed: number, lastBatchEvents = LAST_BATCH_EVENTS) {
  const random = randomStream(seed, 'audit');
  const deliveries = new Map<string, Delivery>();
  const { api } = world;
  let posts = 0;

  async function send(provider: string, events: Resource[], delay = 0) {
    await sleep(delay);
    for (const { auditID } of events) if (!deliveries.has(auditID)) deliveries.set(auditID, { sentAt: Date.now() });
    for (let tries = 0; tries < 5 && events.length > 0; tries++) {
      posts++;
      const reply = await world.postEvents(`${provider}.prod`, events).catch(() => undefined);
      posts--;
      if (reply?.status !== 200) continue;
      for (const { auditID } of events) (deliveries.get(auditID) as Delivery).acknowledgedAt ??= Date.now();
      return;
    }
  }

  function takeBatches(spared: number) {
    api.batches.length = 0;
    const events = api.events.splice(0, Math.min(MAX_BATCH_EVENTS, api.events.length - spared));
    const of = (tenant: string) => events.filter((event) => tenantOfEvent(event) === tenant);
    const usual = events.filter((event) => ![BLIND, ODD].includes(tenantOfEvent(event) ?? ''));
    return { usual, blind: of(BLIND), odd: of(ODD) };
  }

  /** An event of the odd tenant can be a third of what a request may hold. */
  async function sendOdd(events: Resource[]) {
    const isHuge = (event: Resource) => /^(large|managed)/.test(event.objectRef.name);
    await send(
      OWNER,
      events.filter((event) => !isHuge(event)),
    );
    for (const event of events.filter(isHuge)) await send(OWNER, [event]);
  }

  async function sendUsual(events: Resource[], isOver: () => boolean) {
    if (events.length === 0) return;
    const drawn = random.chance(0.4) ? random.pick(FAULTS) : undefined;
    const fault = lastBatchEvents > 0 && api.events.length === 0 ? 'without bodies' : drawn;
    if (fault) count(`audit batch ${fault}`);
    if (fault === 'dropped') return;
    // A delay alone seldom outlasts a round, and within one round the committer can still sort the events.
    if (fault === 'held for two pushes') await host.afterPushes(2, isOver);
    const batch = fault === 'without bodies' ? events.map(atMetadataLevel) : events;
    await send(OWNER, batch, fault === 'delayed' ? random.below(4000) : 0);
    if (fault === 'repeated') await send(OWNER, events, random.below(4000));
  }

  async function sendBlind(events: Resource[]) {
    if (events.length === 0) return;
    const fault = random.chance(0.06) ? random.pick(BLIND_FAULTS) : undefined;
    if (fault) count(`audit batch ${fault}`);
    if (fault === 'dropped') return;
    await send(BLIND, events, random.below(BLIND_LATENESS_MS) + (fault === 'overdue' ? GRACE_MS : 0));
    if (fault === 'repeated') await send(BLIND, events, random.below(4000));
  }

  return {
    deliveries,
    isBehind: () => api.events.length > MAX_BATCH_EVENTS,
    async disturb(isOver: () => boolean) {
      const sending: Promise<void>[] = [];
      while (!isOver() || api.events.length > 0) {
        await sleep(BATCH_MS);
        if (posts > MAX_POSTS) continue;
        const { usual, blind, odd } = takeBatches(isOver() ? 0 : lastBatchEvents);
        sending.push(sendUsual(usual, isOver), sendBlind(blind), sendOdd(odd));
      }
      await Promise.all(sending);
    },
    /** Sends what has come since, with no fault. */
    async catchUp() {
      const { usual, blind, odd } = takeBatches(0);
      await Promise.all([send(OWNER, usual), send(BLIND, blind), sendOdd(odd)]);
    },
  };
}

export type Relay = ReturnType<typeof relayAudit>;
