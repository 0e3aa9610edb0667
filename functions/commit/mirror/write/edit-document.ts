import type { FieldPath } from '#core/data';
import type { Folder } from '#core/manifest/folder';
import { changedFields } from '#core/manifest/object';
import type { TargetView } from '#core/mirror';
import type { LedgerEntry } from '#core/state';
import type { LaneContext } from '../lane/lane-context.ts';
import { withReplicas } from '../steps/observation.ts';
import type { Action, WriteAction } from '../steps/step.ts';
import type { Edit } from './commit-message.ts';

export interface EditResult {
  /** The ledger's `document` afterwards. */
  readonly document: LedgerEntry['document'];
  /** Missing if nothing changed. */
  readonly edit?: Edit;
  /** After a write, the fields whose live values were kept out of Git. */
  readonly withheld?: readonly string[];
}

function dotted(path: FieldPath): string {
  return path.join('.');
}

async function write(view: TargetView, folder: Folder, action: WriteAction): Promise<EditResult> {
  const { seen, base, unlessPresent, onlyIfPresent } = action;
  const { id, content, live, sensitive } = seen;
  const present = unlessPresent || onlyIfPresent ? await folder.read(id) : undefined;
  if (present && unlessPresent)
    return { document: { path: present.path, fingerprint: sensitive ? present.fingerprint : '' } };
  if (!present && onlyIfPresent) return { document: undefined };
  if (!view.mayHold(id)) throw new Error('A sensitive object reached the writer with no recipients');
  const recipients = sensitive ? view.spec.encryption.age.recipients : undefined;
  const result = await folder.write(id, { ...content, base, tracked: live.tracked === true, recipients });
  const { path, fingerprint, changed, created, before, after, conflicts } = result;
  const document = { path, fingerprint: base && live.tracked ? '' : fingerprint };
  const withheld = (result.withheld ?? []).map(dotted);
  if (!changed) return { document, withheld };
  const details = before && !sensitive ? changedFields(before, after) : [];
  return {
    document,
    withheld,
    edit: { id, verb: created ? 'Create' : 'Update', details, conflicts: conflicts.map(dotted) },
  };
}

async function scale(
  view: TargetView,
  folder: Folder,
  entry: LedgerEntry,
  { id, replicas }: Extract<Action, { type: 'scale' }>,
): Promise<EditResult> {
  const present = await folder.read(id);
  if (!present) return { document: entry.document };
  const { path, fingerprint, changed } = await folder.write(id, {
    ...view.clean(withReplicas(present.document, replicas)),
    base: view.clean(present.document).document,
    tracked: entry.live?.tracked === true,
  });
  // Whatever else someone changed in the file is still there, and still has to be noticed.
  const untouched = entry.document?.fingerprint === present.fingerprint;
  return {
    document: { path, fingerprint: untouched ? fingerprint : '' },
    edit: changed ? { id, verb: 'Scale', details: [String(replicas)], conflicts: [] } : undefined,
  };
}

async function remove(
  { policy, cluster }: LaneContext,
  folder: Folder,
  entry: LedgerEntry,
  { id, ifSelected }: Extract<Action, { type: 'remove' }>,
): Promise<EditResult> {
  if (ifSelected) {
    const present = await folder.read(id);
    const published = entry.document !== undefined;
    if (!present || !policy.view.mayRemove(id, present.document, published, cluster.namespaceLabels(id.namespace)))
      return { document: entry.document };
  }
  const { changed } = await folder.remove(id);
  return { document: undefined, edit: changed ? { id, verb: 'Delete', details: [], conflicts: [] } : undefined };
}

/** Carries out one action on the folder. Throws a `Problem`, and changes nothing, if the folder refuses it. */
export async function editDocument(
  lane: LaneContext,
  folder: Folder,
  entry: LedgerEntry,
  action: Action,
): Promise<EditResult> {
  switch (action.type) {
    case 'write':
      return write(lane.policy.view, folder, action);
    case 'scale':
      return scale(lane.policy.view, folder, entry, action);
    case 'remove':
      return remove(lane, folder, entry, action);
    case 'disown':
      return { document: undefined };
    case 'credit':
      return {
        document: entry.document,
        edit: { id: action.id, verb: 'Credit', details: [action.commit], conflicts: [] },
      };
  }
}
