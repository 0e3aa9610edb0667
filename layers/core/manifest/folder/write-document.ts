import { digest, isJsonObject, type JsonObject, valueAt } from '#core/data';
import { placeOf, withNamespace } from '#core/manifest/kustomize';
import { reviseDocument } from '#core/manifest/object';
import { encryptDocument, encryptedRecipients } from '#core/manifest/sops';
import { type DocumentId, isWithin } from '#core/paths';
import { addDocument } from './add-document.ts';
import { checkBystanders } from './bystanders.ts';
import type { WriteRequest, WriteResult } from './contract.ts';
import { converge, type Goal, isEditable, meets, mismatch, refind } from './converge.ts';
import type { Draft } from './draft.ts';
import { isOwnPatch, removePatch } from './edit-patches.ts';
import { FileProblem, refusal } from './refusal.ts';
import { removeSource } from './remove-document.ts';
import { build, type Found, nameOf, resolve } from './resolve.ts';
import { SourceFile } from './source-file.ts';

type Written = [Draft, WriteResult];

/** The object as the cluster would have it. A copy, since parsed files are shared. */
export function shown({ built }: Pick<Found, 'built'>, id: DocumentId): JsonObject {
  return structuredClone(withNamespace(built.document, id.namespace));
}

function result(path: string, after: JsonObject, rest: Partial<WriteResult>): WriteResult {
  return { changed: true, created: false, conflicts: [], path, after, fingerprint: digest(after), ...rest };
}

/** The object that a draft has just added. */
async function added(draft: Draft): Promise<Found> {
  const { pending } = draft;
  const found = pending && (await resolve(draft, pending)).find(({ source }) => source.file.path === pending.path);
  if (!found) throw refusal('UneditableFile', `${pending?.path}: the document is not the object that it was given for`);
  return found;
}

async function create(before: Draft, id: DocumentId, { document, keep }: WriteRequest): Promise<Written> {
  const draft = before.fork();
  const preview = await addDocument(draft, id, { wanted: document, keep });
  const { path, key, route } = preview;
  const [layer] = route.layers;
  if (!layer) return [draft, result(path, document, { created: true })];
  const goal = { wanted: withNamespace(document, key.namespace), keep };
  const [next, found] = await converge(before, draft, await added(draft), goal, layer);
  return [next, result(path, shown(found, id), { created: true })];
}

/** Takes away the patch that deletes a base's object. */
async function undelete(draft: Draft, found: Found): Promise<Found> {
  const applied = found.built.applied.at(-1);
  if (!applied || found.built.dropped !== 'deleted') return found;
  if (!isOwnPatch(draft, applied, found)) {
    const message = `a patch that Backflow cannot remove deletes ${nameOf(found.key)}; remove it in Git`;
    throw refusal('KustomizeConflict', `${placeOf(applied.layer, applied.patch.field)}: ${message}`);
  }
  await removePatch(draft, applied, found);
  return undelete(draft, await refind(draft, found));
}

async function update(before: Draft, id: DocumentId, request: WriteRequest, start: Found): Promise<Written> {
  const draft = before.fork();
  const found = await undelete(draft, start);
  const { source, route, key } = found;
  const { path } = source.file;
  // A custom resource such as a SopsSecret is a SOPS document in the cluster too.
  const staysEncrypted = id.group !== '' && encryptedRecipients(request.document);
  if (encryptedRecipients(source.value) && !staysEncrypted) {
    const message = `${nameOf(id)} is encrypted and is never replaced by a plain document; set the target's encryption`;
    throw new FileProblem('EncryptedDocument', { path, line: source.line, message });
  }
  const created = found !== start;
  const existing = shown(found, id);
  const { keep, tracked } = request;
  const base = created ? undefined : request.base;
  const { document, ...notes } = reviseDocument({ existing, wanted: request.document, keep, base, tracked });
  const report = { ...notes, created, ...(!created && { before: existing }) };
  if (document === existing && !created) return [draft, result(path, existing, { ...report, changed: false })];
  const wanted = withNamespace(document, key.namespace);
  const [layer] = route.layers;
  if (!layer) {
    draft.put(path, source.file.replace(source, wanted));
    return [draft, result(path, document, report)];
  }
  const [next, done] = await converge(before, draft, found, { wanted, keep }, layer);
  return [next, result(path, shown(done, id), report)];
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
async function makeRoom(
  draft: Draft,
  id: DocumentId,
  goal: Goal,
  found: Found | undefined,
): Promise<Omit<Found, 'source'> & { path: string }> {
  if (!found) return addDocument(draft, id, goal, '');
  const { file, line, value, identity } = found.source;
  if (!isEditable(draft, found)) {
    const where = isWithin(draft.catalog.folder, file.path) ? 'a shared base' : 'a base';
    const message = `${nameOf(id)} comes from ${where}, and a patch cannot be encrypted; move it into the overlay`;
    throw new FileProblem('KustomizeConflict', { path: file.path, line, message });
  }
  const [patch] = found.built.applied.filter((applied) => !applied.patch.target);
  if (patch) {
    const message = `${nameOf(id)} has a patch, which cannot be encrypted; fold the patch into its document`;
    throw refusal('KustomizeConflict', `${placeOf(patch.layer, patch.patch.field)}: ${message}`);
  }
  const alone = file.documents.length === 1 && found.source.item === undefined && !file.path.endsWith('.json');
  if (alone && (encryptedRecipients(value) || file.path.endsWith('.sops.yaml'))) {
    const built = await build(draft, withNamespace(goal.wanted, identity.namespace), identity, found.route);
    draft.pending = { ...found.key, path: file.path };
    return { ...found, built, path: file.path };
  }
  await removeSource(draft, found);
  return addDocument(draft, id, goal, '');
}

async function encrypt(
  before: Draft,
  id: DocumentId,
  request: WriteRequest,
  recipients: string[],
  found: Found | undefined,
): Promise<Written> {
  const draft = before.fork();
  const { document, keep } = request;
  const room = await makeRoom(draft, id, { wanted: document, keep }, found);
  const goal = { wanted: withNamespace(document, room.key.namespace), keep };
  const [layer] = room.route.layers;
  if (layer && !meets(room, goal)) throw mismatch(room, goal);
  // A document that is replaced where it stands goes on naming the namespace that it named, or none.
  const namespace = room.path === found?.source.file.path ? found.source.identity.namespace : id.namespace;
  const text = await encryptDocument(withoutCommonAnnotations(withNamespace(document, namespace), room), recipients);
  draft.put(room.path, new SourceFile(room.path, text));
  if (layer) await checkBystanders(before, draft, room.key, layer);
  const earlier = found && encryptedRecipients(found.source.value) && { before: shown(found, id) };
  return [draft, result(room.path, shown(await added(draft), id), { created: !found, ...earlier })];
}

/** Drafts the edits after which the folder gives the requested object. */
export function writeDocument(
  draft: Draft,
  id: DocumentId,
  request: WriteRequest,
  found: Found | undefined,
): Promise<Written> {
  const { recipients, document } = request;
  if (recipients) return encrypt(draft, id, request, recipients, found);
  const sealed = found && encryptedRecipients(found.source.value);
  if (id.group === '' && id.kind === 'Secret' && !sealed && (document.data || document.stringData)) {
    throw refusal('PlainSecret', `${nameOf(id)} is never written in plain text; set the target's encryption`);
  }
  return found ? update(draft, id, request, found) : create(draft, id, request);
}
