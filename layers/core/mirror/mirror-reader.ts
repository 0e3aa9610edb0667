import type { Repository } from '#core/git';
import type { ApiType } from '#core/kube';
import type { Folder } from '#core/manifest/folder';
import type { TargetView } from './target-view.ts';

/** A target's folder on a fetched branch: what history, blame, drift and restore read. */
export interface MirrorReader {
  /** The target's `namespace/name`, as its commits' trailers have it. */
  readonly name: string;
  readonly view: TargetView;
  readonly repository: Repository;
  readonly tip: string;
  /** The cluster's types. Where it gives none, they are guessed from the folder's documents. */
  types(): Promise<ApiType[]>;
}

export async function folderAt({ view, repository }: MirrorReader, commit: string): Promise<Folder> {
  return view.openFolder(await repository.checkout(commit));
}
