import { type ApiRequest, type JournaledChange, type LedgerEntry, type Publication, requestOf } from '#core/state';
import { isByClaimedApplier, withoutApplier } from '../claims/applier-share.ts';
import { reportIfOverwritten } from '../claims/overwritten.ts';
import { nextEntry } from '../steps/next-entry.ts';
import type { Observation, PlanContext } from '../steps/observation.ts';
import { type Action, type Credit, makeStep, type Step, soleCredit, type WriteAction } from '../steps/step.ts';

const RECENT_TOMBSTONES = 4;

/** Where a new state comes from. The times are as in the ledger. */
export interface Origin extends Pick<LedgerEntry, 'seenAt' | 'knownAt' | 'restoredAt'> {
  readonly sources: readonly JournaledChange[];
  readonly credit: Credit;
}

/** What a newer state does to the document, unless the target leaves that change out. */
function chooseWrite(
  entry: LedgerEntry,
  seen: Observation,
  { sources, credit }: Origin,
  context: PlanContext,
): WriteAction | undefined {
  const { live: before, document } = entry;
  const requests = sources.flatMap(({ change }) => requestOf(change) ?? []);
  const created = requests.length > 0 ? requests.some(({ verb }) => verb === 'create') : before?.uid !== seen.live.uid;
  const missingFromSnapshot = sources.some((item) => item.snapshot) && seen.operations.length > 0 && !document;
  const differs = before?.hash !== seen.live.hash || before.outOfScope || (created && !document);
  const ignored = credit.author !== undefined && context.ignores(credit.author);
  const mirrored = differs && !ignored && seen.operations.includes(created ? 'CREATE' : 'UPDATE');
  if (!missingFromSnapshot && !mirrored) return undefined;
  const base = context.mergesByField || seen.live.tracked ? before?.base?.document : undefined;
  return { type: 'write', seen, base, unlessPresent: seen.live.tracked && !before && !credit.author };
}

/** The steps decided so far for one object, and the ledger entry that they lead to. */
export class ObjectPlan {
  readonly context: PlanContext;
  readonly steps: Step[] = [];
  #entry: LedgerEntry;

  constructor(entry: LedgerEntry, context: PlanContext) {
    this.#entry = entry;
    this.context = context;
  }

  get entry(): LedgerEntry {
    return this.#entry;
  }

  add(step: Step): void {
    this.steps.push(step);
    this.#entry = nextEntry(this.#entry, step);
  }

  /** The time until which a change may wait for a missing event, if that is still ahead. */
  graceEnd(item: JournaledChange): number | undefined {
    const end = item.receivedAt + this.context.grace;
    return this.context.grace > 0 && end > this.context.now ? end : undefined;
  }

  /** Accounts for changes that leave the document alone. */
  skip(sources: readonly JournaledChange[], update: Step['update'] = {}): void {
    if (sources.length > 0) this.add(makeStep(this.entry, { sources, update, at: 0 }));
  }

  /** Accounts for a stale event, with an empty commit if `publication` holds its change without its user. */
  creditLate(item: JournaledChange, request: ApiRequest, publication: Publication | undefined): void {
    const { entry, context } = this;
    const id = context.identify(entry);
    const isMirrored = !request.controller && !context.ignores(request) && !isByClaimedApplier(context, request);
    const report = isMirrored ? reportIfOverwritten(context, entry, item, request, publication) : undefined;
    if (report) {
      this.add(report);
    } else if (isMirrored && publication && id) {
      const action = { type: 'credit', id, commit: publication.commit } as const;
      this.add(makeStep(entry, { action, credit: soleCredit('late', request), sources: [item] }));
    } else {
      this.skip([item]);
    }
  }

  /** Takes a newer state of the object. */
  accept(seen: Observation, origin: Origin): void {
    const { entry, context } = this;
    const { sources, credit, seenAt, knownAt, restoredAt = entry.restoredAt } = origin;
    const action = chooseWrite(entry, seen, origin, context);
    const { share, applied, pastApplies } = withoutApplier(context, entry, seen, { credit, action });
    const replaced = entry.live && entry.live.uid !== seen.live.uid ? [entry.live.uid] : [];
    const update = {
      type: { kind: seen.id.kind, version: seen.id.version },
      live: { ...seen.live, applied, outOfScope: seen.operations.length === 0 || undefined },
      tombstones: [...entry.tombstones.filter((uid) => uid !== seen.live.uid), ...replaced].slice(-RECENT_TOMBSTONES),
      pastApplies,
      missedSince: undefined,
      seenAt,
      knownAt,
      restoredAt,
    };
    this.add(makeStep(entry, { ...share, update, sources }));
  }

  /** Takes an observed delete. Where the policy keeps the document, the step has no action, and so no trace in Git. */
  remove(uid: string | undefined, { sources, credit, seenAt, knownAt }: Origin): void {
    const { entry, context } = this;
    const { live, tombstones } = entry;
    const byApplier = isByClaimedApplier(context, credit.author);
    const forbidden = sources.some((item) => item.keep) || !context.mirrors(entry.object, 'DELETE');
    const kept = !byApplier && (forbidden || (credit.author !== undefined && context.ignores(credit.author)));
    const wasMirrored = live !== undefined && !live.outOfScope;
    const missedSince = entry.missedSince ?? (wasMirrored ? context.now : undefined);
    const deletedUids = [...new Set([...tombstones, live?.uid ?? '', uid ?? ''])].filter(Boolean);
    const update = {
      live: undefined,
      tombstones: deletedUids.slice(-RECENT_TOMBSTONES),
      missedSince: kept ? missedSince : undefined,
      seenAt,
      knownAt,
    };
    const id = context.identify(entry);
    let action: Action | undefined;
    if (id && !kept && !live?.outOfScope)
      action = byApplier ? { type: 'disown', id } : { type: 'remove', id, uid: uid ?? live?.uid, ifSelected: !live };
    this.add(makeStep(entry, { update, action, credit, sources }));
  }

  /** Notes the uid of a deleted object that had this name before the one in the ledger. */
  addTombstone(uid: string): void {
    const { tombstones } = this.entry;
    if (tombstones.includes(uid)) return;
    this.add(makeStep(this.entry, { update: { tombstones: [...tombstones, uid].slice(-RECENT_TOMBSTONES) } }));
  }
}
