import { attempt, Problem } from '#core/data';
import type { Repository } from '#core/git';
import type { ApiType } from '#core/kube';
import { type Folder, openFolder } from '#core/manifest/folder';
import { describeRef, pathGrant, type RecordRef } from '#core/records';
import { servedTypesSlot } from '#core/remotes';
import type { Rule } from '#core/rules';
import type { RecordAccess, Target } from '../record-access.ts';

/** A target's folder, with its history. */
export interface Mirror {
  readonly target: Target;
  readonly rules: readonly Rule[];
  /** The namespaces that the rules name; `undefined` if one has `*`. */
  readonly namespaces: readonly string[] | undefined;
  readonly repository: Repository;
  readonly tip: string;
  folderAt(commit: string): Promise<Folder>;
  /** The cluster's types, or none if neither the state table nor the cluster tells them. */
  types(): Promise<ApiType[]>;
}

export async function openMirror(access: RecordAccess, ref: RecordRef<'GitTarget'>): Promise<Mirror> {
  const target = await access.load(ref);
  const [branch, rules] = await Promise.all([access.branchOf(target), access.rulesOf(target)]);
  const provider = await access.providerOf(branch);
  const repository = await access.repository(provider);
  const tip = await repository.fetch(branch.spec.branch);
  if (!tip) {
    throw new Problem('NotFound', `The branch ${branch.spec.branch} of ${describeRef(ref)} has no commit yet`);
  }
  const named = [...new Set(rules.map(({ namespace }) => namespace).filter(Boolean))];
  const namespaces = named.includes('*') ? undefined : named;
  const { path, placement } = target.spec;
  const options = { path, placement, namespaces, mayRead: pathGrant(provider, target.namespace) };

  async function types(): Promise<ApiType[]> {
    const { value } = await attempt(async () => {
      const cluster = await access.clusterOf(target);
      const stored = await access.state(servedTypesSlot(cluster.uid));
      return stored ?? (await (await access.cluster(cluster)).discover()).types;
    });
    return value ?? [];
  }

  const folderAt = async (commit: string): Promise<Folder> => openFolder(await repository.checkout(commit), options);
  return { target, rules, namespaces, repository, tip, folderAt, types };
}
