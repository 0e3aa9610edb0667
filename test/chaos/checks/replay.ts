import type { Content } from '../content.ts';
import type { Move } from '../git-host.ts';
import type { Commit } from '../history.ts';
import { partsOf } from '../tenants.ts';
import type { State } from '../truth.ts';
import { auditIdsOf, type Case, evidenceOf, isAuthor, labelOf } from './case.ts';

/** Where a document stands among its object's states. */
export interface Place {
  position: number;
  /** Of the state that has its `replicas`, which can be ahead while an earlier event is missing. */
  scalePosition: number;
  /** Missing once Backflow has removed the document. */
  content?: Content;
  /** A person has removed its file. */
  isMissing?: boolean;
}

/** What one commit did to one document. */
export interface Step {
  commit: Commit;
  move: Move;
  object: string;
  from: Place;
  to: Place;
}

const NOWHERE: Place = { position: -1, scalePosition: -1 };

/** The first state after a position that fits. Where several do, the commit's trailers choose. */
function firstAfter(states: State[], after: number, commit: Commit, fits: (state: State) => boolean) {
  const ids = new Set(auditIdsOf(commit));
  const fitting = states.flatMap((state, index) => (index > after && fits(state) ? index : []));
  // A full list of requests may have been cut, and then the author has to choose.
  const byAuthor = ids.size >= 100 ? fitting.find((index) => isAuthor(commit, states[index].act.user)) : undefined;
  return fitting.find((index) => ids.has(states[index].act.auditId)) ?? byAuthor ?? fitting.at(0);
}

/** The state that a document or its removal stands for, after `from` if there is one. */
function locate(states: State[], from: Place, commit: Commit, content?: Content): Place | undefined {
  if (!content) {
    const position = firstAfter(states, from.position, commit, (state) => !state.content);
    return position === undefined ? undefined : { position, scalePosition: position };
  }
  const hasBody = (state: State) => state.content?.hash === content.hash;
  const hasCount = (state: State) => state.content?.replicas === content.replicas;
  const isWhole = (state: State) => hasBody(state) && hasCount(state);
  const scalePosition = content.replicas === undefined ? -1 : states.findIndex((one) => one.content && hasCount(one));
  const position = firstAfter(states, from.position, commit, isWhole) ?? states.findLastIndex(isWhole);
  if (position >= 0) return { position, scalePosition: Math.max(scalePosition, position), content };
  // A scale is written to the document as it is, which may lack an edit whose event has not come.
  const body = states.findLastIndex((state, index) => index < scalePosition && hasBody(state));
  const isScaled = body >= 0 && states[scalePosition].act.verb === 'scale';
  return isScaled && states[body].uid === states[scalePosition].uid
    ? { position: body, scalePosition, content }
    : undefined;
}

/** The commits from a move's old tip to its new one, oldest first; `undefined` if it does not go forward. */
function commitsOf({ history }: Case, { from, to }: Move) {
  const commits: Commit[] = [];
  for (let oid = to; oid !== from; oid = commits.at(-1)?.parent) {
    if (!oid) return undefined;
    commits.push(history.get(oid) as Commit);
  }
  return commits.reverse();
}

/** The documents of the branch as it moves, forwards and back. */
class Branch {
  readonly places = new Map<string, Place>();
  readonly auditIds = new Set<string>();
  readonly #commits: { oid: string; undo: (() => void)[] }[] = [];

  begin({ oid }: Commit) {
    this.#commits.push({ oid, undo: [] });
  }

  placeOf(object: string) {
    return this.places.get(object) ?? NOWHERE;
  }

  put(object: string, place: Place) {
    const before = this.placeOf(object);
    this.#commits.at(-1)?.undo.push(() => this.places.set(object, before));
    this.places.set(object, place);
  }

  credit(auditId: string) {
    this.#commits.at(-1)?.undo.push(() => this.auditIds.delete(auditId));
    this.auditIds.add(auditId);
  }

  rewindTo(oid: string | undefined) {
    while (this.#commits.length > 0 && this.#commits.at(-1)?.oid !== oid)
      for (const undo of this.#commits.pop()?.undo.reverse() ?? []) undo();
  }
}

function takeFiles(facts: Case, branch: Branch, commit: Commit, move: Move): Step[] {
  const fail = (check: string, what: string) => facts.report(check, `${labelOf(commit)} ${what}`);
  return commit.files.flatMap(({ path, before, after }): Step | [] => {
    const { object } = after ?? before ?? {};
    const tenant = object && partsOf(object).tenant;
    if (!object || !path.startsWith(`${tenant}/`) || commit.trailers['Backflow-Target']?.[0] !== `${tenant}/live`) {
      fail('confinement', `writes ${path}`);
      return [];
    }
    const from = branch.placeOf(object);
    const to = locate(facts.truth.get(object) ?? [], from, commit, after?.content);
    if (!to) {
      fail(after ? 'invented' : 'deletion', `has ${object} as it never was: ${JSON.stringify(after?.content)}`);
      return [];
    }
    const countWentBack = to.content?.replicas !== from.content?.replicas && to.scalePosition < from.scalePosition;
    if (to.position < from.position || (to.content && countWentBack))
      fail('backwards', `takes ${object} from state ${from.position} back to ${to.position}`);
    branch.put(object, to);
    return { commit, move, object, from, to };
  });
}

/**
 * After a rewind, the first push of the mirror must bring every document back to where it had been, unless its object
 * has been deleted since: the host and the cluster may then both have lost its content.
 */
function checkWhole({ truth, report }: Case, branch: Branch, published: Map<string, Place>, move: Move) {
  const behind = [...published].flatMap(([object, was]) => {
    const now = branch.placeOf(object);
    if (now.isMissing || now.position >= was.position) return [];
    if (!was.content) return now.content ? `${object} is back` : [];
    const isGone = truth
      .get(object)
      ?.some((one, at) => at > was.position && !one.content && one.act.startedAt < move.at);
    return isGone ? [] : `${object} is ${now.content ? 'older' : 'missing'}`;
  });
  for (const kind of ['back', 'older', 'missing']) {
    const found = behind.filter((text) => text.endsWith(kind));
    if (found.length > 0)
      report('rewind', `after the push of ${move.to?.slice(0, 8)}, ${found[0]} (of ${found.length})`);
  }
}

/**
 * Follows every move of the branch: each document only forwards through its object's real states, each request once,
 * each tenant in its own folder, and the folder whole again after a rewind.
 */
export function replay(facts: Case, drainedAt: number) {
  const { moves, report } = facts;
  const branch = new Branch();
  const steps: Step[] = [];
  const pushed: { commit: Commit; move: Move }[] = [];
  const ofOneObject = new Set(facts.acts.flatMap((act) => (act.objects.length === 1 ? act.auditId : [])));
  const firstPushOf = new Map<string, Move>();
  // The committer may never have seen its last push land, so that one counts only once the next is known.
  const published = new Map<string, Place>();
  let last: { move?: Move; steps: Step[] } = { steps: [] };
  const mayRepeat = new Set<Move | undefined>();
  let rewoundAt: number | undefined;
  let lostPublished = false;
  let whenDrained: Map<string, Place> | undefined;

  for (const move of moves) {
    if (move.at > drainedAt) whenDrained ??= new Map(branch.places);
    if (move.by === 'rewind') {
      branch.rewindTo(move.to);
      mayRepeat.add(last.move);
      rewoundAt = move.at;
      lostPublished ||= [...published].some(([object, was]) => branch.placeOf(object).position < was.position);
      continue;
    }
    const commits = commitsOf(facts, move);
    if (!commits) {
      report('force', `the push of ${move.to} rewrote the branch`);
      break;
    }
    const own: Step[] = [];
    const repeatsLast = commits.flatMap(auditIdsOf).some((id) => last.move && firstPushOf.get(id) === last.move);
    for (const commit of commits) {
      branch.begin(commit);
      if (commit.files.some(({ after }) => after?.hasCanary)) report('secret', `plain in ${labelOf(commit)}`);
      if (move.by === 'person') {
        for (const { before, after } of commit.files) {
          if (after || !before?.object) continue;
          branch.put(before.object, { ...branch.placeOf(before.object), isMissing: true });
          published.delete(before.object);
          last.steps = last.steps.filter(({ object }) => object !== before.object);
        }
        continue;
      }
      pushed.push({ commit, move });
      if (!evidenceOf(commit)) continue;
      for (const id of auditIdsOf(commit).filter((one) => ofOneObject.has(one))) {
        if (branch.auditIds.has(id) || (firstPushOf.has(id) && !mayRepeat.has(firstPushOf.get(id))))
          report('doubled', `${labelOf(commit)} repeats the request ${id}`);
        branch.credit(id);
        firstPushOf.set(id, move);
      }
      own.push(...takeFiles(facts, branch, commit, move));
    }
    if (move.by === 'person' || !commits.some(evidenceOf)) continue;

    // A push that is made again may be planned differently, so the first try binds nothing.
    if (!repeatsLast) for (const { object, to } of last.steps) published.set(object, to);
    if (rewoundAt !== undefined && move.sentAt > rewoundAt) {
      checkWhole(facts, branch, published, move);
      rewoundAt = undefined;
    }
    last = { move, steps: own };
    for (const step of own) steps.push(step);
  }
  return { steps, pushed, lostPublished, whenDrained: whenDrained ?? branch.places };
}

export type Replay = ReturnType<typeof replay>;
