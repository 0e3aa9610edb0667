import { readFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { SECOND } from '#core/data';
import { HttpClient } from '#core/net';
import { shellLine } from '../cli/output/shell.ts';
import { type AuditWebhook, startApiServer, tokenKubeconfig } from '../local/api-server.ts';
import batches from '../local/fixtures/recorded-audit.json' with { type: 'json' };
import { listenOnLoopback } from '../local/server-process.ts';
import type { DemoRun } from './demo-run.ts';

/** Of the records, and of the objects in the cluster. The recorded events name it too. */
export const NAMESPACE = 'shop';

export interface DemoChange {
  readonly user: string;
  readonly description: string;
  make(): Promise<unknown>;
}

/** Where the demonstration's changes come from. */
export interface DemoCluster {
  /** For Backflow's own reads. */
  readonly kubeconfig: string;
  readonly changes: readonly DemoChange[];
  /** For the changes that the person at the keyboard makes. A recorded cluster has none. */
  readonly guest?: { readonly user: string; readonly kubeconfigFile: string };
}

const COMMANDS = [
  ['alice', 'create', 'configmap', 'settings', '--from-literal=banner=Welcome'],
  ['alice', 'create', 'deployment', 'web', '--image=nginx:1.27'],
  ['bob', 'patch', 'configmap', 'settings', '-p', '{"data":{"banner":"Sale"}}'],
  ['bob', 'scale', 'deployment', 'web', '--replicas=3'],
  ['alice', 'set', 'image', 'deployment/web', 'nginx=nginx:1.28'],
] as const;
const GUEST = 'carol';

/** A real API server that posts its own audit events, changed with kubectl. */
export async function startLiveCluster(demoRun: DemoRun, audit: AuditWebhook): Promise<DemoCluster> {
  const dir = join(demoRun.dir, 'cluster');
  const api = demoRun.stopAtEnd(await startApiServer({ dir, audit }));
  const commonFlags = [`--cache-dir=${dir}`, '-n', NAMESPACE];
  const kubectl = (user: string, args: readonly string[]): Promise<string> =>
    demoRun.run('kubectl', [`--kubeconfig=${api.kubeconfigFile(user)}`, ...commonFlags, ...args]);
  await kubectl('admin', ['create', 'namespace', NAMESPACE]);
  return {
    kubeconfig: api.kubeconfig('backflow'),
    changes: COMMANDS.map(([user, ...args]) => ({
      user,
      description: shellLine('kubectl', ...args),
      make: () => kubectl(user, args),
    })),
    guest: { user: GUEST, kubeconfigFile: api.kubeconfigFile(GUEST) },
  };
}

/** Posts the batches that a real API server once sent. The cluster's address drops every connection. */
export async function startRecordedCluster(
  demoRun: DemoRun,
  { url, caFile, token }: AuditWebhook,
): Promise<DemoCluster> {
  const ca = await readFile(caFile, 'utf8');
  const http = new HttpClient({ allowLoopback: true, allowPlainHttp: false }, { ca });
  const absent = createServer((socket) => socket.destroy());
  const port = await listenOnLoopback(absent);
  demoRun.stopAtEnd({ stop: () => http.close() });
  demoRun.stopAtEnd({ stop: () => absent.close() });

  async function post(batch: unknown): Promise<void> {
    const { status, body } = await http.send({
      url: new URL(url),
      method: 'POST',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(batch),
      timeoutMs: 30 * SECOND,
      maxResponseBytes: 65_536,
    });
    if (status !== 200) throw new Error(`The ingress answered ${status}: ${body}`);
  }

  return {
    kubeconfig: tokenKubeconfig(`https://127.0.0.1:${port}`, ca, 'none'),
    changes: batches.map((batch) => ({
      user: batch.items[0]?.user.username ?? '',
      description: batch.items.map(({ verb, requestURI }) => `${verb} ${requestURI.split('?')[0]}`).join(', '),
      make: () => post(batch),
    })),
  };
}
