export { GitError, type GitReason } from './base/errors.ts';
export type { CommitBuilder, CommitOptions } from './commit-builder.ts';
export * from './file-tree.ts';
export type { HistoryCommit, HistoryOptions } from './history.ts';
export type { Identity, Signer } from './objects/commit.ts';
export { forgetRepositories, openRepository, type RepositoryOptions } from './open-repository.ts';
export type { PushRequest, PushResult } from './push.ts';
export type { Repository } from './repository.ts';
export { createSigner } from './signer.ts';
