import { issueOf } from '#core/data';
import { GitError } from '#core/git';
import type { Folder, StoredObject } from '#core/manifest/folder';
import type { DocumentId } from '#core/paths';

/** A failure of the remote is the whole round's: it says nothing about what the folder holds. */
function refused(error: unknown): 'refused' {
  if (error instanceof GitError && error.reason !== 'PathBlocked') throw error;
  issueOf(error);
  return 'refused';
}

/** `refused` if the folder cannot give the document, which its own problems then report. */
export function readDocument(folder: Folder, id: DocumentId): Promise<StoredObject | 'refused' | undefined> {
  return folder.read(id).catch(refused);
}

/** What the folder refuses here it refuses again when that document is read. */
export async function prefetchDocuments(folder: Folder, ids: readonly DocumentId[]): Promise<void> {
  await folder.prefetch(ids).catch(refused);
}
