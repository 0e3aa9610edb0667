import { expect } from 'vitest';
import { type CommitBuilder, forgetRepositories, openRepository, type Repository } from '#core/git';
import type { ObjectCache } from '../../../layers/core/git/objects/object-cache.ts';
import { createTransport } from '../../../layers/core/git/open-repository.ts';
import { Remote } from '../../../layers/core/git/remote.ts';
import { RemoteRepository } from '../../../layers/core/git/repository.ts';

export const network = { allowLoopback: true, allowPlainHttp: true };
const person = { name: 'Author', email: 'author@example.com', time: 1_700_000_000_000 };
export const details = (message = 'Change') => ({ author: person, committer: person, message });

/** The repository as a new process sees it. */
export function openCold({ url, secret }: { url: string; secret?: Record<string, string> }, timeoutMs?: number) {
  forgetRepositories();
  return openRepository({ url, secret, network, timeoutMs });
}

export function openWithCache({ url, secret }: { url: string; secret: Record<string, string> }, cache: ObjectCache) {
  return new RemoteRepository(new Remote(createTransport(url, secret, network), 30_000), cache);
}

export async function commitFiles(builder: CommitBuilder, files: Record<string, string | null>, message?: string) {
  for (const [path, text] of Object.entries(files)) {
    await (text === null ? builder.remove(path) : builder.write(path, Buffer.from(text)));
  }
  return (await builder.commit(details(message))) as string;
}

/** Fetches a branch and commits on it. `push` sends that commit. */
export async function prepare(repository: Repository, files: Record<string, string | null>, branch = 'main') {
  const from = await repository.fetch(branch);
  const builder = await repository.checkout(from);
  const to = await commitFiles(builder, files);
  return { from, to, builder, push: () => repository.push({ updates: [{ ref: `refs/heads/${branch}`, from, to }] }) };
}

export async function textAt(builder: CommitBuilder, path: string) {
  const file = await builder.stat(path);
  return file && (await builder.read([file])).get(file.oid)?.toString();
}

export const manyFiles = (count: number, folder = 'live') =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`${folder}/file-${index}.yaml`, `value: ${index}\n`]),
  );

export const problem = (reason: string, message: RegExp = /;/) => ({ reason, message: expect.stringMatching(message) });
