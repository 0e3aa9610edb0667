import { earliest, groupBy, objectKey, SECOND } from '#core/data';
import { type JournaledChange, requestOf, timeOf } from '#core/state';
import type { Step } from './step.ts';

const MAX_BURST_MS = 30 * SECOND;
// Timers ring on whole seconds, and the push takes a moment too.
const MAX_HOLD_MS = MAX_BURST_MS - 2 * SECOND;
// Stands for every object, as a request that names none may concern any.
const ANY_OBJECT = '';

/** One user's changes, which are held back until `end` in case more follow. */
interface Burst {
  readonly items: readonly JournaledChange[];
  readonly end: number;
}

/** Ends each burst that a ready change of the same object would overtake. That makes more changes ready, and so on. */
function withoutOvertaken(bursts: readonly Burst[], all: readonly JournaledChange[]): readonly Burst[] {
  if (bursts.length === 0) return bursts;
  const held = new Set(bursts.flatMap(({ items }) => items));
  const newestReady = new Map<string, number>();
  for (const { change } of all.filter((item) => !held.has(item))) {
    const key = change.op === 'collection' ? ANY_OBJECT : objectKey(change.object);
    const time = requestOf(change)?.startedAt ?? Number.POSITIVE_INFINITY;
    newestReady.set(key, Math.max(newestReady.get(key) ?? 0, time));
  }
  const isOvertaken = ({ change }: JournaledChange): boolean =>
    Math.max(newestReady.get(objectKey(change.object)) ?? 0, newestReady.get(ANY_OBJECT) ?? 0) >= timeOf(change);
  const left = bursts.filter(({ items }) => !items.some(isOvertaken));
  return left.length < bursts.length ? withoutOvertaken(left, all) : left;
}

/** The changes of authors who are still in a burst, and when the first of those bursts ends. */
export function openBursts(
  all: readonly JournaledChange[],
  window: number,
  now: number,
): { held: Set<JournaledChange>; until?: number } {
  const bursts: Burst[] = [];
  for (const [user, items] of groupBy(all, ({ change }) => requestOf(change)?.user)) {
    const arrivals = items.map(({ receivedAt }) => receivedAt).sort((a, b) => a - b);
    const end = Math.min((arrivals.at(-1) ?? 0) + window, (arrivals[0] ?? 0) + MAX_HOLD_MS);
    if (user !== undefined && window > 0 && end > now) bursts.push({ items, end });
  }
  const open = withoutOvertaken(bursts, all);
  return { held: new Set(open.flatMap(({ items }) => items)), until: earliest(...open.map(({ end }) => end)) };
}

/** The steps of one commit. `first` and `last` are among those that have an action. */
interface Group {
  readonly position: number;
  readonly steps: Step[];
  readonly first: Step;
  last: Step;
}

/** Steps with equal keys may share a commit. */
function authorKey({ credit: { author, evidence }, cause, action, helm }: Step): string {
  return JSON.stringify(
    author
      ? [author.user, author.impersonator, author.arn, evidence === 'late', action?.type === 'record', helm]
      : [evidence, cause],
  );
}

function continues({ first, last }: Group, step: Step, window: number): boolean {
  const { evidence, author } = step.credit;
  if (evidence === 'inventory') return true;
  // One request can change many objects.
  if (author && author.auditId === last.credit.author?.auditId && step.at === last.at) return true;
  return window > 0 && step.at - last.at <= window && step.at - first.at <= MAX_BURST_MS;
}

/** All steps by time, except that each object's stay in their order. */
function interleave(perObject: readonly (readonly Step[])[]): Step[] {
  const timed = perObject.flatMap((steps) => {
    let time = 0;
    return steps.map((step) => {
      time = Math.max(time, step.at);
      return { step, time };
    });
  });
  return timed.sort((a, b) => a.time - b.time).map(({ step }) => step);
}

/**
 * Groups steps into commits, in the order in which to make them. `perObject` holds each object's steps in order,
 * and that order is kept. The first group holds only steps with no action, and may be empty.
 */
export function groupSteps(perObject: readonly (readonly Step[])[], window: number): Step[][] {
  const leading: Step[] = [];
  const groups: Group[] = [];
  const newestByAuthor = new Map<string, Group>();
  const newestByObject = new Map<string, Group>();
  for (const step of interleave(perObject)) {
    const previous = newestByObject.get(objectKey(step.object));
    if (!step.action) {
      (previous?.steps ?? leading).push(step);
      continue;
    }
    let group = newestByAuthor.get(authorKey(step));
    if (!group || group.position < (previous?.position ?? 0) || !continues(group, step, window)) {
      group = { position: groups.length, steps: [], first: step, last: step };
      groups.push(group);
      newestByAuthor.set(authorKey(step), group);
    }
    group.steps.push(step);
    group.last = step;
    newestByObject.set(objectKey(step.object), group);
  }
  return [leading, ...groups.map(({ steps }) => steps)];
}
