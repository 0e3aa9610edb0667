import validRange from 'semver/ranges/valid.js';
import * as z from 'zod';
import type { FieldPath } from '#core/data';
import { checked, fields, flag, list, parsed, text, word } from './fields.ts';

// The fields that the kinds of the `provision` function share.

const MAX_PATH_STEPS = 20;
const SEGMENT = /((?:[^.[\]\\=,\s]|\\\.)+)((?:\[\d{1,2}\])*)(?:\.(?!$)|$)/gy;

/** The keys and indexes that a name such as `a.b[0].c\.d` stands for. */
function parameterPath(name: string): FieldPath {
  const segments = [...name.matchAll(SEGMENT)];
  const path = segments.flatMap(([, key = '', indexes = '']) => [
    key.replaceAll('\\.', '.'),
    ...(indexes.match(/\d+/g) ?? []).map(Number),
  ]);
  if (segments.map(([whole]) => whole).join('') === name && path.length <= MAX_PATH_STEPS) return path;
  throw new Error(
    `must be a path like image.tag, hosts[0] or labels.a\\.b, with up to ${MAX_PATH_STEPS} steps and indexes below 100`,
  );
}

export const parameters = list(
  fields({
    name: parsed((name) => ({ name, path: parameterPath(name) }), word).describe('A path, as for `helm --set`.'),
    value: text.describe('One value. `true`, `false`, `null` and integers get their type.'),
    forceString: flag.default(false).describe('Keep the value as text.'),
  }).transform(({ name, ...rest }) => ({ ...name, ...rest })),
)
  .default([])
  .describe('Single Helm values, which win over `values`. A repeated name overrides the earlier one.');

export const releaseName = word
  .pipe(
    z
      .string()
      .max(53)
      .regex(/^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/, {
        error: 'must be lower-case letters, digits and inner "-" or "."',
      }),
  )
  .optional()
  .describe("The Helm release's name.");

/** A range of semantic versions. Helm's commas between terms are accepted. */
export const versionConstraint = parsed((input) => {
  const range = input.replaceAll(',', ' ');
  if (validRange(range) !== null) return range;
  throw new Error(
    `${JSON.stringify(input.slice(0, 100))} is no version constraint; write it like ^1.2, ~1.2.3 or ">=1 <3"`,
  );
}, word);

/** A server's address. No message repeats it, since a malformed one may hold a password. */
export function urlProblem(input: string, schemes: readonly string[]): string | undefined {
  const url = URL.canParse(input) && !/\s/.test(input) ? new URL(input) : undefined;
  if (!url?.host || !schemes.some((scheme) => input.startsWith(`${scheme}://`))) {
    return `must be a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}`;
  }
  if (url.username || url.password) return 'holds a user or password; remove it, and keep credentials in a secret';
  return url.search || url.hash ? 'has a "?" or "#" part; remove it' : undefined;
}

/** A name that becomes a segment of a URL's path. */
export const pathSegment = checked((input) =>
  /^\.\.?$|\p{Cc}|\p{Surrogate}/u.test(input) ? 'cannot be "." or "..", or hold a control character' : undefined,
);

/** Names that are granted to outsiders. `*` matches any text, and `{namespace}` is the outsider's own. */
export const namePatterns = list(word);
