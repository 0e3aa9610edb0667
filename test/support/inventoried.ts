import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { clusterProgressSlot, partitions } from '#core/state';
import type { ProxiedRequest, ProxyReply } from './api-proxy.ts';
import { configMap, eventually, type MirrorOptions, type TestInstallation } from './installation.ts';

export const NO_AUDIT = { audit: undefined };
export const ALWAYS = { prune: { mode: 'Always', gracePeriod: '0s' } };

interface Options extends MirrorOptions {
  /** ConfigMaps that exist before the target does. */
  seed?: string[];
  /** Whose credential the provider has. */
  user?: string;
}

export function numbered(count: number, prefix = 'c') {
  return Array.from({ length: count }, (_, index) => prefix + String(index).padStart(2, '0'));
}

export const isList = ({ path }: ProxiedRequest, resource = 'configmaps') => path.endsWith(`/${resource}`);

/** A mirror whose cluster is reached through a proxy, with what a test of its cycles needs. */
export async function inventoried(world: TestInstallation, namespace: string, { seed = [], ...options }: Options = {}) {
  const proxy = await world.api.startProxy();
  const mirror = await world.mirror(namespace, {
    ...options,
    kubeconfig: proxy.kubeconfig(options.user ?? 'backflow'),
    async before() {
      const path = `/api/v1/namespaces/${namespace}/configmaps`;
      await Promise.all(seed.map((name) => world.api.request('admin', 'POST', path, configMap(name))));
      await options.before?.();
    },
  });
  const { target, provider, repo } = mirror;
  const logged = (functionName: string, message: string) =>
    logLines(world, functionName).filter(
      (line) => line.message === message && line.source_cluster === `${namespace}/prod`,
    );
  /** The real reply to a list, in pages of this size. */
  async function page({ path, query, headers }: ProxiedRequest, limit: number) {
    const paged = new URLSearchParams(query);
    paged.set('limit', String(limit));
    const { status, text } = await world.api.request('backflow', 'GET', `${path}?${paged}`, undefined, {
      accept: headers.accept,
    });
    return { status, body: text };
  }
  let asked = 0;
  return {
    ...mirror,
    proxy,
    logged,
    cycles: () => logged('inventory', 'Inventory cycle ended'),
    ledger: async () => partitions.ledger(await target.uid(), await provider.uid()),
    progress: async () => world.state.get(clusterProgressSlot(await provider.uid())),
    /** The names of the files in Git, without folders and extensions. */
    names: async () => (await repo.files()).map((path) => path.replace(/^.*\/|\.yaml$/g, '')).sort(),
    /** Runs a cycle and gives the number of documents that are kept. */
    retained: async () => (await target.reconcile()).retention.retainedDocuments,
    /** Deletes ConfigMaps and loses the events. */
    vanish: (...names: string[]) =>
      Promise.all(
        names.map((name) => world.api.request('admin', 'DELETE', `/api/v1/namespaces/${namespace}/configmaps/${name}`)),
      ),
    /** Runs a cycle for which nobody waits, so that its findings get their grace. An approval of nothing starts it. */
    async patientCycle() {
      const { lastCompleteCycle: before } = await target.status();
      await world.client.records.request(target.ref, { approvePrune: `none-${asked++}` });
      await eventually(async () => expect((await target.status()).lastCompleteCycle.id).not.toBe(before.id));
    },
    page,
    /**
     * Keeps the next list of ConfigMaps going until `release`, and then ends it with `reply` or the real objects. It gets
     * empty pages meanwhile, since one slow reply would time out on a busy machine.
     */
    holdList(reply?: () => ProxyReply | undefined) {
      const [reached, held] = [gate(), gate()];
      proxy.override(async (request) => {
        if (!isList(request)) return undefined;
        reached.open();
        if (await Promise.race([held.opened, sleep(2000, true)]))
          return { status: 200, body: { metadata: { continue: randomUUID() }, items: [] } };
        return reply?.() ?? page({ ...request, query: new URLSearchParams() }, 500);
      });
      return { reached: reached.opened, release: held.open };
    },
  };
}

/** A function's structured log lines and metrics so far. */
export function logLines(world: TestInstallation, functionName: string) {
  const lines = world.cloud.logOf(functionName).split('\n').slice(0, -1);
  return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
}

/** A promise that a test settles. */
export function gate() {
  let open = () => {};
  const opened = new Promise<undefined>((resolve) => {
    open = () => resolve(undefined);
  });
  return { open, opened };
}
