import { attempt, type Issue, isJsonObject, type JsonObject, keysOf, valueAt } from '#core/data';
import type { Folder } from '#core/manifest/folder';
import { skipReason } from '#core/manifest/noise';
import type { TargetView } from '#core/mirror';
import type { DocumentId } from '#core/paths';

/** A `skipped` object is one that the suggested target would not mirror. */
export type Verdict = { readonly outcome: 'writable' } | ({ readonly outcome: 'refused' | 'skipped' } & Issue);

const TRIAL = 'backflow-trial';
const NEEDS_ENCRYPTION = 'a Secret is mirrored only by a target with encryption and a rule for secrets';

function withKey(parent: JsonObject, field: string, key: string): JsonObject {
  const map = parent[field];
  return { ...parent, [field]: { ...(isJsonObject(map) ? map : {}), [key]: TRIAL } };
}

/** An edit that every object can take. A ConfigMap gets a new value, which may have to go to a generator's file. */
function trialEdit({ group, kind }: DocumentId, document: JsonObject): JsonObject {
  const [key] = keysOf(document.data);
  if (group === '' && kind === 'ConfigMap' && key) return withKey(document, 'data', key);
  const metadata = valueAt(document, ['metadata']);
  return { ...document, metadata: withKey(isJsonObject(metadata) ? metadata : {}, 'annotations', TRIAL) };
}

async function tryObject(view: TargetView, folder: Folder, id: DocumentId): Promise<Verdict> {
  if (!view.mayHold(id)) return { outcome: 'skipped', reason: 'NeedsEncryption', message: NEEDS_ENCRYPTION };
  const stored = await folder.read(id);
  if (!stored) return { outcome: 'refused', reason: 'NotFound', message: 'the folder lists it, and does not give it' };
  const skipped = skipReason(id, stored.document);
  if (skipped && view.selecting(id, stored.document, {}, true).length === 0)
    return { outcome: 'skipped', reason: 'NotSelected', message: skipped };
  const base = view.clean(stored.document).document;
  await folder.write(id, { ...view.clean(trialEdit(id, stored.document)), base, tracked: true });
  return { outcome: 'writable' };
}

async function tryEach(view: TargetView, folder: Folder, ids: readonly DocumentId[]): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  for (const id of ids) {
    const { value, issue } = await attempt(() => tryObject(view, folder, id));
    verdicts.push(value ?? { outcome: 'refused', reason: '', message: '', ...issue });
  }
  return verdicts;
}

/** Edits each object as a round of the committer would. The folder's tree must be one that may be spoiled. */
export async function tryObjects(view: TargetView, folder: Folder, ids: readonly DocumentId[]): Promise<Verdict[]> {
  await folder.rehearse((scratch) => tryEach(view, scratch, ids));
  return tryEach(view, folder, ids);
}
