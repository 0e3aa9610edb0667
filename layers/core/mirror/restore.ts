import { attempt, isJsonObject, type JsonObject, Problem, timestamp } from '#core/data';
import type { HistoryCommit } from '#core/git';
import type { DocumentId } from '#core/paths';
import { isEncrypted } from './fields.ts';
import { decryptStored, folderAt, type MirrorReader } from './mirror-reader.ts';
import { folderIds, type ObjectName, objectLabel, resolveObject } from './object-ids.ts';

export type RestorePoint = { readonly commit: string } | { readonly time: number };

/** The branch's commit with that prefix, or the one that was its tip at that time. */
export async function commitAt({ repository, tip }: MirrorReader, point: RestorePoint): Promise<HistoryCommit> {
  // A commit on a side branch was never the tip, so only first parents count for a time.
  const follow = ({ parents }: HistoryCommit): readonly string[] => ('time' in point ? parents.slice(0, 1) : parents);
  let oldestTime = 0;
  for await (const commit of repository.history(tip, { follow })) {
    if ('commit' in point && commit.oid.startsWith(point.commit)) return commit;
    if ('time' in point && commit.committer.time <= point.time) return commit;
    oldestTime = commit.committer.time;
  }
  if ('commit' in point) throw new Problem('NotFound', `The branch has no commit ${point.commit}; see "backflow log"`);
  throw new Problem('NotFound', `The branch begins at ${timestamp(oldestTime)}; give a later time with --at`);
}

/** Each kind comes before those that need it, and admission control last. `*` stands for every other kind. */
const APPLY_ORDER = [
  ['Namespace'],
  ['CustomResourceDefinition'],
  ['PriorityClass', 'RuntimeClass', 'StorageClass', 'IngressClass', 'ResourceQuota', 'LimitRange', 'NetworkPolicy'],
  ['ServiceAccount'],
  ['Secret', 'ConfigMap'],
  ['ClusterRole', 'Role'],
  ['ClusterRoleBinding', 'RoleBinding'],
  ['PersistentVolume'],
  ['PersistentVolumeClaim'],
  ['Service'],
  ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Pod', 'Job', 'CronJob'],
  ['*'],
  ['APIService', 'ValidatingAdmissionPolicy', 'MutatingAdmissionPolicy'],
  ['ValidatingAdmissionPolicyBinding', 'MutatingAdmissionPolicyBinding'],
  ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'],
];

function rankOf({ group, kind }: DocumentId): number {
  const isBuiltIn = !group.includes('.') || group.endsWith('.k8s.io');
  const rank = isBuiltIn ? APPLY_ORDER.findIndex((kinds) => kinds.includes(kind)) : -1;
  return rank === -1 ? APPLY_ORDER.findIndex((kinds) => kinds.includes('*')) : rank;
}

export function inDependencyOrder(ids: readonly DocumentId[]): DocumentId[] {
  return ids.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** Flux decrypts a generator's files before it builds. Backflow's build has the ciphertext as the Secret's data. */
function isGeneratedFromCiphertext({ kind, data }: JsonObject): boolean {
  const values = kind === 'Secret' && isJsonObject(data) ? Object.values(data) : [];
  return values.some((value) => Buffer.from(String(value), 'base64').includes('ENC[AES256_GCM,'));
}

export interface Restored {
  readonly documents: JsonObject[];
  /** Left out for lack of a key. */
  readonly encrypted: string[];
  readonly faults: string[];
}

export interface RestoreOptions {
  /** Only the objects of this type and name. */
  readonly name?: ObjectName;
  readonly namespace?: string;
  readonly ageKeys: string[];
}

/** The objects that exist at a commit, in dependency order. */
export async function restore(mirror: MirrorReader, commit: string, options: RestoreOptions): Promise<Restored> {
  const { name, namespace, ageKeys } = options;
  const folder = await folderAt(mirror, commit);
  const ids = name
    ? await resolveObject(mirror, name, namespace, commit)
    : (await folderIds(mirror.view, folder, await mirror.types())).filter(
        (id) => namespace === undefined || id.namespace === namespace,
      );
  // A file that cannot be read may hold any object, so it counts against a restore of the whole folder.
  const problems = name ? [] : folder.problems();
  const faults = problems.map(({ path, line, message }) => `${path}${line ? `:${line}` : ''}: ${message}`);
  const restored: Restored = { documents: [], encrypted: [], faults };
  // If this fails, each read below fails again and names its object.
  await attempt(() => folder.prefetch(ids));
  for (const id of inDependencyOrder(ids)) {
    const { issue } = await attempt(async () => {
      const stored = await folder.read(id);
      if (!stored) return;
      if (isGeneratedFromCiphertext(stored.document))
        throw new Problem(
          'EncryptedDocument',
          `${stored.path} generates it from a SOPS file; decrypt that, and use kustomize`,
        );
      if (!isEncrypted(stored.document)) restored.documents.push(stored.document);
      else if (ageKeys.length === 0) restored.encrypted.push(objectLabel(id));
      else restored.documents.push(await decryptStored(mirror, commit, stored, ageKeys));
    });
    if (issue) restored.faults.push(`${objectLabel(id)}: ${issue.message}`);
  }
  return restored;
}
