import * as z from 'zod';
import { messageOf, objectKey, Problem } from '#core/data';
import { type CommitBuilder, confineTree, GitError, type Signer } from '#core/git';
import { type Folder, openFolder } from '#core/manifest/folder';
import { isWithin } from '#core/paths';
import { pathGrant, shortName } from '#core/records';
import { itemKeys, type LedgerEntry, type Publication, type Put, putOf, type Slot } from '#core/state';
import { describeCommit, type Edit } from '../message/commit-message.ts';
import { templateDescription, tidy } from '../message/template-message.ts';
import { HISTORY_LENGTH } from '../plan/evidence.ts';
import { creditedTo } from '../plan/object-plan.ts';
import { requestOf } from '../plan/order-changes.ts';
import type { Evidence, Step } from '../plan/step.ts';
import { type EditResult, editDocument } from './edit-document.ts';
import type { LaneRound } from './lane-round.ts';

/** A commit that was made in this round. */
export interface Made {
  readonly commit: string;
  readonly evidence: Evidence;
  readonly auditIds: readonly string[];
  /** When the oldest of its changes was journaled. */
  readonly receivedAt?: number;
}

/** What the folder needs to skip reading itself when it has not changed. */
function summarySlot(ledger: string): Slot<string> {
  return { ...itemKeys.folderSummary(ledger), schema: z.string() };
}

function combine(earlier: Edit | undefined, later: Edit): Edit {
  if (!earlier || later.verb === 'Delete') return later;
  if (later.verb === 'Credit') return { ...later, details: [...earlier.details, ...later.details] };
  if (earlier.verb === 'Create' || (earlier.verb === 'Scale' && later.verb === 'Scale'))
    return earlier.verb === 'Create' ? earlier : later;
  const details = [earlier, later].flatMap((edit) => (edit.verb === 'Scale' ? 'spec.replicas' : edit.details));
  return {
    ...later,
    verb: 'Update',
    details: [...new Set(details)],
    conflicts: [...earlier.conflicts, ...later.conflicts],
  };
}

function publicationOf(commit: string, { action, entry, credit, at }: Step): Publication {
  const users = [credit.author ?? [], credit.others].flat().map(({ user }) => user);
  if (action?.type === 'remove') return { commit, uid: action.uid, at, users };
  const { uid, hash, resourceVersion, scaledAt = resourceVersion } = entry.live ?? {};
  return { commit, uid, hash, resourceVersion: scaledAt, at: Math.max(at, entry.seenAt), users };
}

/** Whether an error is the Git host's or AWS's. A blocked path, or a folder past a limit, concerns only its own target. */
export function failsBranch(error: unknown): boolean {
  if (error instanceof GitError) return error.reason !== 'PathBlocked' && error.reason !== 'LimitExceeded';
  return error instanceof Error && '$metadata' in error;
}

/** Makes one lane's commits on the branch's draft, and keeps its ledger in step with them. */
export class LaneWriter {
  readonly made: Made[] = [];
  /** By `objectKey`, for each object that was written. */
  readonly withheld = new Map<string, readonly string[]>();
  /** Why a commit got the default message in place of the provider's template. */
  templateFailure?: string;
  readonly #round: LaneRound;
  readonly #draft: CommitBuilder;
  readonly #signer?: Signer;
  readonly #refused = new Set<string>();
  #folder?: Folder;
  #summary?: string;

  constructor(round: LaneRound, draft: CommitBuilder, signer: Signer | undefined) {
    this.#round = round;
    this.#draft = draft;
    this.#signer = signer;
  }

  async folder(): Promise<Folder> {
    if (this.#folder) return this.#folder;
    const { target, destination, ledger, rules } = this.#round.policy;
    const { path, placement } = target.spec;
    const sources = rules.map(({ namespace }) => namespace).filter(Boolean);
    const namespaces = sources.includes('*') ? undefined : [...new Set(sources)];
    const granted = pathGrant(destination.provider, target.namespace);
    this.#summary = await this.#round.services.state.get(summarySlot(ledger));
    const tree = confineTree(this.#draft, (file) => isWithin(path, file) && granted(file));
    this.#folder = await openFolder(tree, { path, placement, namespaces, mayRead: granted, summary: this.#summary });
    return this.#folder;
  }

  /**
   * Makes a commit of each group that changes something. A step that is refused is set aside with those after it.
   * `message` replaces the description of people's commits.
   */
  async write(groups: readonly (readonly Step[])[], message?: string): Promise<void> {
    const ids = groups
      .flat()
      .flatMap(({ action }) => (action ? (action.type === 'write' ? action.seen.id : action.id) : []));
    // What makes this fail will make the edits fail too, where it is dealt with.
    if (ids.length > 0) await this.#unlessRefused(async () => (await this.folder()).prefetch(ids));
    for (const group of groups) {
      const edits = new Map<string, Edit>();
      const editing: Step[] = [];
      for (const step of group) {
        const edit = await this.#take(step);
        if (!edit) continue;
        edits.set(objectKey(edit.id), combine(edits.get(objectKey(edit.id)), edit));
        editing.push(step);
      }
      if (editing.length > 0) await this.#commit(editing, [...edits.values()], message);
    }
  }

  async summaryPuts(): Promise<Put[]> {
    const summary = await this.#folder?.summary();
    return summary && summary !== this.#summary ? [putOf(summarySlot(this.#round.policy.ledger), summary)] : [];
  }

  async #take(step: Step): Promise<Edit | undefined> {
    const { ledger, room, desk, context } = this.#round;
    const { action, sources } = step;
    const { object } = step.entry;
    if (this.#refused.has(objectKey(object))) return void room.retry(object, sources, '');
    const current = ledger.get(object);
    let result =
      action &&
      (await this.#unlessRefused(async () => editDocument(this.#round, await this.folder(), current, action)));
    const { author } = step.credit;
    if (typeof result === 'string') result = this.#leaveToApplier(step, current, result) ?? result;
    if (typeof result === 'string') {
      this.#refused.add(objectKey(object));
      return void room.retry(object, sources, '', result);
    }
    if (context.claimed && result?.wants) desk.want(result.wants);
    if (!result?.edit) desk.overwritten(object, step.atRisk ?? []);
    if (result?.withheld) this.withheld.set(objectKey(object), result.withheld);
    const history = current.history.map((one) =>
      action?.type === 'credit' && author && one.commit === action.commit ? creditedTo(one, author) : one,
    );
    ledger.set({ ...step.entry, history, document: result ? result.document : current.document, refused: undefined });
    return result?.edit;
  }

  /** Under `onRefusal: Reapply`, gives up a refused edit of an object that an apply will put back. */
  #leaveToApplier({ action, credit }: Step, { object, document }: LedgerEntry, reason: string): EditResult | undefined {
    const { context, policy, services, desk } = this.#round;
    const write = action?.type === 'write' ? action : undefined;
    // What a generator makes has no document, but it carries the applier's mark.
    const inGit = document !== undefined || write?.seen.adopted;
    if (!context.claimed || policy.target.spec.onRefusal !== 'Reapply' || !inGit) return undefined;
    // The applier's own write, or the first sight of its object, is no edit.
    if (write?.unlessPresent) return { document };
    const target = shortName(policy.target);
    services.telemetry.warn('A refused edit will be undone', { target, object: objectKey(object), reason });
    desk.overwritten(object, credit.author ? [credit.author] : []);
    return { document, wants: 'Refusal' };
  }

  /** Gives the reason as text if the folder refuses. A failure of the remote is the whole round's, and is thrown on. */
  async #unlessRefused<T>(edit: () => Promise<T>): Promise<T | string> {
    try {
      return await edit();
    } catch (error) {
      if (failsBranch(error)) throw error;
      if (error instanceof Problem) return error.message;
      this.#round.services.telemetry.error('An edit failed unexpectedly', {
        target: this.#round.policy.target.key,
        error,
      });
      return `unexpected error: ${messageOf(error)}`;
    }
  }

  async #commit(steps: readonly Step[], edits: readonly Edit[], message: string | undefined): Promise<void> {
    const { policy, ledger, services } = this.#round;
    const names = { cluster: shortName(policy.cluster), target: shortName(policy.target) };
    const text = describeCommit(steps, edits, names);
    const { description, failure } =
      message && steps[0]?.credit.author && text.evidence !== 'late'
        ? { description: tidy(message), failure: undefined }
        : templateDescription(policy.destination.provider.spec.commit.message, {
            text,
            edits,
            cause: steps[0]?.cause,
            ...names,
          });
    this.templateFailure ??= failure;
    const now = services.now();
    const commit = await this.#draft.commit({
      author: { ...text.author, time: text.time },
      committer: { ...policy.destination.provider.spec.commit.committer, time: now },
      message: `${description}\n\n${text.trailers}\n`,
      signer: this.#signer,
      allowEmpty: text.evidence === 'late',
    });
    if (!commit) return;
    const byObject = new Map<string, Publication>();
    for (const step of steps.filter(({ action }) => action?.type !== 'credit')) {
      const entry = ledger.get(step.entry.object);
      const earlier = byObject.get(objectKey(entry.object));
      const publication = publicationOf(commit, step);
      publication.users = [...new Set([...(earlier?.users ?? []), ...publication.users])].slice(-HISTORY_LENGTH);
      byObject.set(objectKey(entry.object), publication);
      ledger.set({
        ...entry,
        history: [...entry.history.filter((one) => one !== earlier), publication].slice(-HISTORY_LENGTH),
      });
    }
    const audited = steps.flatMap(({ sources }) => sources).filter(({ change }) => requestOf(change));
    const auditIds = [...new Set(audited.flatMap(({ change }) => requestOf(change)?.auditId ?? []))];
    this.made.push({ commit, evidence: text.evidence, auditIds, receivedAt: audited[0]?.receivedAt });
  }
}
