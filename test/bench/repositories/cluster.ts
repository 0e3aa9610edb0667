// Gives a manifest the form that a real API server stores, before and after an edit.
import { setTimeout as sleep } from 'node:timers/promises';
import { apiGroupOf, documentVersion } from '#core/data';
import { connectCluster } from '#core/kube';
import { startTestApiServer } from '../../support/api-server.ts';
import { type Edit, withEdit } from './edits.ts';

const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
/** These would act on later requests, or could not be deleted, so they are only ever sent as dry runs. */
const NEVER_STORED =
  /^(Namespace|CustomResourceDefinition|APIService|.*WebhookConfiguration|.*AdmissionPolicy(Binding)?|ResourceQuota|LimitRange|FlowSchema|PriorityClass|StorageClass|IngressClass)$/;
const APPLY = { 'content-type': 'application/apply-patch+yaml' };

function permissiveCrd({ group, version, kind, resource, namespaced }) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: version, served: true, storage: true, schema }];
  const scope = namespaced ? 'Namespaced' : 'Cluster';
  const metadata = { name: `${resource}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved' } };
  return { metadata, spec: { group, scope, names: { plural: resource, kind }, versions } };
}

/** `definitions` are the CRDs to choose from, the preferred ones first. */
export async function startCluster(definitions, typeOf) {
  const api = await startTestApiServer();
  const access = { kubeconfig: api.kubeconfig('admin'), qps: 1000 };
  const cluster = await connectCluster({
    key: api.url,
    access,
    network: { allowLoopback: true, allowPlainHttp: false },
  });
  let { types } = await cluster.discover();
  const builtIn = new Set(types.map(({ group }) => group));
  const schemas = new Map<string, object | undefined>();
  const attempted = new Set<string>();
  const send = (method: string, path: string, body?: unknown, headers = {}) =>
    api.request('admin', method, path, body, headers);

  async function define(group: string, version: string, kind: string) {
    const known = definitions.find(
      ({ spec }) =>
        spec.group === group && spec.names.kind === kind && spec.versions?.some((one) => one.name === version),
    );
    const published = known && {
      metadata: { name: known.metadata.name, annotations: { 'api-approved.kubernetes.io': 'unapproved' } },
      spec: { ...known.spec, conversion: { strategy: 'None' } },
    };
    for (const crd of [published, permissiveCrd({ group, version, kind, ...typeOf({ group, kind }) })]) {
      if (!crd || (await send('POST', CRDS, crd)).status !== 201) continue;
      for (let tries = 0; tries < 100 && !types.some((one) => one.group === group && one.kind === kind); tries++) {
        await sleep(50);
        ({ types } = await cluster.discover());
      }
      return;
    }
  }

  /** The served type of a manifest, if there can be one. */
  async function typeFor({ apiVersion, kind }) {
    const [group, version] = [apiGroupOf(apiVersion), apiVersion.split('/').at(-1)];
    const find = () => types.find((one) => one.group === group && one.kind === kind);
    if (!find() && !builtIn.has(group) && !attempted.has(`${apiVersion}/${kind}`)) await define(group, version, kind);
    attempted.add(`${apiVersion}/${kind}`);
    return find()?.versions.includes(version) ? find() : undefined;
  }

  /** The server publishes a new type's schema a moment after it serves the type. */
  async function schemaOf(type, version: string) {
    const key = `${type.kind}.${type.group}/${version}`;
    for (let tries = 0; tries < 100 && !builtIn.has(type.group) && !schemas.get(key); tries++) {
      await sleep(tries && 100);
      schemas.set(key, await cluster.schema({ ...type, version }));
    }
    return schemas.get(key);
  }

  /**
   * The object as the committer would get it, and as it would after the first of `edits` that the server takes. It is
   * deleted again, so that folders do not meet. `serverSide` applies it as Flux does, and otherwise it is created.
   */
  async function tryLive(type, namespace: string, manifest, edits: Edit[], serverSide: boolean) {
    const { name } = manifest.metadata;
    // The committer reads an object at its file's version.
    const scope = namespace && `/namespaces/${namespace}`;
    const collection = `${type.group ? '/apis' : '/api'}/${manifest.apiVersion}${scope}/${type.resource}`;
    const url = `${collection}/${encodeURIComponent(name)}`;
    const body = { ...manifest, metadata: { ...manifest.metadata, namespace: namespace || undefined } };
    if (namespace) await send('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    const existing = await send('GET', url);
    const isDry = NEVER_STORED.test(type.kind) || existing.status === 200;
    const dryRun = (object) =>
      existing.status === 200
        ? send(
            'PUT',
            `${url}?dryRun=All&fieldManager=kubectl-replace`,
            withEdit(object, { path: ['metadata', 'resourceVersion'], value: existing.body.metadata.resourceVersion }),
          )
        : send('POST', `${collection}?dryRun=All&fieldManager=kubectl-create`, object);
    const store = () =>
      serverSide
        ? send('PATCH', `${url}?fieldManager=kustomize-controller`, body, APPLY)
        : send('POST', `${collection}?fieldManager=kubectl-create`, body);
    const created = await (isDry ? dryRun(body) : store());
    if (created.status >= 300) return { rejected: String(created.body.message) };
    const result = {
      live: created.body,
      schema: await schemaOf(type, documentVersion(manifest)),
      edit: undefined,
      edited: undefined,
    };
    for (const edit of edits) {
      const reply = await (isDry
        ? dryRun(withEdit(body, edit))
        : send('PUT', `${url}?fieldManager=kubectl-edit`, withEdit((await send('GET', url)).body, edit)));
      if (reply.status >= 300) continue;
      const stored = edit.path.reduce((value, key) => value?.[key], reply.body);
      const isTaken = JSON.stringify(stored) === JSON.stringify(edit.value);
      if (isTaken) Object.assign(result, { edit, edited: reply.body });
      if (isTaken || !isDry) break;
    }
    if (!isDry) {
      await send('DELETE', `${url}?gracePeriodSeconds=0&propagationPolicy=Background`);
      await send('PATCH', url, { metadata: { finalizers: null } });
    }
    return result;
  }

  return { typeFor, tryLive, stop: api.stop };
}
