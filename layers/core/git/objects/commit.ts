import { malformed } from '../base/errors.ts';
import { contentOf, type GitObject } from './git-object.ts';

export interface Identity {
  readonly name: string;
  readonly email: string;
  /** Milliseconds since 1970; Git keeps whole seconds. */
  readonly time: number;
}

export interface Signer {
  /** As a line of `authorized_keys`, which is what Git hosts ask for. */
  readonly publicKey: string;
  /** An armored signature of a commit. */
  sign(payload: Buffer): string;
}

export interface CommitDetails {
  readonly author: Identity;
  readonly committer: Identity;
  readonly message: string;
  readonly signer?: Signer;
}

const LAST_SECOND_OF_9999 = 253_402_300_799;

/** A commit object that passes `git fsck --strict`, whatever the details hold. */
export function formatCommit(tree: string, parents: readonly string[], details: CommitDetails): Buffer {
  const headers = [
    `tree ${tree}\n`,
    ...parents.map((parent) => `parent ${parent}\n`),
    `author ${formatIdentity(details.author)}\n`,
    `committer ${formatIdentity(details.committer)}\n`,
  ].join('');
  const message = details.message.replaceAll('\0', '');
  const body = `\n${message}${message.endsWith('\n') ? '' : '\n'}`;
  const unsigned = Buffer.from(headers + body);
  if (!details.signer) return unsigned;
  const signature = details.signer.sign(unsigned).trimEnd().replaceAll('\n', '\n ');
  return Buffer.from(`${headers}gpgsig ${signature}\n${body}`);
}

function formatIdentity({ name, email, time }: Identity): string {
  const plain = (text: string): string =>
    text
      .replace(/[<>]/g, '')
      .replace(/[\p{Cc}\u2028\u2029]+/gu, ' ')
      .trim();
  const seconds = Math.min(Math.max(Math.floor(time / 1000) || 0, 0), LAST_SECOND_OF_9999);
  return `${plain(name) || 'unknown'} <${plain(email)}> ${seconds} +0000`;
}

/** Reads no further than the parents: isomorphic-git's `readCommit` throws on some author names that Git allows. */
export function treeAndParents(commit: GitObject): { tree: string; parents: string[] } {
  const lines = /^tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n){0,1000})author /;
  const [, tree, parents] = lines.exec(contentOf(commit).toString('latin1', 0, 50_000)) ?? [];
  if (commit.type !== 'commit' || !tree) throw malformed(`a damaged commit, ${commit.oid}`);
  return { tree, parents: parents?.match(/[0-9a-f]{40}/g) ?? [] };
}
