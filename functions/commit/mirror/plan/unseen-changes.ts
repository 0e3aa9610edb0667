import type { Issue } from '#core/data';
import type { Operation } from '#core/rules';
import { type ApiRequest, type JournaledChange, type LedgerEntry, requestOf } from '#core/state';
import { notMirrored } from '../steps/notices.ts';
import { isByPerson, type Observation, type PlanContext } from '../steps/observation.ts';
import { type Credit, type Evidence, makeStep, type Step, soleCredit } from '../steps/step.ts';

// A person's change whose result Git will never hold still gets a commit, which is empty, or else a notice.

function operationOf({ verb }: ApiRequest): Operation {
  if (verb === 'create') return 'CREATE';
  return verb === 'update' || verb === 'patch' ? 'UPDATE' : 'DELETE';
}

const VERBS = { CREATE: 'create', UPDATE: 'update', DELETE: 'delete' } as const;

/** The step that records a request, if it is a person's and the target would have mirrored it. */
export function recordStep(
  context: PlanContext,
  entry: LedgerEntry,
  request: ApiRequest,
  evidence: Evidence,
  isSelected: boolean,
): Step | undefined {
  const { object, live } = entry;
  const operation = operationOf(request);
  const isKnown = isSelected || (live !== undefined && !live.outOfScope);
  const mirrored = isKnown ? context.mirrors(object, operation) : !live && context.mirrorsUnseen(object, operation);
  const id = context.identify(entry);
  if (!id || !mirrored || !isByPerson(context, request)) return undefined;
  const action = { type: 'record', id, verb: VERBS[operation] } as const;
  return makeStep(entry, { action, credit: soleCredit(evidence, request) });
}

export function requestsOf({ author, others }: Credit): ApiRequest[] {
  return author ? [...others, author] : [...others];
}

/** The changes of earlier objects of this name: all before the last create, except deletes that were dry runs. */
export function beforeLastCreate(sources: readonly JournaledChange[]): JournaledChange[] {
  const isCreate = (item?: JournaledChange): boolean => item !== undefined && requestOf(item.change)?.verb === 'create';
  return sources
    .slice(0, Math.max(0, sources.findLastIndex(isCreate)))
    .filter(({ change }, index) => change.op !== 'delete' || isCreate(sources[index + 1]));
}

/** Names a person's edit that leaves the object outside the rules. */
export function noticeOfUnselected(
  context: PlanContext,
  { object, live: before, document }: LedgerEntry,
  seen: Observation,
  sources: readonly JournaledChange[],
): Issue | undefined {
  const edits = sources.flatMap(({ change }) => requestOf(change) ?? []).filter((one) => operationOf(one) === 'UPDATE');
  const edit = edits.findLast((request) => isByPerson(context, request));
  if (!edit || seen.operations.length > 0 || before?.hash === seen.live.hash) return undefined;
  if (seen.generatedBy) {
    const why = `is not mirrored, because ${seen.generatedBy}; edit what makes it, or set includeGenerated in the rule`;
    return notMirrored('GeneratedObject', edit, object, why);
  }
  const why = 'is not mirrored: no rule selects the object after it, so its file stays as it was';
  return document && before && !before.outOfScope ? notMirrored('NoLongerSelected', edit, object, why) : undefined;
}
