export { meaningOf } from './meaning.ts';
export { type FileVersions, type MergedFile, mergeFile } from './merge-file.ts';
export { addedObjects, type DocumentEdit, editsOfAbsent, editsOfRemoved, withEdit } from './removed-documents.ts';
