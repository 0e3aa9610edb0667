import { attempt, type JsonObject, Problem, timestamp } from '#core/data';
import type { HistoryCommit } from '#core/git';
import type { DocumentId } from '#core/paths';
import { parseTime, usageError } from '../arguments.ts';
import { decryptStored } from './decrypt.ts';
import { isEncrypted } from './fields.ts';
import type { Mirror } from './mirror.ts';
import { objectLabel } from './object-name.ts';

export type Moment = { readonly commit: string } | { readonly time: number };

export function parseMoment(text: string | undefined, now: number): Moment {
  if (text === undefined || /^(now|head)$/i.test(text)) return { time: Number.POSITIVE_INFINITY };
  if (/[~^]/.test(text)) {
    throw usageError('--at: write a commit as 7 to 40 digits of its hash, which "backflow log" shows');
  }
  return /^[0-9a-f]{7,40}$/i.test(text) ? { commit: text.toLowerCase() } : { time: parseTime(text, '--at', now) };
}

/** The branch's commit with that prefix, or the one that was its tip at that time. */
export async function commitAt({ repository, tip }: Mirror, moment: Moment): Promise<HistoryCommit> {
  let [mainline, oldest]: [string | undefined, number] = [tip, 0];
  for await (const commit of repository.history(tip)) {
    if ('commit' in moment && commit.oid.startsWith(moment.commit)) return commit;
    // A commit on a side branch was not in force until its merge.
    if (commit.oid !== mainline) continue;
    [mainline, oldest] = [commit.parents[0], commit.committer.time];
    if ('time' in moment && oldest <= moment.time) return commit;
  }
  if ('commit' in moment)
    throw new Problem('NotFound', `The branch has no commit ${moment.commit}; see "backflow log"`);
  throw new Problem('NotFound', `The branch begins at ${timestamp(oldest)}; give a later time with --at`);
}

/** What others need comes first. Custom resources take the place of `*`, and what can refuse a write comes last. */
const ORDER = [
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
  const rank = isBuiltIn ? ORDER.findIndex((kinds) => kinds.includes(kind)) : -1;
  return rank === -1 ? ORDER.findIndex((kinds) => kinds.includes('*')) : rank;
}

export function inDependencyOrder(ids: readonly DocumentId[]): DocumentId[] {
  return ids.toSorted((a, b) => rankOf(a) - rankOf(b));
}

export interface Restored {
  readonly documents: JsonObject[];
  /** Left out for lack of a key. */
  readonly encrypted: string[];
  readonly faults: string[];
}

/** The objects that exist at a commit, in dependency order. */
export async function restore(mirror: Mirror, commit: string, ids: DocumentId[], keys: string[]): Promise<Restored> {
  const restored: Restored = { documents: [], encrypted: [], faults: [] };
  const folder = await mirror.folderAt(commit);
  await attempt(() => folder.prefetch(ids));
  for (const id of inDependencyOrder(ids)) {
    const { issue } = await attempt(async () => {
      const stored = await folder.read(id);
      if (!stored) return;
      if (!isEncrypted(stored.document)) restored.documents.push(stored.document);
      else if (keys.length === 0) restored.encrypted.push(objectLabel(id));
      else restored.documents.push(await decryptStored(mirror, commit, stored, keys));
    });
    if (issue) restored.faults.push(`${objectLabel(id)}: ${issue.message}`);
  }
  return restored;
}
