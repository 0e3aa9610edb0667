import type { TestApiServer } from '../support/api-server.ts';
import type { Resource } from '../support/appliers/controller.ts';
import { configMap, deployment } from '../support/installation.ts';
import { CANARY, collectionPath, objectPath, partsOf } from './tenants.ts';

/** A request that succeeded, as the API server answered it. */
export interface Act {
  auditId: string;
  user: string;
  /** A `hidden-dry-run` is a delete whose body says that it is one. An `empty` patch changes nothing either. */
  verb:
    | 'write'
    | 'scale'
    | 'delete'
    | 'delete-collection'
    | 'delete-namespace'
    | 'dry-run'
    | 'hidden-dry-run'
    | 'empty';
  /** The objects that it changed or aimed at. */
  objects: string[];
  /** The number that it left in the object, which no other request does. */
  mark?: number;
  /** The version that it wrote, or the uids that it deleted. */
  results: string[];
  startedAt: number;
  endedAt: number;
}

export const isChange = ({ verb }: Act) => !['dry-run', 'hidden-dry-run', 'empty'].includes(verb);

const stamp = (mark: number) => `mark-${mark}`;

/** Makes users' requests, and keeps a list of those that succeeded. Each method resolves to whether its request did. */
export function recordActs(api: TestApiServer) {
  const acts: Act[] = [];
  let [marks, changes] = [1, 0];

  type Intent = Pick<Act, 'user' | 'verb' | 'objects' | 'mark'>;
  async function send(
    intent: Intent,
    [method, path, body]: [string, string, object?],
    resultsOf = (reply: Resource): string[] => [reply.metadata.resourceVersion],
  ) {
    const startedAt = Date.now();
    const headers = {
      'user-agent': `${intent.user.replace(/[^a-z]/g, '')}-client`,
      ...(method === 'PATCH' && { 'content-type': 'application/strategic-merge-patch+json' }),
    };
    const reply = await api.request(intent.user, method, path, body, headers);
    // On a busy machine, 5,000 field managers can time out before they are stored. If one is stored, the checker says so.
    if ([404, 409, 504].includes(reply.status)) return false;
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${reply.text.slice(0, 500)}`);
    const act = { ...intent, auditId: reply.auditId, results: resultsOf(reply.body), startedAt, endedAt: Date.now() };
    acts.push(act);
    if (isChange(act)) changes++;
    return true;
  }

  return {
    acts,
    changes: () => changes,
    /** `more` replaces top-level fields, but is merged into `metadata`. */
    create(user: string, object: string, more: Resource = {}) {
      const { resource, namespace, name } = partsOf(object);
      const mark = ++marks;
      const metadata = { name, annotations: { 'example.com/created': stamp(mark) }, ...more.metadata };
      const body = {
        configmaps: configMap(name),
        deployments: deployment(name, { replicas: mark }),
        secrets: { stringData: { password: CANARY } },
      }[resource];
      const intent: Intent = { user, verb: 'write', objects: [object], mark };
      return send(intent, ['POST', collectionPath(resource, namespace), { ...body, ...more, metadata }]);
    },
    patch(user: string, object: string, patchWith: (stamp: string) => object) {
      const mark = ++marks;
      const intent: Intent = { user, verb: 'write', objects: [object], mark };
      return send(intent, ['PATCH', objectPath(object), patchWith(stamp(mark))]);
    },
    /** The count is the mark. No controller makes pods. */
    scale(user: string, object: string) {
      const mark = ++marks;
      const intent: Intent = { user, verb: 'scale', objects: [object], mark };
      return send(intent, ['PATCH', `${objectPath(object)}/scale`, { spec: { replicas: mark } }]);
    },
    delete(user: string, object: string, options?: object) {
      const uid = (reply: Resource) => [(reply.details ?? reply.metadata).uid];
      return send({ user, verb: 'delete', objects: [object] }, ['DELETE', objectPath(object), options], uid);
    },
    /** `objects` are those that the selector matches, and nobody else may be changing them. */
    deleteCollection(user: string, objects: string[], selector: string) {
      const { resource, namespace } = partsOf(objects[0]);
      const path = `${collectionPath(resource, namespace)}?labelSelector=${encodeURIComponent(selector)}`;
      const uids = (reply: Resource) => reply.items.map((item: Resource) => item.metadata.uid);
      return send({ user, verb: 'delete-collection', objects }, ['DELETE', path], uids);
    },
    /** `objects` are all that the namespace holds. */
    async deleteNamespace(user: string, objects: string[]) {
      const held = await Promise.all(objects.map((object) => api.request('admin', 'GET', objectPath(object))));
      const uids = () => held.map(({ body }: Resource) => body.metadata.uid);
      const path = `/api/v1/namespaces/${partsOf(objects[0]).namespace}`;
      return send({ user, verb: 'delete-namespace', objects }, ['DELETE', path], uids);
    },
    /** Requests that change nothing. */
    pretend(user: string, object: string, how: 'patch' | 'delete' | 'delete by its body' | 'empty patch') {
      const path = objectPath(object);
      const ways: Record<typeof how, [Act['verb'], string, string, object?]> = {
        patch: ['dry-run', 'PATCH', `${path}?dryRun=All`, { metadata: { labels: { tried: 'yes' } } }],
        delete: ['dry-run', 'DELETE', `${path}?dryRun=All`],
        'delete by its body': ['hidden-dry-run', 'DELETE', path, { dryRun: ['All'] }],
        'empty patch': ['empty', 'PATCH', path, {}],
      };
      const [verb, ...request] = ways[how];
      return send({ user, verb, objects: [object] }, request, () => []);
    },
  };
}

export type Actor = ReturnType<typeof recordActs>;
