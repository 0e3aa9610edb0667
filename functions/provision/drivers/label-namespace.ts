import { digest } from '#core/data';
import type { Cluster } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import type { Release } from '../release/release.ts';
import type { WriteHashes } from './cd-objects.ts';

const NAMESPACE = { group: '', version: 'v1', resource: 'namespaces' };

/** Sets `namespaceMetadata` for a tool that cannot. Server-side apply takes back the keys that are no longer named. */
export async function labelNamespace(
  cluster: Cluster,
  { namespace: name, namespaceMetadata, name: objectName }: Release,
  receipts: WriteHashes,
): Promise<void> {
  if (!namespaceMetadata && !receipts.Namespace) return;
  const { labels = {}, annotations = {} } = namespaceMetadata ?? {};
  const live = await cluster.get(NAMESPACE, '', name);
  const has = (part: 'labels' | 'annotations', wanted: Record<string, string>): boolean =>
    Object.entries(wanted).every(([key, value]) => readMetadata(live)[part][key] === value);
  const receipt = digest([name, labels, annotations]);
  if (receipts.Namespace === receipt && has('labels', labels) && has('annotations', annotations)) return;
  if (live || namespaceMetadata) {
    const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels, annotations } };
    await cluster.apply(NAMESPACE, '', name, object, { fieldManager: `backflow-${objectName}`, force: true });
  }
  if (namespaceMetadata) receipts.Namespace = receipt;
  else delete receipts.Namespace;
}
