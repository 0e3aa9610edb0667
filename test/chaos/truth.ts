import https from 'node:https';
import { createInterface } from 'node:readline';
import type { TestApiServer } from '../support/api-server.ts';
import type { Resource } from '../support/appliers/controller.ts';
import { type Act, isChange } from './acts.ts';
import { type Content, contentOf, objectOf, wholeText } from './content.ts';
import { CLAIMED, collectionPath, partsOf, tenantOf } from './tenants.ts';

/** One state that an object went through. A deletion has no content. */
export interface State {
  uid: string;
  version: string;
  content?: Content;
  /** Whether a time in `managedFields` shows this write. A manager's second write within a second moves none. */
  leftTrace: boolean;
  /** The request that caused it. */
  act: Act;
}

export type Truth = ReadonlyMap<string, State[]>;

/** Watches the cluster with nothing of the product's, and keeps every object's states in order. */
export async function watchCluster(api: TestApiServer) {
  const seen = new Map<string, Omit<State, 'act'>[]>();
  /** The whole text of each object that exists. */
  const live = new Map<string, string>();
  const managerTimes = new Map<string, string[]>();
  const open = new Set<{ destroy(): void }>();
  let stopped = false;

  function take(type: string, resource: Resource) {
    const { namespace, name, uid, resourceVersion: version, deletionTimestamp, managedFields = [] } = resource.metadata;
    if (!tenantOf(namespace) || name === 'kube-root-ca.crt') return;
    const object = objectOf(resource);
    const content = type === 'DELETED' || deletionTimestamp ? undefined : contentOf(resource);
    content ? live.set(object, wholeText(resource)) : live.delete(object);

    const times: string[] = managedFields.slice(-20).map((one: Resource) => `${one.manager} ${one.time}`);
    const leftTrace = times.some((time) => !managerTimes.get(object)?.includes(time));
    managerTimes.set(object, times);
    const states = seen.get(object) ?? [];
    seen.set(object, states);
    if (content || states.at(-1)?.content) states.push({ uid, version, content, leftTrace });
  }

  function watch(path: string, from: string) {
    let version = from;
    const options = { ca: api.ca, headers: { authorization: `Bearer ${api.token('admin')}` } };
    const url = `${api.url}${path}?watch=true&allowWatchBookmarks=true&resourceVersion=${version}`;
    const request = https.get(url, options, (response) => {
      const lines = createInterface({ input: response }).on('error', () => {});
      lines.on('line', (line) => {
        const { type, object } = JSON.parse(line);
        if (type === 'ERROR') throw new Error(`the watch failed: ${object.message}`);
        version = object.metadata.resourceVersion;
        take(type, object);
      });
      // The API server ends the watch of a reader that falls behind.
      lines.on('close', () => stopped || watch(path, version));
    });
    open.add(request.on('error', () => {}));
  }

  for (const path of ['configmaps', 'deployments', 'secrets'].map((resource) => collectionPath(resource))) {
    const { metadata }: Resource = (await api.request('admin', 'GET', path)).body;
    watch(path, metadata.resourceVersion);
  }

  return {
    live,
    /**
     * The states that `acts` caused, without those of controllers and of the applier, and the objects that were
     * deleted by none of them. Throws while the watch has not shown them all.
     */
    explain(acts: Act[]) {
      const unseen = new Map(acts.filter(isChange).flatMap((act) => act.results.map((result) => [result, act])));
      const truth = new Map<string, State[]>();
      const vanished: string[] = [];
      for (const [object, states] of seen) {
        const caused = states.flatMap((state, index): State | [] => {
          const result = state.content ? state.version : state.uid;
          const act = unseen.get(result);
          if (unseen.delete(result) && act) return { ...state, act };
          const before = states[index - 1]?.content;
          if (!state.content) vanished.push(object);
          else if (partsOf(object).tenant !== CLAIMED && state.content.hash !== before?.hash)
            throw new Error(`no request explains version ${state.version} of ${object}`);
          return [];
        });
        truth.set(object, caused);
      }
      if (unseen.size > 0) throw new Error(`the watch has not shown ${JSON.stringify([...unseen.values()][0])}`);
      return { truth, vanished };
    },
    stop() {
      stopped = true;
      for (const request of open) request.destroy();
    },
  };
}
