import { deflateRawSync, inflateRawSync } from 'node:zlib';
import * as z from 'zod';
import { digest } from '#core/data';
import type { FileTree } from '#core/git';
import { findingsSchema } from './findings.ts';
import { packedLocationsSchema } from './locations.ts';

const PREFIX = 'v1.';
const MAX_LENGTH = 100_000;
const MAX_INFLATED_BYTES = 32 * 1024 * 1024;

/** What is stored of a `Catalog`. */
const summarySchema = z.object({
  folder: z.string(),
  /** From `inputsDigest`. Once that changes, only `claims` is still used. */
  state: z.string(),
  /** `Catalog.assumedNamespaces`. */
  claims: z.array(z.tuple([z.string(), z.string()])),
  facts: findingsSchema,
  locations: packedLocationsSchema,
  /** The paths that are not in lower case, unless `locations` implies them. */
  spellings: z.array(z.string()),
});
export type Summary = z.infer<typeof summarySchema>;

/** A digest of everything that a scan depends on: the folder, the files outside it, and the right to read those. */
export async function inputsDigest(
  tree: FileTree,
  folder: string,
  outside: readonly string[],
  mayRead: (path: string) => boolean,
): Promise<string> {
  const state: unknown[] = [await tree.directoryId(folder)];
  for (const path of outside) state.push(mayRead(path) && ((await tree.stat(path)) ?? null));
  return digest(state);
}

export function encodeSummary(summary: Summary): string | undefined {
  const text = PREFIX + deflateRawSync(JSON.stringify(summary)).toString('base64');
  return text.length < MAX_LENGTH ? text : undefined;
}

/** `undefined` for a summary that is damaged or of another version. */
export function decodeSummary(text: string | undefined): Summary | undefined {
  if (!text?.startsWith(PREFIX)) return undefined;
  try {
    const packed = Buffer.from(text.slice(PREFIX.length), 'base64');
    return summarySchema.parse(JSON.parse(inflateRawSync(packed, { maxOutputLength: MAX_INFLATED_BYTES }).toString()));
  } catch {
    return undefined;
  }
}
