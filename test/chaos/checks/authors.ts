import { type Act, isChange } from '../acts.ts';
import type { Commit } from '../history.ts';
import { BLIND, CLAIMED, partsOf } from '../tenants.ts';
import { acknowledgedAt, auditIdsOf, type Case, evidenceOf, isAuthor, isTimely, labelOf, names } from './case.ts';
import type { Replay, Step } from './replay.ts';

const NAMESPACE_CONTROLLER = 'system:serviceaccount:kube-system:namespace-controller';
/** Of the bodiless cluster's changes to documents whose events all came within the grace. */
const MOST_WRONG = 0.005;
const MOST_UNNAMED = 0.03;
/** What chance may add to those in a short run. */
const SPARE = 3;

function checkTrailers({ report }: Case, commit: Commit, behind: Act[]) {
  const fail = (check: string, what: string) => report(check, `${labelOf(commit)} ${what}`);
  const evidence = evidenceOf(commit);
  if (behind.some(({ verb }) => verb === 'dry-run')) fail('author', 'credits a dry run');
  if (commit.author === 'Unknown') return;
  const own = behind.filter(({ user }) => isAuthor(commit, user));
  if (commit.author.startsWith('system:')) {
    if (commit.author !== NAMESPACE_CONTROLLER) fail('author', 'credits a controller');
    return;
  }
  if (evidence === 'inventory') fail('author', 'has no evidence for its author');
  // A commit lists at most 100 requests, and the author's come last.
  else if (own.length === 0 && auditIdsOf(commit).length < 100) fail('author', 'lists no request of its author');
  // Without a body an empty patch cannot be told from an edit, so read-back may name it. No other evidence may.
  else if (evidence !== 'read-back' && evidence !== 'late' && own.length > 0 && !own.some(isChange))
    fail('author', 'names someone who changed nothing');
  if (commit.trailers['Backflow-Actor']?.join() !== 'Person' || !commit.trailers['Backflow-Client'])
    fail('trailers', 'does not say that a person acted, and with which client');
}

/** A removal is its deleter's, or Unknown's. Only while the deleter's event is missing may a likely request get it. */
function checkRemoval(facts: Case, { commit, object, to }: Step, behind: Act[], prunedFrom: number, at: number) {
  const fail = (check: string, what: string) => facts.report(check, `${labelOf(commit)} removes ${object} ${what}`);
  const { act } = (facts.truth.get(object) ?? [])[to.position];
  if (commit.subject.startsWith('Prune') && at < prunedFrom) fail('deletion', 'though the target did not opt in');
  if (commit.author === 'Unknown' || isAuthor(commit, act.user)) return;
  const couldHave =
    commit.author === NAMESPACE_CONTROLLER
      ? act.verb === 'delete-namespace'
      : evidenceOf(commit) !== 'audit' &&
        behind.some((one) => isAuthor(commit, one.user) && one.objects.includes(object) && !one.mark);
  if (!couldHave) fail('deleter', `by no request of its author; ${act.user} deleted it`);
  else if (isTimely(facts, act)) fail('deleter', `though the delete by ${act.user} came in time`);
}

/** An `audit` commit holds its author's write, and no line of another's that the product could have told apart. */
function checkAudited(facts: Case, { commit, object, to }: Step, lines: Act[]) {
  const states = facts.truth.get(object) ?? [];
  const writes = [...lines, states[to.position].act, states[to.scalePosition].act];
  const own = writes.filter(({ user }) => isAuthor(commit, user));
  if (own.length === 0) facts.report('author', `${labelOf(commit)} holds no write of its author to ${object}`);
  const sentAt = Math.min(
    ...own.map(({ auditId }) => facts.deliveries.get(auditId)?.sentAt ?? Number.POSITIVE_INFINITY),
  );
  // An apply moves the times in `managedFields`.
  const isShown = (line: Act) =>
    partsOf(object).tenant !== CLAIMED && states.some((one) => one.act === line && one.leftTrace);
  for (const line of lines.filter(({ user }) => !isAuthor(commit, user))) {
    if (acknowledgedAt(facts, line) < sentAt || isShown(line))
      facts.report('line', `${labelOf(commit)} holds mark-${line.mark} of ${line.user} in ${object}`);
  }
}

/** Checks every author, and gives the shares of wrong and unnamed ones on the cluster without bodies. */
export function checkAuthors(facts: Case, { steps, pushed }: Replay, prunedFrom: number) {
  const byId = new Map(facts.acts.map((act) => [act.auditId, act]));
  const byMark = new Map(facts.acts.map((act) => [act.mark, act]));
  const behind = (commit: Commit) => auditIdsOf(commit).flatMap((id) => byId.get(id) ?? []);
  for (const { commit } of pushed) if (evidenceOf(commit)) checkTrailers(facts, commit, behind(commit));

  const [all, timely] = [0, 1].map(() => ({ changes: 0, wrong: [] as string[], unnamed: [] as string[] }));
  for (const step of steps) {
    const { commit, object, from, to, move } = step;
    const states = facts.truth.get(object) ?? [];
    const added = to.content?.marks.filter((mark) => !from.content?.marks.includes(mark)) ?? [];
    const lines = [...new Set(added)].flatMap((mark) => byMark.get(mark) ?? []);
    if (!to.content) checkRemoval(facts, step, behind(commit), prunedFrom, move.at);
    else if (evidenceOf(commit) === 'audit') checkAudited(facts, step, lines);

    if (partsOf(object).tenant !== BLIND || evidenceOf(commit) === 'inventory') continue;
    const editors = [...lines, states[to.position].act].map(({ user }) => user);
    const inTime = states.slice(from.position + 1, to.position + 1).every(({ act }) => isTimely(facts, act));
    for (const tally of inTime ? [all, timely] : [all]) {
      tally.changes++;
      const label = `${labelOf(commit)} for ${object}`;
      if (commit.author !== 'Unknown' && !editors.some((user) => isAuthor(commit, user))) tally.wrong.push(label);
      if (!editors.every((user) => names(commit, user))) tally.unnamed.push(label);
    }
  }
  for (const [kind, most] of [
    ['wrong', MOST_WRONG],
    ['unnamed', MOST_UNNAMED],
  ] as const) {
    const { length, 0: first } = timely[kind];
    if (length > SPARE + most * timely.changes)
      facts.report('bodiless', `${length} of ${timely.changes} authors are ${kind} though in time, as in ${first}`);
  }
  const shares = ({ changes, wrong, unnamed }: typeof all) => {
    const percent = ({ length }: string[]) => Math.round((length / Math.max(changes, 1)) * 10_000) / 100;
    return { changes, wrongPercent: percent(wrong), unnamedPercent: percent(unnamed) };
  };
  return { all: shares(all), timely: shares(timely) };
}
