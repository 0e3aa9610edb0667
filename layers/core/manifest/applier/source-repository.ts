import { type JsonObject, textAt, tryReading } from '#core/data';
import { repositoryId } from '#core/git/url';

/** The `repositoryId` of an applier's URL, which unlike a provider's may hold credentials. Missing if it is not Git's. */
export function sourceRepositoryId(url: string): string | undefined {
  return tryReading(() => repositoryId(url.replace(/^(https?:\/\/)[^/]*@/i, '$1')));
}

/** Flux's order of precedence is commit, name, semver, tag, branch, and then `master`. */
export function fluxRevisionOf(repository: JsonObject): string {
  const [commit, name, semver, tag, branch] = ['commit', 'name', 'semver', 'tag', 'branch'].map((key) =>
    textAt(repository, ['spec', 'ref', key]),
  );
  return commit || name?.replace(/^refs\/heads\//, '') || semver || tag || branch || 'master';
}
