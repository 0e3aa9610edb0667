import { setTimeout as sleep } from 'node:timers/promises';
import type { TestApiServer } from '../api-server.ts';
import type { BareRepository } from '../git-repository.ts';
import { type ApplierKind, pathOf } from './crds.ts';

// biome-ignore lint/suspicious/noExplicitAny: the stand-ins and their tests read whichever fields an object has
export type Resource = any;

/** What the stand-ins share with a test. */
export interface Stage {
  api: TestApiServer;
  /** By URL. A stand-in reads a repository's folder on this machine, where a real controller would fetch. */
  repositories: Map<string, BareRepository>;
  /** Other clusters or identities, by an application's `server` or the name of a `kubeConfig` Secret. */
  remotes: Map<string, { api: TestApiServer; user: string }>;
  /** By namespace, awaited once an applier has read its commit and before it writes. */
  gates: Map<string, () => unknown>;
  /** Every apply so far. */
  applies: { namespace: string; name: string; commit: string }[];
  /** Faults of the stand-ins themselves. */
  errors: unknown[];
}

/** Calls the API as a user, and throws on any failure but a missing object. */
export function clientOf(api: TestApiServer, user: string, manager: string, more = {}) {
  return async (method: string, path: string, body?: unknown, type?: string): Promise<Resource> => {
    const headers = { 'user-agent': manager, ...more, ...(type && { 'content-type': `application/${type}` }) };
    const reply = await api.request(user, method, path, body, headers);
    if (reply.status === 404 && (method !== 'PATCH' || type !== 'apply-patch+yaml')) return undefined;
    if (reply.status >= 300) throw Object.assign(new Error(String(reply.body.message)), { status: reply.status });
    return reply.body;
  };
}

/** Reconciles each object whenever its `trigger` changes, never twice at once. Gives the function that stops it. */
export function runController(
  stage: Stage,
  kind: ApplierKind,
  trigger: (object: Resource) => unknown,
  reconcile: (object: Resource) => Promise<void>,
) {
  const seen = new Map<string, string>();
  const running = new Map<string, Promise<unknown>>();
  let stopped = false;

  async function look() {
    // An object whose reconcile ends during the list may be listed as it was before.
    const busy = new Set(running.keys());
    const { items } = (await stage.api.request('admin', 'GET', pathOf(kind))).body as Resource;
    for (const object of items) {
      const { uid } = object.metadata;
      const mark = JSON.stringify(trigger(object));
      if (busy.has(uid) || seen.get(uid) === mark) continue;
      seen.set(uid, mark);
      const run = reconcile(object).catch((error) =>
        error.status === 409 ? seen.delete(uid) : stage.errors.push(error),
      );
      running.set(
        uid,
        run.finally(() => running.delete(uid)),
      );
    }
  }

  const loop = (async () => {
    while (!stopped) {
      await look().catch((error) => stage.errors.push(error));
      await sleep(500);
    }
  })();
  return async () => {
    stopped = true;
    await loop;
    // A reconcile that outlived this would meet a stopped API server.
    await Promise.all(running.values());
  };
}

/** The path of an object whose kind has a regular plural. */
export function objectPath({ apiVersion, kind, metadata }: Resource) {
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${kind.toLowerCase().replace(/y$/, 'ie')}s/${metadata.name}`;
}
