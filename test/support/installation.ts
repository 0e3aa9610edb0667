import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect } from 'vitest';
import { collect, type JsonObject, stringifyJson } from '#core/data';
import { readManifestFile } from '#core/manifest/yaml';
import { HttpClient } from '#core/net';
import { type Kind, type RecordRef, recordKey, recordStateSlot } from '#core/records';
import { journalEntrySchema, partitions, StateTable } from '#core/state';
import { applyFile } from '../../lib/cli/apply.ts';
import { openInstallation } from '../../lib/cli/installation.ts';
import { readRecordFile } from '../../lib/cli/record-file.ts';
import { currentStatus, reconcileNow, waitUntilReady } from '../../lib/cli/wait.ts';
import type { AuditWebhook } from '../../lib/local/api-server.ts';
import { eventList, startTestApiServer } from './api-server.ts';
import type { Files } from './git-repository.ts';
import { startGitServer } from './git-server.ts';
import { startTestCloud } from './local-cloud.ts';

export const PATIENCE = Number(process.env.BACKFLOW_TEST_PATIENCE_MS ?? 100_000);
/** The programs that `startInstallation` needs, for `describe.skipIf(lacks(...SERVERS))`. */
export const SERVERS = ['etcd', 'kube-apiserver', 'kubectl'];

/**
 * Retries until `check` neither throws nor rejects, and gives its result. The pauses grow, or on a busy machine the
 * checks would take the cores from the work that they wait for.
 */
export async function eventually<T>(check: () => T | Promise<T>, interval = 100) {
  for (const start = Date.now(); ; ) {
    try {
      return await check();
    } catch (error) {
      const waited = Date.now() - start;
      if (waited > PATIENCE) throw error;
      await sleep(Math.max(interval, Math.min(waited / 4, 1000)));
    }
  }
}

export function record(kind: Kind, namespace: string, name: string, spec: object) {
  return { apiVersion: 'backflow/v1', kind, metadata: { namespace, name }, spec };
}

export function secret(namespace: string, name: string, stringData: Record<string, string>) {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, stringData };
}

export interface InstallationOptions extends NonNullable<Parameters<typeof startTestCloud>[0]> {
  /** The API server posts to this route itself, with the token `audit-token`. By default tests deliver its events. */
  webhookRoute?: string;
  auditPolicy?: AuditWebhook['policy'];
  users?: string[];
}

export interface MirrorOptions {
  /** Merged into the specs of the KubeProvider `prod`, the GitProvider `repo`, the GitBranch `main` and the GitTarget `live`. */
  provider?: object;
  git?: object;
  branch?: object;
  target?: object;
  /** Of the WatchRule `rules`. Default: ConfigMaps and Deployments. */
  rules?: object[];
  clusterRules?: object[];
  /** The repository's first commit. */
  files?: Files;
  kubeconfig?: string;
  /** Runs once the cluster namespace exists, before any record does. */
  before?: () => unknown;
  /** False does not wait for the target to be ready. */
  wait?: boolean;
}

/** The built functions on a local cloud, a real API server and a real Git server. Share one per test file. */
export async function startInstallation({
  webhookRoute,
  auditPolicy: policy,
  users,
  ...options
}: InstallationOptions = {}) {
  const [cloud, git] = await Promise.all([startTestCloud(options), startGitServer()]);
  const url = `${cloud.ingressUrl}/audit-webhook/${webhookRoute}`;
  const api = await startTestApiServer(
    webhookRoute
      ? { users, audit: { url, caFile: cloud.caFile, token: 'audit-token', policy } }
      : { users, sink: policy ? { policy } : true },
  );
  const client = openInstallation('backflow', cloud.clientConfig);
  const dynamo = new DynamoDBClient(cloud.clientConfig);
  const state = new StateTable(dynamo, 'backflow-state');
  const http = new HttpClient({ allowLoopback: true, allowPlainHttp: false }, { ca: readFileSync(cloud.caFile) });

  /** What `backflow apply` does, without starting a process. */
  const apply = (...documents: object[]) =>
    applyFile(client, readRecordFile('test', documents.map((one) => stringifyJson(one)).join('\n---\n')), () => {});

  /** One record, which need not exist. */
  function handle(kind: Kind, namespace: string, name: string) {
    const ref: RecordRef = { kind, namespace, name };
    /** Once it is about the stored spec. */
    const status = () =>
      eventually(async () => {
        const item = await client.records.get(ref);
        const current = item && currentStatus(item);
        if (!current) throw new Error(`${recordKey(ref)} has no current status`);
        // biome-ignore lint/suspicious/noExplicitAny: each kind has status fields of its own
        return current as typeof current & Record<string, any>;
      });
    return {
      ref,
      key: recordKey(ref),
      status,
      uid: async () => (await state.get(recordStateSlot(ref)))?.uid ?? '',
      ready: () => waitUntilReady(client, ref, PATIENCE),
      reconcile: async () => (await reconcileNow(client, ref, PATIENCE)) as Awaited<ReturnType<typeof status>>,
      delete: () => client.records.delete(ref),
      /** Waits until a condition matches, and gives it. */
      condition: (type: string, expected: object = {}) =>
        eventually(async () => {
          const found = (await status()).conditions.find((condition) => condition.type === type);
          expect(found).toMatchObject(expected);
          return found as NonNullable<typeof found>;
        }),
      /** Applies the stored spec with these top-level fields replaced. */
      async edit(fields: object) {
        await apply(record(kind, namespace, name, { ...((await client.records.get(ref))?.spec as object), ...fields }));
      },
    };
  }

  async function post(path: string, body: string, headers: Record<string, string> = {}) {
    const reply = await http.send({
      url: new URL(cloud.ingressUrl + path),
      method: 'POST',
      headers,
      body,
      // As an API server does. The ingress may close an idle connection just as it is used again.
      repeatable: true,
      timeoutMs: PATIENCE,
      maxResponseBytes: 1 << 20,
    });
    return { status: reply.status, headers: reply.headers, text: reply.body.toString() };
  }

  const postEvents = (route: string, events: unknown[], token = 'audit-token') =>
    post(`/audit-webhook/${route}`, eventList(events), { authorization: `Bearer ${token}` });

  /** A namespace of records that mirrors the cluster namespace of the same name into `live` of a repository of its own. */
  async function mirror(namespace: string, options: MirrorOptions = {}) {
    const repo = await git.createRepository(namespace, options.files);
    await api.request('admin', 'POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    await options.before?.();
    const targetRef = { name: 'live' };
    const { rules = [{ resources: ['configmaps', 'deployments'] }], clusterRules } = options;
    await apply(
      secret(namespace, 'prod', { kubeconfig: options.kubeconfig ?? api.kubeconfig('backflow') }),
      secret(namespace, 'audit', { token: 'audit-token' }),
      record('KubeProvider', namespace, 'prod', {
        secretRef: { name: 'prod' },
        audit: { secretRef: { name: 'audit' } },
        ...options.provider,
      }),
      record('GitProvider', namespace, 'repo', {
        url: repo.url,
        allowedBranches: ['main'],
        push: { commitWindow: '0s', minInterval: '0s' },
        ...options.git,
      }),
      record('GitBranch', namespace, 'main', { gitProviderRef: { name: 'repo' }, branch: 'main', ...options.branch }),
      record('GitTarget', namespace, 'live', {
        gitBranchRef: { name: 'main' },
        kubeProviderRef: { name: 'prod' },
        path: 'live',
        ...options.target,
      }),
      ...(rules.length > 0 ? [record('WatchRule', namespace, 'rules', { targetRef, rules })] : []),
      ...(clusterRules ? [record('ClusterWatchRule', namespace, 'rules', { targetRef, rules: clusterRules })] : []),
    );
    const [target, branch] = [handle('GitTarget', namespace, 'live'), handle('GitBranch', namespace, 'main')];
    if (options.wait !== false) await target.ready();

    const journal = async () => collect(state.query(journalEntrySchema, { pk: partitions.journal(branch.key) }));
    /** Waits until the journal is empty, which proves that all that was delivered has been dealt with. */
    const drained = () => eventually(async () => expect(await journal()).toEqual([]), 40);
    /** One delivery, which must be accepted. */
    async function deliver(...events: unknown[]) {
      expect(await postEvents(`${namespace}.prod`, events)).toMatchObject({ status: 200 });
    }
    const isOurs = (event: JsonObject) => stringifyJson([event.requestURI, event.objectRef]).includes(namespace);
    /** The events of what `act` does that name this namespace. Give namespaces names that no other contains. */
    const capture = async (act: () => unknown) => (await api.capture(act)).filter(isOurs);
    /** One raw request, which must succeed, and its event. A path without a leading slash is below the namespace. */
    async function send(user: string, method: string, path: string, body?: unknown, headers?: object) {
      const base = path.startsWith('deployments') ? '/apis/apps/v1' : '/api/v1';
      const reply = await api.request(
        user,
        method,
        path.startsWith('/') ? path : `${base}/namespaces/${namespace}/${path}`,
        body,
        headers,
      );
      expect(reply.status, reply.text).toBeLessThan(300);
      return webhookRoute ? {} : api.eventOf(reply);
    }
    return {
      namespace,
      repo,
      target,
      branch,
      provider: handle('KubeProvider', namespace, 'prod'),
      gitProvider: handle('GitProvider', namespace, 'repo'),
      rule: handle('WatchRule', namespace, 'rules'),
      journal,
      drained,
      deliver,
      capture,
      send,
      kubectl: (user: string, args: string[], stdin?: string) =>
        api.kubectl(user, ['-n', namespace, ...args], { stdin }),
      /** Delivers each event in turn, letting each be published before the next. */
      async publish(...events: unknown[]) {
        for (const event of events) {
          await deliver(event);
          await drained();
        }
      },
      /** `path('configmaps/a')` is that object's file. */
      path: (object: string) => `live/${namespace}/${object}.yaml`,
      /** An object's file, parsed; `undefined` if it is missing. */
      async document(object: string, revision?: string) {
        const text = await repo.read(`live/${namespace}/${object}.yaml`, revision);
        // biome-ignore lint/suspicious/noExplicitAny: a test reads whichever fields it wrote
        return (text === undefined ? undefined : readManifestFile(text, 'yaml').documents[0]?.value) as any;
      },
      /** Oldest first, each as `author (evidence): subject`. */
      async commits() {
        return (await repo.log())
          .reverse()
          .map(({ author, trailers, subject }) => `${author.name} (${trailers['Backflow-Evidence']}): ${subject}`);
      },
    };
  }

  return {
    cloud,
    api,
    git,
    client,
    dynamo,
    state,
    apply,
    handle,
    post,
    postEvents,
    mirror,
    /** Also fails the test file if a function made an SDK call outside its policy. */
    async stop() {
      const violations = cloud.policyViolations();
      http.close();
      dynamo.destroy();
      await cloud.stop();
      await Promise.all([api.stop(), git.stop()]);
      expect(violations).toEqual([]);
    },
  };
}

export type TestInstallation = Awaited<ReturnType<typeof startInstallation>>;
export type TestMirror = Awaited<ReturnType<TestInstallation['mirror']>>;

export function configMap(name: string, data: Record<string, string> = { key: 'one' }, metadata: object = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data };
}

export function deployment(name: string, spec: object = {}, metadata: object = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image: 'example.com/web:1.0' }] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, ...metadata },
    spec: { replicas: 2, selector: { matchLabels: labels }, template, ...spec },
  };
}
