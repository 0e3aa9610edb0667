import { readFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { SECOND } from '#core/data';
import { HttpClient } from '#core/net';
import { tokenKubeconfig } from '../local/api-server.ts';
import batches from '../local/fixtures/recorded-audit.json' with { type: 'json' };
import { listenOnLoopback } from '../local/server-process.ts';
import type { StartCluster } from './cluster.ts';

/** Posts the batches that a real API server once sent. The cluster's address drops every connection. */
export const startRecordedCluster: StartCluster = async (demoRun, { url, caFile, token }) => {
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
};
