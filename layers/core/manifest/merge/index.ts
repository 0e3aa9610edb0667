export { type FileVersions, type MergedFile, mergeFile } from './merge-file.ts';
