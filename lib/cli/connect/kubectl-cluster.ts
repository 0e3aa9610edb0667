import { isJsonObject, messageOf, parseJson, tryReading } from '#core/data';
import { Cluster, KubeError } from '#core/kube';
import type { KubeContext, Kubectl } from './kubectl.ts';

/** Reads the cluster as the caller, before Backflow has an account there. Every call is a GET, and is made once. */
export function clusterThrough(kubectl: Kubectl, { cluster }: KubeContext): Cluster {
  const address = tryReading(() => new URL(cluster.server));
  const prefix = address?.pathname.replace(/\/$/, '') ?? '';
  // A gateway such as Rancher has a path in its address, and only some versions of kubectl keep that for `--raw`.
  const flags = prefix ? [`--server=${address?.origin}`, `--tls-server-name=${cluster['tls-server-name'] ?? ''}`] : [];
  const replies = new Map<string, Promise<string>>();
  return new Cluster({
    async call({ path, name, query = {} }) {
      const pairs = Object.entries(query).flatMap(([key, value]) =>
        value ? `${key}=${encodeURIComponent(value)}` : [],
      );
      const url = [prefix + path, pairs.join('&')].filter(Boolean).join('?');
      const asked = replies.get(url) ?? kubectl(['get', '--raw', url, '--request-timeout=30s', ...flags]);
      replies.set(url, asked);
      const text = await asked.catch((error: unknown) => {
        const message = messageOf(error);
        if (message.includes('(NotFound)')) throw new KubeError('NotFound', message, { missingName: name });
        throw new KubeError(message.includes('(Forbidden)') ? 'Forbidden' : 'Unreachable', message);
      });
      const reply = tryReading(() => parseJson(text));
      if (isJsonObject(reply)) return reply;
      throw new KubeError('BadResponse', `kubectl get --raw ${path} gave no JSON object`);
    },
  });
}
