import type { JsonObject } from '#core/data';
import { emitYaml } from '#core/manifest/yaml';

/** A kubeconfig for one server and one bearer token. `name` is that of its cluster, user and context. */
export function kubeconfigFor(name: string, cluster: JsonObject, token: string): string {
  return emitYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  });
}
