import { digest } from '#core/data';

/** Leaves room for a namespace, a group and a checkout directory within the 260 characters of a Windows path. */
const MAX_SEGMENT_LENGTH = 100;
const HASH_LENGTH = 16;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;

function percentEncode(text: string): string {
  return Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** Percent-encodes all but lower-case letters, digits and `.-_`, so that no two results differ only by case. */
export function escapeName(name: string): string {
  return name.replace(/[^a-z0-9._-]+/g, percentEncode);
}

/**
 * Makes escaped text safe as a directory's name, or as a file's name without its extension. `reserved` matches a
 * character that would give the name another meaning.
 */
export function portableSegment(text: string, reserved: RegExp): string {
  let segment = text.replace(/^\.|\.$/g, percentEncode).replace(reserved, percentEncode);
  if (WINDOWS_DEVICE.test(segment)) segment = segment.replace(/^./, percentEncode);
  if (segment.length <= MAX_SEGMENT_LENGTH) return segment;
  const start = segment.slice(0, MAX_SEGMENT_LENGTH - HASH_LENGTH - 1).replace(/%.?$/, '');
  return `${start}~${digest(text).slice(0, HASH_LENGTH)}`;
}
