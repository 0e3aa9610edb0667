import { type Issue, objectKey } from '#core/data';
import type { Folder } from '#core/manifest/folder';
import { type ReleaseRef, ReleaseRefusal, type RenderedEdit, refuseLifecycle, releaseName } from '#core/manifest/helm';
import { changedFields } from '#core/manifest/object';
import type { LedgerEntry } from '#core/state';
import { type ClaimNote, notesOfRefusal } from '../claims/claim-report.ts';
import type { LaneContext } from '../lane/lane-context.ts';
import { notMirrored } from '../steps/notices.ts';
import { withReplicas } from '../steps/observation.ts';
import { type Action, documentIdOf, type Step, type WriteAction } from '../steps/step.ts';
import { credentialsIn, type EditResult, editDocument, NEEDS_OBJECT } from './edit-document.ts';
import { handRequests, isMadeByHand, showsHand, sidesOf } from './hand-edit.ts';
import type { ReleaseWriter } from './release-writer.ts';

// The steps of an object that a release in the folder renders. It has no document, whatever the step says.

const NOTHING: EditResult = { document: undefined };

interface Place {
  readonly folder: Folder;
  readonly release: ReleaseRef;
  /** Missing in a rehearsal. */
  readonly writer: ReleaseWriter | undefined;
}

/** The release in the folder that renders an action's object. */
export function renderedBy({ releases }: LaneContext, entry: LedgerEntry, action?: Action): ReleaseRef | undefined {
  if (action?.type !== 'write') return releases.ownerOf(entry);
  const { release } = action.seen;
  return release?.renders ? release : undefined;
}

function refused({ planning }: LaneContext, step: Step, reason: string, why: string): EditResult {
  const request = handRequests(planning, step).at(-1);
  const unknown = { reason, message: `A change to ${objectKey(step.object)} whose author is unknown ${why}` };
  return { ...NOTHING, notice: request ? notMirrored(reason, request, step.object, why) : unknown };
}

function refusedFor(lane: LaneContext, step: Step, { reason, message }: ReleaseRefusal): EditResult {
  return refused(lane, step, reason, `is in no commit: ${message}`);
}

async function writeEdit(
  lane: LaneContext,
  { folder, writer, release }: Place,
  step: Step,
  edit: RenderedEdit,
  scaledTo?: number,
): Promise<EditResult> {
  const { id, before, after } = edit;
  if (!writer || changedFields(before, after).length === 0) return NOTHING;
  const known = await credentialsIn(before);
  const credentials = (await credentialsIn(after)).filter((field) => !known.includes(field));
  if (credentials.length > 0 && lane.policy.view.spec.onCredentials === 'Withhold') {
    const why = `is withheld, as ${credentials.join(', ')} seems to hold a credential; move it to a Secret`;
    return refused(lane, step, 'Credentials', why);
  }
  try {
    const { changed, fields, conflicts, values, patched, documents, files } = await writer.write(folder, release, edit);
    if (!changed) return NOTHING;
    const shown =
      scaledTo === undefined
        ? ({ verb: 'Update', details: fields } as const)
        : ({ verb: 'Scale', details: [String(scaledTo)] } as const);
    const made = { id, ...shown, conflicts, release: { ref: release, values, patched, documents, files } };
    return { ...NOTHING, before, after, credentials, edit: made };
  } catch (error) {
    if (!(error instanceof ReleaseRefusal)) throw error;
    return refusedFor(lane, step, error);
  }
}

async function write(
  lane: LaneContext,
  place: Place,
  entry: LedgerEntry,
  step: Step,
  action: WriteAction,
): Promise<EditResult> {
  const { seen, base, unlessPresent } = action;
  const name = releaseName(place.release);
  const requests = handRequests(lane.planning, step);
  if (isMadeByHand(entry, step, action, requests))
    return refusedFor(lane, step, refuseLifecycle(place.release, seen.id, 'created'));
  if (seen.sensitive) {
    const isEdited =
      requests.length > 0 || (entry.live && entry.live.hash !== seen.live.hash && showsHand(entry, action));
    const why = `is in no commit: ${name} renders it, and values are plain text; change it where its values come from`;
    return isEdited ? refused(lane, step, 'SecretValue', why) : NOTHING;
  }
  if (requests.length === 0 && (unlessPresent || !base)) return NOTHING;
  return writeEdit(lane, place, step, { id: seen.id, ...sidesOf(action, requests) });
}

/** Carries out an action on the release. Throws a `Problem`, and changes nothing, if trying again may help. */
export async function editRelease(
  lane: LaneContext,
  place: Place,
  entry: LedgerEntry,
  step: Step,
  action: Action,
): Promise<EditResult | typeof NEEDS_OBJECT> {
  switch (action.type) {
    case 'write':
      return write(lane, place, entry, step, action);
    case 'scale': {
      const { id, replicas } = action;
      const before = entry.live?.base?.document;
      if (!before) return NEEDS_OBJECT;
      const after = withReplicas(before, replicas);
      const isIgnored = lane.policy.view.clean(after).keep.some((path) => path.join('.') === 'spec.replicas');
      return isIgnored ? NOTHING : writeEdit(lane, place, step, { id, before, after }, replicas);
    }
    case 'remove': {
      const request = handRequests(lane.planning, step).at(-1);
      // A release that goes with the same namespace has a commit of its own.
      if (!request || (request.withNamespace && place.release.namespace === step.object.namespace)) return NOTHING;
      return refusedFor(lane, step, refuseLifecycle(place.release, action.id, 'deleted'));
    }
    case 'restore':
    case 'disown':
      return NOTHING;
    case 'record':
    case 'credit':
      return editDocument(lane, place.folder, entry, action);
  }
}

/** An object that the claimed application has from a chart or another source gets no file, which would be a second. */
export async function ofOtherSource(
  lane: LaneContext,
  folder: Folder,
  entry: LedgerEntry,
  step: Step,
): Promise<EditResult | undefined> {
  const { action } = step;
  const { view, binding } = lane.policy;
  const release = action?.type === 'write' ? action.seen.release : undefined;
  if (!action || !release || !binding?.application || !view.isClaimed(release)) return undefined;
  if (entry.document || (await folder.read(documentIdOf(action)))) return undefined;
  if (handRequests(lane.planning, step).length === 0) return NOTHING;
  const why = `is not mirrored, because ${releaseName(release)} has it from a source outside the folder; edit that`;
  return refused(lane, step, 'OtherApplier', why);
}

/** What a claim has to do after a rendered object's step. */
export function notesOfRelease(
  lane: LaneContext,
  entry: LedgerEntry,
  step: Step,
  release: ReleaseRef | undefined,
  { edit, notice }: EditResult,
): ClaimNote[] {
  if (!release || !lane.planning.claimed) return [];
  const isApplier = lane.policy.view.isClaimed(release);
  if (notice) return (isApplier && notesOfRefusal(lane, entry, step, notice.message)) || [];
  // An application's own document reaches it through another applier, and a sync before that would undo the edit.
  const isOwnDocument = isApplier && edit?.release?.documents.some(({ kind }) => kind === 'Application');
  return edit?.release && !isOwnDocument ? [{ type: 'apply', reason: 'Values' }] : [];
}

/** Without a claim to report them, the edits that an upgrade undid before they were read become notices. */
export function unclaimedLosses({ planning }: LaneContext, notes: readonly ClaimNote[]): Issue[] {
  const why =
    'is in no commit: its applier wrote the object before the edit could be read; check it, and edit it again';
  return notes.flatMap((note) =>
    note.type === 'overwritten' && !planning.claimed
      ? notMirrored('EditOverwritten', note.request, note.object, why)
      : [],
  );
}
