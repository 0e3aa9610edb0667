import type { Act } from '../acts.ts';
import type { Commit } from '../history.ts';
import { partsOf } from '../tenants.ts';
import type { State } from '../truth.ts';
import { acknowledgedAt, auditIdsOf, type Case, names } from './case.ts';
import type { Replay } from './replay.ts';

function append<T>(map: Map<string, T[]>, key: string, value: T) {
  map.get(key)?.push(value) ?? map.set(key, [value]);
}

/** The `namespace/name` of each object that a text speaks of. */
const mentions = (text: string) => [...text.matchAll(/(?=(?:^|[ /"])([a-z-]+\/[\w.-]*\w))/gm)].map(([, name]) => name);
const mentionOf = (object: string) => object.slice(object.indexOf('/') + 1);

/** Gives a function that says whether the tenant's status named an object after a request for it. */
function namedInStatus({ remarks }: Case) {
  const lastSeen = new Map<string, number>();
  for (const { tenant, text, seenAt } of remarks)
    for (const key of mentions(text).map((name) => `${tenant} ${name}`))
      lastSeen.set(key, Math.max(seenAt, lastSeen.get(key) ?? 0));
  return (object: string, act: Act) =>
    (lastSeen.get(`${partsOf(object).tenant} ${mentionOf(object)}`) ?? 0) > act.startedAt;
}

const describe = (object: string, { act }: State) =>
  `the ${act.verb} of ${object} by ${act.user} (${act.auditId}, mark-${act.mark})`;

/**
 * By `drainedAt`, before any inventory was asked for, each acknowledged change or a newer one had been pushed. A write
 * whose object was deleted may have had nothing left to read.
 */
export function checkNothingLost(facts: Case, { steps, whenDrained }: Replay, drainedAt: number) {
  const isRefused = namedInStatus(facts);
  const newest = new Map(steps.filter(({ move }) => move.at <= drainedAt).map(({ object, to }) => [object, to]));
  for (const [object, states] of facts.truth) {
    const { position = -1, scalePosition = -1 } = newest.get(object) ?? {};
    // A rewind may have taken the document off the branch before its delete was dealt with.
    const { content, isMissing } = whenDrained.get(object) ?? {};
    const lastDeletion = states.findLastIndex((state) => !state.content);
    const lost = states.findLast((state, index) => {
      if (acknowledgedAt(facts, state.act) > drainedAt) return false;
      if (index <= (state.act.verb === 'scale' ? scalePosition : position)) return false;
      // The object may have been created again, and that event lost.
      if (!state.content) return content !== undefined && !isMissing && index === states.length - 1;
      return index > lastDeletion;
    });
    if (lost && !isRefused(object, lost.act))
      facts.report('lost', `${describe(object, lost)} was acknowledged, and is not in the folder`);
  }
}

/** Each acknowledged change is named in a commit that was pushed, or its object in the target's status. */
export function checkNothingSilent(facts: Case, { steps, pushed }: Replay) {
  const isRefused = namedInStatus(facts);
  const listed = new Set(pushed.flatMap(({ commit }) => auditIdsOf(commit)));
  // By the commit that each corrects, and the object.
  const corrections = new Map<string, Commit[]>();
  for (const { commit } of pushed)
    for (const oid of commit.trailers['Backflow-Committed-In'] ?? [])
      for (const name of mentions(commit.description)) append(corrections, `${oid} ${name}`, commit);
  const credited = new Set<State>();
  for (const { commit, object, from, to } of steps) {
    const held = facts.truth.get(object)?.slice(from.position + 1, Math.max(to.position, to.scalePosition) + 1) ?? [];
    const naming = [commit, ...(corrections.get(`${commit.oid} ${mentionOf(object)}`) ?? [])];
    for (const state of held) if (naming.some((one) => names(one, state.act.user))) credited.add(state);
  }
  // A list of requests that is full may have been cut, and then the names in the message have to do.
  const cut = new Map<string, { commit: Commit; at: number }[]>();
  for (const { commit, move } of pushed.filter((one) => auditIdsOf(one.commit).length >= 100))
    for (const name of mentions(commit.description)) append(cut, name, { commit, at: move.at });

  for (const [object, states] of facts.truth) {
    for (const state of states) {
      const { act } = state;
      const arrival = acknowledgedAt(facts, act);
      if (!Number.isFinite(arrival) || listed.has(act.auditId) || credited.has(state) || isRefused(object, act))
        continue;
      // The delete of many objects is not named for one whose other events have not come.
      const isUnheardOf = () =>
        states.every((one) => one === state || one.uid !== state.uid || acknowledgedAt(facts, one.act) > arrival);
      const isListless = ['delete-collection', 'delete-namespace'].includes(act.verb);
      if (isListless && isUnheardOf()) continue;
      if (cut.get(mentionOf(object))?.some(({ commit, at }) => at > arrival && names(commit, act.user))) continue;
      facts.report('silent', `${describe(object, state)}, ${arrival - act.endedAt} ms late, is named nowhere`);
    }
  }
}
