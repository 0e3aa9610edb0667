import * as z from 'zod';
import { collect } from '#core/data';
import type { Bell } from '#core/queue';
import { KINDS, parseRecordKey, type RecordState } from '#core/records';
import type { Services } from '#core/runtime';
import { itemKeys, type Member, memberSlot, membersOf, partitions, type Slot } from '#core/state';

function watchSlot(topic: string, watcher: string): Slot<true> {
  return { ...itemKeys.watcher(topic, watcher), schema: z.literal(true) };
}

/** The bell that has a record reconciled. */
export function recordBell(key: string): Bell {
  const ref = parseRecordKey(key);
  return { to: ref ? KINDS[ref.kind].queue : 'reconcile', key };
}

/** Rings the records that watch a topic, except the one that is announcing it. */
export async function announce({ state, bells }: Services, topic: string, except: string = ''): Promise<void> {
  const { pk, schema } = watchSlot(topic, except);
  const watchers = (await collect(state.query(schema, { pk }))).filter(({ sk }) => sk !== except);
  await Promise.all(watchers.map(({ sk }) => bells.ring(recordBell(sk))));
}

/** A record's links: the topics that it watches, and the groups that it belongs to. */
type LinkSet = Pick<RecordState, 'watches' | 'groups' | 'unsettled'>;

/** One record's links during one run. Those that the run does not renew are dropped at its end. */
export class Links {
  readonly #services: Services;
  readonly #key: string;
  readonly #before: LinkSet;
  readonly #save: (links: LinkSet) => Promise<void>;
  readonly #watches = new Set<string>();
  readonly #groups = new Set<string>();
  readonly #unsettled: Set<string>;

  /** `save` stores the links before they change, so that the next run can finish what a crash left half done. */
  constructor(services: Services, key: string, before: LinkSet, save: (links: LinkSet) => Promise<void>) {
    this.#services = services;
    this.#key = key;
    this.#before = before;
    this.#save = save;
    this.#unsettled = new Set(before.unsettled);
  }

  /** Asks to be rung when a record or group changes. Call it before reading, or a change in between is missed. */
  async watch(topic: string): Promise<void> {
    const link = partitions.watchers(topic);
    const known = this.#watches.has(topic) || (this.#before.watches.includes(topic) && !this.#unsettled.has(link));
    if (!known) await this.#services.state.put(watchSlot(topic, this.#key), true);
    this.#watches.add(topic);
    this.#unsettled.delete(link);
  }

  /** Joins a group or stays in it. `true` if that may have changed the group, whose watchers are then rung. */
  async join(group: string, { note = '', since }: { note?: string; since?: number } = {}): Promise<boolean> {
    const { state, now } = this.#services;
    this.#groups.add(group);
    const slot = memberSlot(group, this.#key);
    const member = await state.get(slot);
    if (member?.note === note && !this.#unsettled.has(group)) return false;
    await this.#unsettle([group]);
    await state.put(slot, { key: this.#key, note, since: since ?? member?.since ?? now() });
    await this.announce(group);
    this.#unsettled.delete(group);
    return true;
  }

  /** A group's members, oldest first. It also watches the group. */
  async members(group: string): Promise<Member[]> {
    await this.watch(group);
    return membersOf(this.#services.state, group);
  }

  /** Rings whoever watches a record or group. */
  announce(topic: string): Promise<void> {
    return announce(this.#services, topic, this.#key);
  }

  /** Keeps every earlier link, for a run that did not get to renew them. */
  keepAll(): void {
    for (const topic of this.#before.watches) this.#watches.add(topic);
    for (const group of this.#before.groups) this.#groups.add(group);
  }

  /** Drops the links that this run did not renew, or all of them, and returns those that are left. */
  async settle(keep: 'renewed' | 'none' = 'renewed'): Promise<LinkSet> {
    const { state } = this.#services;
    const watches = keep === 'none' ? [] : [...this.#watches].sort();
    const groups = keep === 'none' ? [] : [...this.#groups].sort();
    const unwatched = [...new Set([...this.#before.watches, ...this.#watches])].filter(
      (topic) => !watches.includes(topic),
    );
    if (unwatched.length > 0) await this.#unsettle(unwatched.map(partitions.watchers));
    await state.deleteMany(unwatched.map((topic) => watchSlot(topic, this.#key)));
    for (const group of new Set([...this.#before.groups, ...this.#groups])) {
      if (groups.includes(group)) continue;
      await state.delete(memberSlot(group, this.#key));
      await this.announce(group);
    }
    const unsettled = [...watches.map(partitions.watchers), ...groups].filter((link) => this.#unsettled.has(link));
    return { watches, groups, unsettled: unsettled.length > 0 ? unsettled : undefined };
  }

  async #unsettle(links: readonly string[]): Promise<void> {
    for (const link of links) this.#unsettled.add(link);
    const groups = [...new Set([...this.#before.groups, ...this.#groups])];
    await this.#save({ watches: this.#before.watches, groups, unsettled: [...this.#unsettled] });
  }
}
