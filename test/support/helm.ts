import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';

/** Runs the real Helm in a directory that is also its home, and gives what it prints. */
export async function helm(home: string, ...args: string[]) {
  const options = { cwd: home, env: { PATH: process.env.PATH, HOME: home }, maxBuffer: 1 << 28 };
  return (await promisify(execFile)('helm', args, options)).stdout;
}

/** A file is given as its text, or as the value that it holds. */
export function writeFolder(directory: string, files: Record<string, unknown>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), typeof content === 'string' ? content : stringify(content));
  }
  return directory;
}
