import type { Cluster, ListedType } from './cluster.ts';
import { readMetadata } from './metadata/index.ts';

export const NAMESPACES: ListedType = { group: '', version: 'v1', resource: 'namespaces', kind: 'Namespace' };

/** Every namespace's labels, by its name. */
export async function readNamespaceLabels(cluster: Cluster): Promise<Map<string, Record<string, string>>> {
  const labels = new Map<string, Record<string, string>>();
  for await (const { items } of cluster.list(NAMESPACES, { metadataOnly: true })) {
    for (const metadata of items.map(readMetadata)) labels.set(metadata.name, metadata.labels);
  }
  return labels;
}
