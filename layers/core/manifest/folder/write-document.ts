import { digest, isJsonObject, type JsonObject, valueAt } from '#core/data';
import { fileAndLine, withNamespace } from '#core/manifest/kustomize';
import { escapeDollars, reviseDocument } from '#core/manifest/object';
import { encryptDocument, encryptedRecipients } from '#core/manifest/sops';
import { type DocumentId, isWithin } from '#core/paths';
import { type Added, addDocument } from './add-document.ts';
import { chooseEdit, findAgain, type Goal, isEditable, meetsGoal, mismatchRefusal } from './choose-edit.ts';
import type { WriteRequest, WriteResult } from './contract.ts';
import { isOwnPatch, removePatch } from './edit-patches.ts';
import type { FolderEdit } from './folder-edit.ts';
import { FileProblem, refusal } from './refusal.ts';
import { removeSource } from './remove-document.ts';
import { build, type Found, nameOf, resolve } from './resolve.ts';
import { checkSideEffects } from './side-effects.ts';
import { SourceFile } from './source-file.ts';

interface Written {
  readonly edit: FolderEdit;
  readonly result: WriteResult;
}

/** The object as the cluster would have it. A copy, since parsed files are shared. */
export function asInCluster({ built }: Pick<Found, 'built'>, id: DocumentId): JsonObject {
  return structuredClone(withNamespace(built.document, id.namespace));
}

function written(edit: FolderEdit, path: string, after: JsonObject, rest: Partial<WriteResult>): Written {
  const result = { changed: true, created: false, conflicts: [], path, after, fingerprint: digest(after), ...rest };
  return { edit, result };
}

/** The object that an edit has just added. */
async function findAdded(edit: FolderEdit): Promise<Found> {
  const { newObject } = edit;
  const found = newObject && (await resolve(edit, newObject)).find(({ source }) => source.file.path === newObject.path);
  if (!found)
    throw refusal('UneditableFile', `${newObject?.path}: the document is not the object that it was given for`);
  return found;
}

async function create(before: FolderEdit, id: DocumentId, { document, keep }: WriteRequest): Promise<Written> {
  const edit = before.fork();
  const { path, key, route } = await addDocument(edit, id, { wanted: document, keep }, false);
  const [layer] = route.layers;
  if (!layer) return written(edit, path, document, { created: true });
  const goal = { wanted: withNamespace(document, key.namespace), keep };
  const chosen = await chooseEdit(before, edit, await findAdded(edit), goal, layer);
  return written(chosen.edit, path, asInCluster(chosen.found, id), { created: true });
}

/** Takes away the patch that deletes a base's object. */
async function undelete(edit: FolderEdit, found: Found): Promise<Found> {
  const applied = found.built.applied.at(-1);
  if (!applied || found.built.dropped !== 'deleted') return found;
  if (!isOwnPatch(edit, applied, found)) {
    const message = `a patch that Backflow cannot remove deletes ${nameOf(found.key)}; remove it in Git`;
    throw refusal('KustomizeConflict', `${fileAndLine(applied.layer, applied.patch.field)}: ${message}`);
  }
  await removePatch(edit, applied, found);
  return undelete(edit, await findAgain(edit, found));
}

async function update(before: FolderEdit, id: DocumentId, request: WriteRequest, start: Found): Promise<Written> {
  const edit = before.fork();
  const found = await undelete(edit, start);
  const { source, route, key } = found;
  const { path } = source.file;
  // A custom resource such as a SopsSecret is a SOPS document in the cluster too.
  const staysEncrypted = id.group !== '' && encryptedRecipients(request.document);
  if (encryptedRecipients(source.value) && !staysEncrypted) {
    const message = `${nameOf(id)} is encrypted and is never replaced by a plain document; set the target's encryption`;
    throw new FileProblem('EncryptedDocument', { path, line: source.line, message });
  }
  const created = found !== start;
  const existing = asInCluster(found, id);
  const { keep, optional, tracked, substitution } = request;
  const base = created ? undefined : request.base;
  const { document, ...notes } = reviseDocument({
    existing,
    wanted: request.document,
    keep,
    optional,
    base,
    tracked,
    substitution,
  });
  const report = { ...notes, created, ...(!created && { before: existing }) };
  if (document === existing && !created) return written(edit, path, existing, { ...report, changed: false });
  const wanted = withNamespace(document, key.namespace);
  const [layer] = route.layers;
  if (!layer) {
    edit.put(path, source.file.replace(source, wanted));
    return written(edit, path, document, report);
  }
  const chosen = await chooseEdit(before, edit, found, { wanted, keep }, layer);
  return written(chosen.edit, path, asInCluster(chosen.found, id), report);
}

/** SOPS would encrypt annotations that kustomize then overwrites with plain text, so those are left to kustomize. */
function withoutCommonAnnotations(document: JsonObject, { route }: Pick<Found, 'route'>): JsonObject {
  const { metadata } = document;
  const annotations = valueAt(metadata, ['annotations']);
  if (!isJsonObject(metadata) || !isJsonObject(annotations)) return document;
  const common = route.steps.flatMap(({ settings }) => Object.keys(settings.commonAnnotations ?? {}));
  if (common.length === 0) return document;
  const own = Object.entries(annotations).filter(([name]) => !common.includes(name));
  const { annotations: _all, ...rest } = metadata;
  return { ...document, metadata: own.length > 0 ? { ...rest, annotations: Object.fromEntries(own) } : rest };
}

/** Where the encrypted document goes: over an earlier one that has a file to itself, or else into a new file. */
async function placeEncrypted(edit: FolderEdit, id: DocumentId, goal: Goal, found: Found | undefined): Promise<Added> {
  if (!found) return addDocument(edit, id, goal, true);
  const { file, line, value, identity } = found.source;
  if (!isEditable(edit, found)) {
    const where = isWithin(edit.catalog.folder, file.path) ? 'a shared base' : 'a base';
    const message = `${nameOf(id)} comes from ${where}, and a patch cannot be encrypted; move it into the overlay`;
    throw new FileProblem('KustomizeConflict', { path: file.path, line, message });
  }
  const patch = found.built.applied.find((applied) => !applied.patch.target);
  if (patch) {
    const message = `${nameOf(id)} has a patch, which cannot be encrypted; fold the patch into its document`;
    throw refusal('KustomizeConflict', `${fileAndLine(patch.layer, patch.patch.field)}: ${message}`);
  }
  const alone = file.documents.length === 1 && found.source.item === undefined && !file.path.endsWith('.json');
  if (alone && (encryptedRecipients(value) || file.path.endsWith('.sops.yaml'))) {
    const built = await build(edit, withNamespace(goal.wanted, identity.namespace), identity, found.route);
    edit.newObject = { ...found.key, path: file.path };
    return { ...found, built, path: file.path };
  }
  await removeSource(edit, found);
  return addDocument(edit, id, goal, true);
}

async function encrypt(
  before: FolderEdit,
  id: DocumentId,
  request: WriteRequest,
  recipients: string[],
  found: Found | undefined,
): Promise<Written> {
  const edit = before.fork();
  const { document, keep } = request;
  const placed = await placeEncrypted(edit, id, { wanted: document, keep }, found);
  const goal = { wanted: withNamespace(document, placed.key.namespace), keep };
  const [layer] = placed.route.layers;
  if (layer && !meetsGoal(placed, goal)) throw mismatchRefusal(placed, goal);
  // A document that is replaced where it stands keeps the namespace that it had, even if that is none.
  const namespace = placed.path === found?.source.file.path ? found.source.identity.namespace : id.namespace;
  const text = await encryptDocument(withoutCommonAnnotations(withNamespace(document, namespace), placed), recipients);
  edit.put(placed.path, new SourceFile(placed.path, text));
  if (layer) await checkSideEffects(before, edit, placed.key, layer);
  const earlier = found && encryptedRecipients(found.source.value) && { before: asInCluster(found, id) };
  return written(edit, placed.path, asInCluster(await findAdded(edit), id), { created: !found, ...earlier });
}

/** Prepares the edit after which the folder gives the requested object. */
export function writeDocument(
  edit: FolderEdit,
  id: DocumentId,
  request: WriteRequest,
  found: Found | undefined,
): Promise<Written> {
  const { recipients, document } = request;
  const whole = request.substitution === 'flux' ? { ...request, document: escapeDollars(document) } : request;
  if (recipients) return encrypt(edit, id, whole, recipients, found);
  const encrypted = found && encryptedRecipients(found.source.value);
  if (id.group === '' && id.kind === 'Secret' && !encrypted && (document.data || document.stringData)) {
    throw refusal('PlainSecret', `${nameOf(id)} is never written in plain text; set the target's encryption`);
  }
  return found ? update(edit, id, request, found) : create(edit, id, whole);
}
