export * from './drift.ts';
export { isCiphertext } from './fields.ts';
export * from './first-push.ts';
export * from './history.ts';
export * from './mirror-reader.ts';
export * from './object-ids.ts';
export { type Credit, creditsUser, type ParsedCommit, parseCommit, TRAILERS } from './parse-commit.ts';
export * from './restore.ts';
export * from './target-view.ts';
