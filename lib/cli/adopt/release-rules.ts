import { chunk, groupBy, type JsonObject } from '#core/data';
import type { Folder } from '#core/manifest/folder';
import { isHelmRelease, type ObjectsMark, objectsMarkOf } from '#core/manifest/helm';
import { isReleaseType } from '#core/mirror';
import type { DocumentId } from '#core/paths';
import { namespaceName } from '#core/records';

/** What people hot-fix. A chart's other types are known only once it is rendered. */
const HOT_FIXED = ['configmaps', 'daemonsets.apps', 'deployments.apps', 'statefulsets.apps'];
const NAMES_IN_A_SELECTOR = 50;
const LABEL_VALUE = /^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/;

/** Rules for the workloads and ConfigMaps of the releases among a folder's objects, which have no documents. */
export async function releaseRules(folder: Folder, ids: readonly DocumentId[]): Promise<JsonObject[]> {
  const marks: ObjectsMark[] = [];
  for (const id of ids.filter(isReleaseType)) {
    const document = (await folder.read(id))?.document;
    if (document && isHelmRelease(document)) marks.push(objectsMarkOf(document));
  }
  const usable = marks.filter(
    ({ namespace, value }) => namespaceName.safeParse(namespace).success && LABEL_VALUE.test(value),
  );
  return [...groupBy(usable, ({ namespace, label }) => `${namespace} ${label}`).values()].flatMap((same) =>
    chunk(same, NAMES_IN_A_SELECTOR).map((some) => ({
      resources: HOT_FIXED,
      sourceNamespace: some[0]?.namespace ?? '',
      labelSelector: `${some[0]?.label} in (${[...new Set(some.map(({ value }) => value))].sort().join(',')})`,
    })),
  );
}
