import { isJsonObject, type JsonObject, valueAt } from '#core/data';
import { KubeError, type ListedType } from '#core/kube';
import { SWITCH_PATHS } from '#core/manifest/applier';
import { ignoreMissingType } from '#core/remotes';
import { type Applier, parseObject, patchApplier } from '../applier/applier.ts';
import { type Driver, failure, type Progress, waiting } from '../applier/driver.ts';
import type { Request } from '../applier/hold.ts';
import { type Application, applicationSchema, applicationSetSchema } from './resources.ts';
import { hasContent, readArgoSource } from './source.ts';

const API = { group: 'argoproj.io', version: 'v1alpha1' };
const APPLICATION: ListedType = { ...API, resource: 'applications', kind: 'Application' };
const APPLICATION_SET: ListedType = { ...API, resource: 'applicationsets', kind: 'ApplicationSet' };

const TOKEN_INFO = 'backflow/token';
const UNFINISHED = ['Running', 'Terminating'];

function hasSwitch(object: JsonObject): boolean {
  return isJsonObject(valueAt(object, SWITCH_PATHS.ArgoCD.slice(0, -1)));
}

function isBusy({ operation, status }: Application): boolean {
  return !!operation || UNFINISHED.includes(status.operationState?.phase ?? '');
}

/** An `ApplicationSet` rewrites its applications' specs, except for the fields that it is told to ignore. */
async function generatorOf({ cluster, metadata }: Applier): Promise<string | undefined> {
  const owner = metadata.ownerReferences.find(({ kind }) => kind === APPLICATION_SET.kind);
  if (!owner) return undefined;
  const name = `ApplicationSet ${owner.name}`;
  let object: JsonObject | undefined;
  try {
    object = await cluster.get(APPLICATION_SET, metadata.namespace, owner.name).catch(ignoreMissingType);
  } catch (error) {
    if (error instanceof KubeError && error.reason === 'Forbidden') return `${name}, which Backflow may not read`;
    throw error;
  }
  const rules = applicationSetSchema.safeParse(object).data?.spec.ignoreApplicationDifferences ?? [];
  const ignored = rules
    .filter((rule) => !rule.name || rule.name === metadata.name)
    .flatMap((rule) => [
      ...rule.jsonPointers,
      ...rule.jqPathExpressions.map((path) => path.trim().replaceAll('.', '/')),
    ]);
  return ignored.some((pointer) => `/${SWITCH_PATHS.ArgoCD.join('/')}/`.startsWith(`${pointer}/`)) ? undefined : name;
}

/** A sync takes its settings from the operation alone. `retry.refresh` is left out, because it would unpin the commit. */
function syncOperation({ spec }: Application, { token, commit }: Request): JsonObject {
  const { automated, syncOptions, retry } = spec.syncPolicy;
  return {
    initiatedBy: { username: 'backflow' },
    info: [{ name: TOKEN_INFO, value: token }],
    sync: {
      ...(spec.sources.length > 0 ? { revisions: [commit] } : { revision: commit }),
      prune: automated?.prune ?? false,
      ...(syncOptions.length > 0 && { syncOptions }),
    },
    ...(retry && { retry: Object.fromEntries(Object.entries(retry).filter(([key]) => key !== 'refresh')) }),
  };
}

async function follow(applier: Applier, { token, commit }: Request): Promise<Progress | undefined> {
  const { operation, status } = parseObject(applicationSchema, applier.object);
  const isOurs = (candidate: Application['operation']): boolean =>
    candidate?.info.some(({ name, value }) => name === TOKEN_INFO && value === token) ?? false;
  const state = status.operationState;
  if (!state || !isOurs(state.operation))
    return isOurs(operation) ? waiting('Waiting for Argo CD to start the sync') : undefined;
  const detail = state.message.slice(0, 2000);
  if (UNFINISHED.includes(state.phase)) return waiting(`Argo CD is syncing. ${detail}`.trim());
  if (state.phase === 'Succeeded') return { state: 'done', commit };
  return failure('ApplyFailed', `Argo CD could not sync ${commit}. ${state.phase}: ${detail}`);
}

export const argoDriver: Driver = {
  kind: 'ArgoCD',
  type: APPLICATION,
  offValue: false,
  resumes: false,
  hasSwitch,
  isOff: (object) => !hasSwitch(object) || valueAt(object, SWITCH_PATHS.ArgoCD) === false,
  generatorOf,
  readSource: async (applier) => readArgoSource(applier),
  hasContent,
  follow,
  settle: async () => true,

  async prepare(applier, { commit }): Promise<Progress> {
    const busy = isBusy(parseObject(applicationSchema, applier.object));
    return busy ? waiting("Waiting for the application's running operation to end") : { state: 'done', commit };
  },

  start: (applier, request) =>
    patchApplier(applier, ({ object }) => {
      const application = parseObject(applicationSchema, object);
      return isBusy(application) ? undefined : { operation: syncOperation(application, request) };
    }),
};
