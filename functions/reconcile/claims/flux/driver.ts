import { valueAt } from '#core/data';
import { HOLD_MANAGER, SWITCH_PATHS } from '#core/manifest/applier';
import { shortName } from '#core/records';
import { type Applier, parseObject } from '../applier/applier.ts';
import { type Driver, failure, type Progress, waiting } from '../applier/driver.ts';
import type { Request } from '../applier/hold.ts';
import { applyingManagerOf, setSwitch } from '../applier/sync-switch.ts';
import { appliedCommit, isAwaited, unmetDependency } from './dependencies.ts';
import {
  commitOf,
  GIT_REPOSITORY,
  KUSTOMIZATION,
  kustomizationSchema,
  REQUESTED_AT,
  readyCondition,
} from './resources.ts';
import { readFluxSource, readGitRepository } from './source.ts';

/** Asks the `GitRepository` to fetch. Once it has handled the token, its artifact is the commit or a later tip. */
async function fetchSource(applier: Applier, { token, commit }: Request): Promise<Progress> {
  const { spec, status, metadata } = await readGitRepository(applier);
  const name = `GitRepository ${shortName(metadata)}`;
  const fetched = commitOf(status.artifact?.revision);
  if (fetched === commit) return { state: 'done', commit };
  if (spec.suspend) return failure('SourceSuspended', `${name} is suspended and cannot fetch ${commit}; resume it`);
  if (status.lastHandledReconcileAt === token) {
    const ready = readyCondition(status);
    if (ready.status === 'True' && fetched) return { state: 'done', commit: fetched };
    if (ready.status === 'False') return failure('FetchFailed', `${name} could not fetch. ${ready.detail}`);
  } else if (metadata.annotations[REQUESTED_AT] !== token) {
    const patch = { metadata: { annotations: { [REQUESTED_AT]: token } } };
    await applier.cluster.patch(GIT_REPOSITORY, metadata.namespace, metadata.name, patch, {
      fieldManager: HOLD_MANAGER,
    });
  }
  return waiting(`Waiting for ${name} to fetch`);
}

/** Dependencies are waited for here, while the applier is still held. */
async function prepare(applier: Applier, request: Request): Promise<Progress> {
  const fetched = await fetchSource(applier, request);
  const unmet = fetched.state === 'done' && (await unmetDependency(applier, fetched.commit ?? request.commit));
  return unmet ? waiting(`Waiting for the dependency ${unmet}`) : fetched;
}

async function follow(applier: Applier, { token, commit }: Request): Promise<Progress | undefined> {
  const { spec, status } = parseObject(kustomizationSchema, applier.object);
  // A suspended `Kustomization` handles tokens too, without applying anything.
  if (spec.suspend) return undefined;
  if (status.lastHandledReconcileAt !== token) {
    return applier.metadata.annotations[REQUESTED_AT] === token ? waiting('Waiting for Flux to apply') : undefined;
  }
  const ready = readyCondition(status);
  if (ready.reason === 'DependencyNotReady')
    return { state: 'waiting', message: `Waiting for Flux. ${ready.detail}`, notBegun: true };
  if (ready.status === 'False') return failure('ApplyFailed', `Flux could not apply ${commit}. ${ready.detail}`);
  if (ready.status !== 'True') return waiting('Waiting for Flux to apply');
  const applied = commitOf(status.lastAppliedRevision);
  // Flux cannot be pinned, so it may have gone on to a later tip.
  if (applied === commit || applied === commitOf((await readGitRepository(applier)).status.artifact?.revision)) {
    return { state: 'done', commit: applied };
  }
  return failure('ApplyFailed', `Flux applied ${applied ?? 'nothing'} in place of ${commit}`);
}

export const fluxDriver: Driver = {
  kind: 'Flux',
  type: KUSTOMIZATION,
  offValue: true,
  resumes: true,
  tokenAnnotation: REQUESTED_AT,
  hasSwitch: () => true,
  isOff: (object) => valueAt(object, SWITCH_PATHS.Flux) === true,
  readSource: readFluxSource,
  hasContent: async (_applier, tree, path) => (await tree.directoryId(path)) !== undefined,
  isAwaited,
  appliedCommit,
  prepare,
  follow,

  async start(applier, { token }, hold): Promise<void> {
    await setSwitch(applier, hold, 'on', token);
  },

  /** Suspending does not stop an apply under way, but the token is handled only after that has ended. */
  async settle(applier, token, hold): Promise<boolean> {
    const { spec, status } = parseObject(kustomizationSchema, applier.object);
    if (spec.suspend && status.lastHandledReconcileAt === token) return true;
    if (!spec.suspend && applyingManagerOf(applier)) return false;
    if (!spec.suspend || applier.metadata.annotations[REQUESTED_AT] !== token)
      await setSwitch(applier, hold, 'off', token);
    return false;
  },
};
