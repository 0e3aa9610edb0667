import { digest, type JsonObject } from '#core/data';
import { withoutHash } from '#core/manifest/built';
import { nameOf, withNamespace } from '#core/manifest/kustomize';
import { escapeDollars } from '#core/manifest/object';
import { encryptedRecipients } from '#core/manifest/sops';
import type { DocumentId } from '#core/paths';
import type { Choices, Prepared, Stored } from './choices.ts';
import type { WriteRequest, WriteResult } from './contract.ts';
import { createDocument } from './create-document.ts';
import { writeEncrypted } from './encrypt-document.ts';
import type { FolderEdit } from './folder-edit.ts';
import { placeChanges } from './place-changes.ts';
import { FileProblem, refusal } from './refusal.ts';
import { type Found, supersededBy } from './resolve.ts';
import { reviseFound } from './revise-found.ts';
import { unknownChanges } from './unknown-sources.ts';

/** The object as the cluster would have it. A copy, since parsed files and builds are shared. */
export function asInCluster(document: JsonObject, id: DocumentId): JsonObject {
  return structuredClone(withNamespace(document, id.namespace));
}

function written(
  { result, ...prepared }: Prepared<Stored>,
  id: DocumentId,
  rest: Partial<WriteResult>,
): Prepared<WriteResult> {
  const after = asInCluster(result.document, id);
  const outcome = {
    changed: true,
    created: false,
    conflicts: [],
    path: result.path,
    after,
    fingerprint: digest(after),
  };
  return { ...prepared, result: { ...outcome, ...rest } };
}

async function update(
  edit: FolderEdit,
  id: DocumentId,
  request: WriteRequest,
  found: Found,
  choices: Choices,
): Promise<Prepared<WriteResult>> {
  const { key, path, source, built } = found;
  // A custom resource such as a SopsSecret is a SOPS document in the cluster too.
  const staysEncrypted = id.group !== '' && encryptedRecipients(request.document);
  if (encryptedRecipients(found.document) && !staysEncrypted) {
    const message = `${nameOf(id)} is encrypted and is never replaced by a plain document; set the target's encryption`;
    throw new FileProblem('EncryptedDocument', { path, line: source?.line, message });
  }
  const existing = asInCluster(found.document, id);
  const unchanged = { edit, result: { document: existing, path } };
  // An object with an old hash may be a leftover, so only what changed in it counts.
  const isSuperseded = supersededBy(found, id) !== undefined;
  const base = request.base ?? (isSuperseded ? request.previous : undefined);
  if (isSuperseded && !base && !request.requested) return written(unchanged, id, { changed: false, before: existing });
  const { document, ...notes } = reviseFound(edit, found, existing, { ...request, base });
  const report = { ...notes, before: existing };
  if (document === existing) return written(unchanged, id, { ...report, changed: false });
  const wanted = withNamespace(document, key.namespace);
  if (!built) {
    if (source) edit.put(path, source.file.replace(source, wanted));
    return written({ edit, result: { document, path } }, id, report);
  }
  if (isGeneratedSecret(found)) {
    const message = `a generator gives ${nameOf({ ...key, name: withoutHash(key.name) })}, and its values are never written in plain text; change them in Git`;
    throw new FileProblem('PlainSecret', { path, message });
  }
  const unknown = unknownChanges(edit, found);
  // The last state shows whether what is not run leaves the object alone.
  const isUntouched = (): boolean =>
    base !== undefined &&
    reviseFound(edit, found, existing, { ...request, document: base, base: undefined }).document === existing;
  if (unknown && !isUntouched()) throw unknown;
  const { edit: placed, attempts } = await placeChanges(edit, { ...found, built }, wanted, choices);
  const { root, build, object } = built;
  const result = { ...object, document: wanted, printed: undefined };
  const expectation = { rootFile: root.file, key, before: build, after: build.with(key, result), attempts };
  return written({ edit: placed, result: { document, path }, expectation }, id, report);
}

function isGeneratedSecret({ key, built }: Found): boolean {
  return key.kind === 'Secret' && built?.object.origin?.generated === true;
}

/** Prepares the edit after which the folder gives the requested object. */
export async function writeDocument(
  edit: FolderEdit,
  id: DocumentId,
  request: WriteRequest,
  found: Found | undefined,
  choices: Choices,
): Promise<Prepared<WriteResult>> {
  if (found && isGeneratedSecret(found)) return update(edit, id, request, found, choices);
  const { recipients } = request;
  const document = request.substitution === 'flux' ? escapeDollars(request.document) : request.document;
  const encrypted = found && encryptedRecipients(found.document);
  if (recipients) {
    const earlier = encrypted && { before: asInCluster(found.document, id) };
    return written(await writeEncrypted(edit, id, { document, recipients }, found, choices), id, {
      created: !found,
      ...earlier,
    });
  }
  if (id.group === '' && id.kind === 'Secret' && !encrypted && (document.data || document.stringData)) {
    throw refusal('PlainSecret', `${nameOf(id)} is never written in plain text; set the target's encryption`);
  }
  if (found) return update(edit, id, request, found, choices);
  return written(await createDocument(edit, id, document, choices), id, { created: true });
}
