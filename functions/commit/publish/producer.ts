import type { DestinationTip } from './destinations.ts';

// What the publisher and the makers of commits know of each other.

/** A push that is stored before it is sent, so that a lost reply or a crash cannot hide it. */
export interface Intent {
  /** The commit that it builds on. */
  readonly base: string | undefined;
  /** Finding this commit shows that the push landed, even if someone has since force-removed its later ones. */
  readonly firstCommit: string;
  readonly head: string;
  /** The branch on which to look for it. Missing if it went only to a review's ref, which cannot be read. */
  readonly branch: string | undefined;
  readonly createdAt: number;
  /** Stores what follows from its having landed. Must be safe to repeat. */
  complete(): Promise<void>;
  forget(): Promise<void>;
}

/** The intent of a push that never has to be settled, since its producer reads what came of it from the branches. */
export function passingIntent(head: string, complete: () => Promise<void> = async () => {}): Intent {
  return {
    base: undefined,
    firstCommit: head,
    head,
    branch: undefined,
    createdAt: 0,
    complete,
    forget: async () => {},
  };
}

export interface Push {
  /** All of them move, or none does. */
  readonly destinations: readonly DestinationTip[];
  /** As `git push --push-option` gives them. */
  readonly options?: readonly string[];
  /** The head of the producer's last push that landed, which a review's ref may still hold. */
  readonly lastHead?: string | undefined;
  /** Called once the repository's pace allows the push, just before it is sent. */
  storeIntent(): Promise<Intent>;
}

export type Prepared<Result> =
  | { readonly type: 'ready'; readonly result: Result; readonly push?: Push }
  /** What it was made from has changed meanwhile. This counts as a lost race. */
  | { readonly type: 'outdated' };

export interface Producer<Result> {
  /** Only the mirror's pushes are known to its ledgers. To the mirror, any other producer's push is like a person's. */
  readonly isMirror: boolean;
  /** The mirror builds on its push, and may push straight after it. */
  readonly precedesMirror?: boolean;
  /** Since when it has been waiting for the repository's next push. */
  readonly pacedSince?: number | undefined;
  /** Its pushes that are not accounted for, oldest first. */
  openIntents(): readonly Intent[];
  /** Makes commits on the tip that was just fetched. Called again after each lost race. */
  prepare(lostRaces: number): Promise<Prepared<Result>>;
}

export type Outcome<Result> =
  | { readonly type: 'done'; readonly result: Result; readonly pushed: boolean }
  /** The repository may not be pushed to again until then. */
  | { readonly type: 'paced'; readonly until: number }
  /** Every attempt lost its race. */
  | { readonly type: 'overtaken' };
