import { unsafePathReason } from '#core/paths';
import { GitError } from './base/errors.ts';
import { LIMITS } from './base/limits.ts';

const MAX_NAME_BYTES = 255;
const INVISIBLE = /\p{Cf}/gu;
// `git fsck` checks the content of these files, also under the aliases that NTFS and HFS+ accept for their names.
const CHECKED_BY_GIT = /^(\.gitmodules|\.gitattributes|(gitmod|gitatt)~[1-4]|gi7(eba|d29)~\d)[. ]*(:.*)?$/i;

export function pathBlocked(path: string, reason: string): GitError {
  return new GitError('PathBlocked', `the path ${JSON.stringify(path)} ${reason}`);
}

/** A path's segments as trees key them, one Latin-1 character for each byte; none for the root. */
export function encodePath(path: string): string[] {
  return path === '' ? [] : Buffer.from(path).toString('latin1').split('/');
}

export function decodeName(key: string): string {
  return Buffer.from(key, 'latin1').toString();
}

/** Throws `PathBlocked` unless every Git client can check a file out at this path. */
export function checkWritablePath(path: string): void {
  const reason = unsafePathReason(path) ?? unstorableReason(path);
  if (reason) throw pathBlocked(path, reason);
}

function unstorableReason(path: string): string | undefined {
  if (/[\p{Cs}\ufffe\uffff]/u.test(path)) return 'is not valid Unicode; remove the broken character';
  const names = path.split('/');
  if (names.length > LIMITS.pathDepth) return `is over ${LIMITS.pathDepth} folders deep; shorten it`;
  for (const name of names) {
    if (name === '' || name === '.') return 'has an empty or "." segment; remove it';
    if (Buffer.byteLength(name) > MAX_NAME_BYTES) return `has a name over ${MAX_NAME_BYTES} bytes; shorten it`;
    if (CHECKED_BY_GIT.test(name.replace(INVISIBLE, ''))) return "names one of Git's own files; choose another name";
  }
  return undefined;
}
