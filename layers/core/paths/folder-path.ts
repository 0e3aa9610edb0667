import { Problem } from '#core/data';

// File systems drop these characters, or trailing dots and spaces, so Git treats all of these spellings as `.git`.
const INVISIBLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
const GIT_DIRECTORY = /^(\.git|git~1)[. ]*(:.*)?$/i;

/** Why a relative path cannot be used in a repository, if it cannot. */
export function unsafePathReason(path: string): string | undefined {
  if (/\p{Cc}/u.test(path)) return 'has a control character; remove it';
  if (path.includes('\\')) return 'has a backslash; separate folders with "/"';
  const segments = path.split('/');
  if (segments.includes('..')) return 'has a ".." segment; give a path that stays inside its folder';
  if (segments.some((segment) => GIT_DIRECTORY.test(segment.replace(INVISIBLE, '')))) {
    return 'names ".git", which Git keeps for itself; choose another name';
  }
  return undefined;
}

/** A folder as a repository path without stray slashes or `.` segments. The root is `''`. */
export function normalizeFolder(path: string): string {
  const reason = unsafePathReason(path);
  if (reason) throw new Problem('InvalidPath', `the path ${JSON.stringify(path)} ${reason}`);
  return joinPath(...path.split('/').filter((segment) => segment !== '.'));
}

/** Joins repository paths, where `''` is the root. */
export function joinPath(...parts: string[]): string {
  return parts.filter(Boolean).join('/');
}

/** The directory that holds `path`; `''` at the root. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf('/'), 0));
}

/** The last segment of a path. */
export function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** Whether `path` is the directory or lies below it. */
export function isWithin(directory: string, path: string): boolean {
  return directory === '' || path === directory || path.startsWith(`${directory}/`);
}
