import { attempt, digest, type Json, type JsonObject, objectKey, typeName } from '#core/data';
import type { Cluster } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import { holdFields, transformedFields } from '#core/manifest/applier';
import type { Folder } from '#core/manifest/folder';
import { skipReason } from '#core/manifest/noise';
import { changedFields, cleanObject, reviseDocument, trackedBy } from '#core/manifest/object';
import type { DocumentId } from '#core/paths';
import { coversGroup, isSensitive, type Labels, rulesCovering, rulesSelecting } from '#core/rules';
import { type ClaimBinding, claimBindingSlot } from '#core/state';
import type { RecordAccess } from '../record-access.ts';
import { decryptStored } from './decrypt.ts';
import { isEncrypted, leavesOf } from './fields.ts';
import type { Mirror } from './mirror.ts';
import { type Listing, listingsOf } from './mirrored-types.ts';
import { idsOf, objectLabel } from './object-name.ts';

/** A side is missing if it lacks the field. A sensitive object's fields have neither. */
export interface FieldDrift {
  readonly field: string;
  readonly git?: Json;
  readonly cluster?: Json;
}

export interface Drift {
  readonly object: string;
  readonly state: 'changed' | 'only-in-cluster' | 'only-in-git';
  readonly path?: string;
  readonly fields?: readonly FieldDrift[];
}

export interface DriftReport {
  compared: number;
  readonly drift: Drift[];
  /** Objects that exist on both sides, and could not be compared for lack of a key. */
  readonly encrypted: string[];
  /** What could not be read on either side. */
  readonly faults: string[];
}

interface Comparison {
  readonly mirror: Mirror;
  readonly folder: Folder;
  readonly cluster: Cluster;
  readonly keys: string[];
  readonly transforms: ClaimBinding['transforms'];
  readonly namespaceLabels: ReadonlyMap<string, Labels>;
  readonly report: DriftReport;
}

const NAMESPACES = { group: '', version: 'v1', resource: 'namespaces', kind: 'Namespace' };

async function readNamespaceLabels({ rules }: Mirror, cluster: Cluster): Promise<Map<string, Labels>> {
  const labels = new Map<string, Labels>();
  if (rules.every((rule) => rule.namespaceSelector.length === 0)) return labels;
  for await (const { items } of cluster.list(NAMESPACES, { metadataOnly: true })) {
    for (const metadata of items.map(readMetadata)) labels.set(metadata.name, metadata.labels);
  }
  return labels;
}

function isSelected({ mirror, namespaceLabels }: Comparison, id: DocumentId, object: JsonObject): boolean {
  const traits = {
    labels: readMetadata(object).labels,
    namespaceLabels: namespaceLabels.get(id.namespace) ?? {},
    generated: skipReason(id, object) !== undefined,
  };
  return rulesSelecting(rulesCovering(mirror.rules, id), traits).length > 0;
}

function fieldDrift(inGit: JsonObject, inCluster: JsonObject, sensitive: boolean): FieldDrift[] {
  const [git, cluster] = [leavesOf(inGit), leavesOf(inCluster)];
  const fields = [...new Set([...git.keys(), ...cluster.keys()])].filter(
    (field) => git.has(field) !== cluster.has(field) || digest(git.get(field)) !== digest(cluster.get(field)),
  );
  // A list that was only reordered has the same values.
  if (sensitive || fields.length === 0) return changedFields(inGit, inCluster).map((field) => ({ field }));
  return fields.map((field) => ({ field, git: git.get(field), cluster: cluster.get(field) }));
}

/** Drift is what the committer would have to edit, so spelling, defaults and ignored fields are none. */
async function compareObject(
  { mirror, folder, keys, transforms, report }: Comparison,
  id: DocumentId,
  live: JsonObject,
): Promise<void> {
  const object = objectLabel(id);
  const stored = await folder.read(id);
  if (!stored) return void report.drift.push({ object, state: 'only-in-cluster' });
  const encrypted = isEncrypted(stored.document);
  if (encrypted && keys.length === 0) return void report.encrypted.push(object);
  const existing = encrypted ? await decryptStored(mirror, mirror.tip, stored, keys) : stored.document;
  const { ignore } = mirror.target.spec;
  const { document: wanted, keep } = cleanObject(live, {
    ignoreFields: [...ignore.fields, ...transformedFields(live, transforms), ...holdFields(live)],
    ignoreAnnotations: ignore.annotations,
  });
  const { document, withheld = [] } = reviseDocument({
    existing,
    wanted,
    keep,
    tracked: trackedBy(live) !== undefined,
  });
  report.compared++;
  const fields = [
    ...(document === existing ? [] : fieldDrift(existing, document, encrypted || isSensitive(id, []))),
    ...withheld.map((path) => ({ field: path.join('.') })),
  ];
  if (fields.length > 0) report.drift.push({ object, state: 'changed', path: stored.path, fields });
}

async function guarded({ report }: Comparison, what: string, step: () => Promise<void>): Promise<void> {
  const { issue } = await attempt(step);
  if (issue) report.faults.push(`${what}: ${issue.message}`);
}

/** Only a list that was read to its end shows that a document has no object. */
async function compareType(comparison: Comparison, { type, namespaces }: Listing, inGit: DocumentId[]): Promise<void> {
  const { cluster, folder, report } = comparison;
  const { group, version, kind, resource } = type;
  const existing = new Set<string>();
  for (const scope of namespaces) {
    for await (const { items } of cluster.list(type, { namespace: scope })) {
      const alive = items.flatMap((item) => {
        const { namespace, name, deletedAt } = readMetadata(item);
        return deletedAt === undefined ? { id: { group, version, kind, resource, namespace, name }, item } : [];
      });
      for (const { id } of alive) existing.add(objectKey(id));
      const selected = alive.filter(({ id, item }) => isSelected(comparison, id, item));
      await attempt(() => folder.prefetch(selected.map(({ id }) => id)));
      for (const { id, item } of selected)
        await guarded(comparison, objectLabel(id), () => compareObject(comparison, id, item));
    }
  }
  const absent = inGit.filter((id) => typeName(id) === typeName(type) && !existing.has(objectKey(id)));
  await attempt(() => folder.prefetch(absent));
  for (const id of absent) {
    await guarded(comparison, objectLabel(id), async () => {
      const stored = await folder.read(id);
      if (!stored || !isSelected(comparison, id, stored.document)) return;
      report.drift.push({ object: objectLabel(id), state: 'only-in-git', path: stored.path });
    });
  }
}

/** Compares what a target's rules select in the cluster with the tip of its branch. */
export async function findDrift(
  access: RecordAccess,
  mirror: Mirror,
  keys: string[],
  progress: (doing: string) => void,
): Promise<DriftReport> {
  const { target, rules } = mirror;
  const cluster = await access.cluster(await access.clusterOf(target));
  const [{ types, failedGroups }, folder, namespaceLabels] = await Promise.all([
    cluster.discover(),
    mirror.folderAt(mirror.tip),
    readNamespaceLabels(mirror, cluster),
  ]);
  const faults = failedGroups
    .filter(({ group }) => rules.some((rule) => coversGroup(rule, group)))
    .map(({ group, message }) => `${group}: ${message}`);
  const report: DriftReport = { compared: 0, drift: [], encrypted: [], faults };
  const transforms = (await access.state(claimBindingSlot(target.uid)))?.transforms ?? [];
  const comparison = { mirror, folder, cluster, keys, transforms, namespaceLabels, report };
  const inGit = idsOf(await folder.documents(), types, mirror);
  for (const listing of await listingsOf(access, target, rules, types)) {
    progress(`Comparing ${typeName(listing.type)}, after ${report.compared} objects`);
    await guarded(comparison, typeName(listing.type), () => compareType(comparison, listing, inGit));
  }
  return report;
}
