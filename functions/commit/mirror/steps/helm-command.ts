import { type JsonObject, textAt } from '#core/data';
import type { ApiRequest, HelmReleaseName, HelmWrite } from '#core/state';

/** A run of the `helm` command. It is a `revise` if nothing tells an upgrade from a rollback. */
export interface HelmCommand {
  readonly action: 'install' | 'upgrade' | 'rollback' | 'revise' | 'uninstall';
  readonly release: HelmReleaseName;
  /** The one that it makes, or removes. */
  readonly revision: number;
  /** The revision that a rollback returns to. */
  readonly returnsTo?: number | undefined;
}

/** Programs that are built on Helm have its user agent too. */
export function usesHelm({ manager, agent = manager }: ApiRequest): boolean {
  return agent?.toLowerCase() === 'helm';
}

/** The release with which Helm has marked an object. */
export function installedRelease(document: JsonObject | undefined): HelmReleaseName | undefined {
  const [name, namespace] = ['name', 'namespace'].map((key) =>
    textAt(document, ['metadata', 'annotations', `meta.helm.sh/release-${key}`]),
  );
  return name && namespace ? { namespace, name } : undefined;
}

/**
 * The write to a release's records that began the command of which a request is a part. Helm creates a record before it
 * changes anything, and supersedes the one before when it is done. An uninstall only updates the newest.
 */
export function openingWrite(writes: readonly HelmWrite[], request: ApiRequest): HelmWrite | undefined {
  const before = writes.filter(({ at }) => at <= request.startedAt);
  const created = before.findLast(({ verb }) => verb === 'create');
  const isOver = before.some(
    ({ at, verb, revision }) => created && at > created.at && verb === 'update' && revision < created.revision,
  );
  let opening = isOver ? undefined : created;
  if (request.verb === 'delete') {
    const last = before.at(-1);
    // Each hook makes Helm update the new record, so those updates tell nothing.
    const [next] = writes
      .slice(before.length)
      .filter(({ verb, revision }) => verb !== 'update' || revision !== last?.revision);
    const isRevising = opening && opening.revision > 1 && next?.verb !== 'delete';
    if (!isRevising) opening = last?.verb === 'update' ? last : undefined;
  }
  return opening?.user === request.user ? opening : undefined;
}

/** `description` is that of the record that the write created, if it could be read. */
export function helmCommandOf(opening: HelmWrite, description: string | undefined): HelmCommand {
  const { release, revision, verb, pending } = opening;
  if (verb !== 'create') return { action: 'uninstall', release, revision };
  const returnsTo = /^Rollback to (\d{1,9})$/.exec(description ?? '')?.[1];
  const action = pending ?? (revision === 1 ? 'install' : actionDescribedAs(description));
  return { action, release, revision, returnsTo: returnsTo && action === 'rollback' ? Number(returnsTo) : undefined };
}

/** An upgrade may have any description. An uninstall that keeps the history overwrites it. */
function actionDescribedAs(description: string | undefined): HelmCommand['action'] {
  if (description === undefined || /^(Uninstallation complete|Deletion in progress)/.test(description)) return 'revise';
  if (/^Rollback (to \d+$|")/.test(description)) return 'rollback';
  return /^(Install complete|Initial install underway)$/.test(description) ? 'install' : 'upgrade';
}
