import type { Credit, ParsedCommit } from './parse-commit.ts';

/** Applies `late` commits to the commits that they name. Give it a history's commits, newest first. */
export class Corrections {
  readonly #late = new Map<string, ParsedCommit[]>();

  note(commit: ParsedCommit): void {
    for (const oid of commit.committedIn) this.#late.set(oid, [...(this.#late.get(oid) ?? []), commit]);
  }

  /**
   * A commit's credit with its late users. The last of them to write takes the author's place if the commit has none,
   * or if it is a read-back from which that write was missing. The others become co-authors.
   */
  creditOf({ oid, time, credit: own }: ParsedCommit): Credit {
    const late = (this.#late.get(oid) ?? []).toSorted((a, b) => b.time - a.time);
    const [last] = late;
    if (!last) return own;
    const isUnknown = own.user === undefined;
    const isCorrected = isUnknown || (own.evidence === 'read-back' && last.time >= time);
    const others = late.slice(isCorrected ? 1 : 0).map(({ credit }) => credit);
    const named = isCorrected && !isUnknown ? [own, ...others] : others;
    const coAuthors = [...named.map(({ author, email }) => `${author} <${email}>`), ...own.coAuthors];
    return { ...(isCorrected ? last.credit : own), coAuthors };
  }
}
