import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { attempt, isJsonObject, type Json, messageOf, Problem } from '#core/data';
import { YAML_LIMITS } from '#core/manifest/yaml';
import { describeRef, parseSpec } from '#core/records';
import { usageError } from './arguments.ts';
import { type RecordFile, readRecordFile } from './record-file.ts';
import type { Session } from './session.ts';

export interface FileOptions {
  readonly filename?: readonly string[];
  readonly recursive?: boolean;
}

function unreadable(path: string, error: unknown): Problem {
  if (error instanceof Problem) return error;
  const message = messageOf(error);
  return usageError(`Cannot read ${path}: ${message.startsWith('ENOENT') ? 'it does not exist' : message}`);
}

/** A file's bytes, or with `-` those of standard input. It stops reading at the limit. */
async function readBytes({ io }: Session, path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === '-' ? io.stdin : createReadStream(path)) {
      chunks.push(Buffer.from(chunk));
      size += Buffer.byteLength(chunk);
      if (size > YAML_LIMITS.bytes) throw new Error(`it is over the limit of ${YAML_LIMITS.bytes} bytes; split it`);
    }
  } catch (error) {
    throw unreadable(path === '-' ? 'standard input' : path, error);
  }
  return Buffer.concat(chunks);
}

/** Reads UTF-8, or UTF-16 with a byte order mark, which Windows PowerShell's `>` writes. */
export async function readText(session: Session, path: string): Promise<string> {
  return legacyHookDecode(await readBytes(session, path));
}

/** The private keys from `--age-key`, or from the variables that `sops` reads. */
export async function readAgeKeys(session: Session, file: string | undefined): Promise<string[]> {
  const { SOPS_AGE_KEY, SOPS_AGE_KEY_FILE } = session.io.env;
  const path = file ?? SOPS_AGE_KEY_FILE;
  const fromFile = path ? await readText(session, path) : '';
  return [fromFile, SOPS_AGE_KEY ?? ''].filter(Boolean);
}

async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.name.startsWith('.')) continue;
    if (entry.isDirectory()) files.push(...(recursive ? await filesIn(path, true) : []));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(path);
  }
  return files.sort();
}

async function expand(path: string, recursive: boolean): Promise<string[]> {
  try {
    if (path === '-' || !(await stat(path)).isDirectory()) return [path];
    const files = await filesIn(path, recursive);
    if (files.length > 0) return files;
    throw usageError(`${path} holds no .yaml, .yml or .json file${recursive ? '' : '; -R reads its subfolders'}`);
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Some fields take a default in place of an invalid value, and explain that in a `diagnostic` beside it. */
function diagnostics(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(diagnostics);
  if (!isJsonObject(value)) return [];
  return Object.entries<Json>(value).flatMap(([key, item]) =>
    key === 'diagnostic' && typeof item === 'string' && item.startsWith('spec.') ? [item] : diagnostics(item),
  );
}

function lastOfEach<T>(items: readonly T[], nameOf: (item: T) => string, warn: (text: string) => void): T[] {
  const byName = new Map<string, T>();
  for (const item of items) {
    if (byName.has(nameOf(item))) warn(`${nameOf(item)} is given more than once, and the last one counts`);
    byName.set(nameOf(item), item);
  }
  return [...byName.values()];
}

/** Reads and checks all that `-f` names, and prints warnings. Throws one `Problem` with the faults of every file. */
export async function readRecordFiles(session: Session, options: FileOptions): Promise<RecordFile> {
  if (!options.filename) throw usageError('Name the records with -f FILE, -f FOLDER or -f - for standard input');
  const { chosenNamespace, terminal } = session;
  const paths = await Promise.all(options.filename.map((path) => expand(path, options.recursive === true)));
  const files: RecordFile[] = [];
  const faults: string[] = [];
  for (const path of new Set(paths.flat())) {
    const { value, issue } = await attempt(async () =>
      readRecordFile(path === '-' ? 'stdin' : path, await readBytes(session, path), chosenNamespace),
    );
    if (value) files.push(value);
    if (issue) faults.push(issue.message);
  }
  if (faults.length > 0) throw new Problem('InvalidSpec', faults.join('\n'));
  const warn = (text: string): void => terminal.warn(text);
  const all = { records: files.flatMap((file) => file.records), secrets: files.flatMap((file) => file.secrets) };
  const records = lastOfEach(all.records, ({ ref }) => describeRef(ref), warn);
  for (const { ref, spec } of records) {
    for (const text of diagnostics(parseSpec(ref, spec))) warn(`${describeRef(ref)}: ${text}`);
  }
  return { records, secrets: lastOfEach(all.secrets, ({ namespace, name }) => `Secret ${namespace}/${name}`, warn) };
}
