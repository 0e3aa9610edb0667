import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { clientOf, objectPath, type Resource, type Stage } from './controller.ts';
import { render, renderChart } from './render.ts';

const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
const annotation = (object: Resource, name: string) => object.metadata.annotations?.[`argocd.argoproj.io/${name}`];
const isHook = (object: Resource) => !!annotation(object, 'hook');

/** Of several sources, the stand-in builds the first, and takes all the others to lend files of the same commit. */
export const mainSource = (spec: Resource) => spec.sources?.[0] ?? spec.source;

/** Phase first, then wave. */
function rank(object: Resource) {
  const phase = ['PreSync', 'Sync', 'PostSync'].indexOf(annotation(object, 'hook') ?? 'Sync');
  return phase * 1000 + Number(annotation(object, 'sync-wave') ?? 0);
}

function contains(live: Resource, wanted: Resource): boolean {
  if (typeof wanted !== 'object' || wanted === null) return isDeepStrictEqual(live, wanted);
  return Object.entries(wanted).every(([key, value]) => contains(live?.[key], value));
}

/** What Argo CD's stand-in does in an application's destination. Hooks end at once, and all is healthy. */
export function destinationOf(stage: Stage, { metadata, spec, status }: Resource, ownUser: string) {
  const { api, user } = stage.remotes.get(spec.destination.server) ?? { api: stage.api, user: ownUser };
  const call = clientOf(api, user, 'argocd-application-controller');
  const instance = `${metadata.namespace}_${metadata.name}`;

  async function wantedAt(commit: string) {
    const { repoURL, path, directory, kustomize, helm } = mainSource(spec);
    const repository = stage.repositories.get(repoURL);
    if (!repository) throw new Error(`no repository ${repoURL}`);
    const release = { name: helm?.releaseName ?? metadata.name, namespace: spec.destination.namespace };
    const files = (helm?.valueFiles ?? []).map((file: string) =>
      repository.read(file.startsWith('$') ? file.replace(/^[^/]*\//, '') : join(path, file), commit),
    );
    const objects = helm
      ? await renderChart(repository, commit, path, release, [...(await Promise.all(files)), helm.valuesObject])
      : await render(repository, commit, path, !!directory?.recurse, kustomize);
    for (const object of objects) {
      object.metadata.namespace ??= spec.destination.namespace;
      const { namespace, name, annotations } = object.metadata;
      const group = object.apiVersion.split('/').at(-2) ?? '';
      const mark = `${instance}:${group}/${object.kind}:${namespace}/${name}`;
      object.metadata.annotations = { ...annotations, [TRACKING_ID]: mark };
    }
    return objects;
  }

  const differs = async (object: Resource) => !contains(await call('GET', objectPath(object)), object);

  async function applyWave(objects: Resource[], options: string[]) {
    const isReplaced = (object: Resource) =>
      isHook(object) || annotation(object, 'sync-options')?.includes('Force=true');
    for (const object of objects.filter(isReplaced)) await call('DELETE', objectPath(object));
    const serverSide = options.includes('ServerSideApply=true') ? ['--server-side', '--force-conflicts'] : [];
    const stdin = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
    const flags = ['--validate=false', '--field-manager=argocd-controller', ...serverSide];
    await api.kubectl(user, ['apply', ...flags, '-f', '-'], { stdin });
  }

  /** Deletes what the application had and `kept` lacks, or else gives it. */
  async function prune(kept: Resource[], deletes: boolean) {
    const left: Resource[] = [];
    for (const earlier of status?.resources ?? []) {
      const { version, kind, ...rest } = earlier;
      const path = objectPath({ apiVersion: version, kind, metadata: rest });
      const stale = kept.some((object) => objectPath(object) === path) ? undefined : await call('GET', path);
      if (!stale?.metadata.annotations?.[TRACKING_ID]?.startsWith(`${instance}:`)) continue;
      if (deletes) await call('DELETE', path, { propagationPolicy: 'Foreground' });
      else left.push(earlier);
    }
    return left;
  }

  return {
    prune,
    async outOfSync(commit: string) {
      const found = [];
      for (const object of await wantedAt(commit))
        if (!isHook(object) && (await differs(object))) found.push({ kind: object.kind, name: object.metadata.name });
      return found;
    },
    /** Prune and options come from the operation, and nothing here refuses an empty folder. Gives `status.resources`. */
    async sync(commit: string, operation: Resource, beforeWrites: () => unknown) {
      const { resources: only = [], syncOptions = [], syncStrategy } = operation.sync;
      const all = await wantedAt(commit);
      await beforeWrites();
      const chosen: Resource[] = [];
      for (const object of all) {
        const isListed = only.some(({ kind, name }: Resource) => kind === object.kind && name === object.metadata.name);
        if (isHook(object) ? only.length > 0 || syncStrategy?.apply : only.length > 0 && !isListed) continue;
        if (isHook(object) || !syncOptions.includes('ApplyOutOfSyncOnly=true') || (await differs(object)))
          chosen.push(object);
      }
      for (const wave of [...new Set(chosen.map(rank))].sort((a, b) => a - b))
        await applyWave(
          chosen.filter((object) => rank(object) === wave),
          syncOptions,
        );
      const resources = all
        .filter((object) => !isHook(object))
        .map(({ apiVersion: version, kind, metadata: { namespace, name } }) => ({ version, kind, namespace, name }));
      return [...resources, ...(await prune(all, operation.sync.prune && only.length === 0))];
    },
  };
}
