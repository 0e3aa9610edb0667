import { expect } from 'vitest';
import { type CommitBuilder, forgetRepositories, openRepository, type Repository } from '#core/git';

export const network = { allowLoopback: true, allowPlainHttp: true };
const person = { name: 'Author', email: 'author@example.com', time: 1_700_000_000_000 };
export const details = (message = 'Change') => ({ author: person, committer: person, message });

/** The repository as a new process sees it. */
export function openCold({ url, secret }: { url: string; secret?: Record<string, string> }, timeoutMs?: number) {
  forgetRepositories();
  return openRepository({ url, secret, network, timeoutMs });
}

export async function commitFiles(draft: CommitBuilder, files: Record<string, string | null>, message?: string) {
  for (const [path, text] of Object.entries(files)) {
    await (text === null ? draft.remove(path) : draft.write(path, Buffer.from(text)));
  }
  return (await draft.commit(details(message))) as string;
}

/** Fetches a branch and commits on it. `push` sends that commit. */
export async function prepare(repository: Repository, files: Record<string, string | null>, branch = 'main') {
  const from = await repository.fetch(branch);
  const draft = await repository.checkout(from);
  const to = await commitFiles(draft, files);
  return { from, to, draft, push: () => repository.push({ updates: [{ ref: `refs/heads/${branch}`, from, to }] }) };
}

export async function textAt(draft: CommitBuilder, path: string) {
  const file = await draft.stat(path);
  return file && (await draft.read([file])).get(file.oid)?.toString();
}

export const manyFiles = (count: number, folder = 'live') =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`${folder}/file-${index}.yaml`, `value: ${index}\n`]),
  );

export const problem = (reason: string, message: RegExp = /;/) => ({ reason, message: expect.stringMatching(message) });
