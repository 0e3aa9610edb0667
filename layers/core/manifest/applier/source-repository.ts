import { tryReading } from '#core/data';
import { repositoryId } from '#core/git/url';

/** The `repositoryId` of an applier's URL, which unlike a provider's may hold credentials. Missing if it is not Git's. */
export function sourceRepositoryId(url: string): string | undefined {
  return tryReading(() => repositoryId(url.replace(/^(https?:\/\/)[^/]*@/i, '$1')));
}
