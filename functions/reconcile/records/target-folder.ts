import { Problem } from '#core/data';
import { type ReconcileContext, recordBell } from '#core/reconcile';
import { type AdmittedTarget, folderConflicts } from '#core/records';
import { groupNames, membersOf } from '#core/state';

/** Reserves an admitted target's folder. Throws `TargetConflict` if an older target holds any of it. */
export async function reserveFolder(
  { target, destination }: AdmittedTarget,
  since: number,
  { links, state, bells }: ReconcileContext,
): Promise<void> {
  const group = groupNames.folders(destination.branch.key);
  const joined = await links.join(group, { note: target.spec.path, since });
  const conflicts = folderConflicts(await membersOf(state, group));
  // Only targets in conflict watch the group, or each new one would ring all the others.
  const others = [...conflicts.keys()].filter((key) => key !== target.key);
  if (joined) await Promise.all(others.map((key) => bells.ring(recordBell(key))));
  const holder = conflicts.has(target.key) && folderConflicts(await links.members(group)).get(target.key);
  if (!holder) return;
  const held = holder.key.startsWith(`${target.namespace}/`)
    ? `"${holder.note || '.'}", which ${holder.key}`
    : "a folder that another namespace's target";
  throw new Problem(
    'TargetConflict',
    `The path "${target.spec.path || '.'}" overlaps ${held} held first; recreate this target with another path`,
  );
}
