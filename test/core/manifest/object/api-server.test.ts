import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { parse } from 'yaml';
import { isJsonObject, parseJson, stringifyJson, valueAt } from '#core/data';
import { readMetadata } from '#core/kube/metadata';
import { skipReason } from '#core/manifest/noise';
import { cleanObject, reviseDocument } from '#core/manifest/object';
import { emitYaml } from '#core/manifest/yaml';
import { metadataHash } from '#core/state';
import { compare } from '../../../../functions/inventory/compare.ts';
import { defaultTables, explicitDefaultTables } from '../../../../layers/core/manifest/object/defaults.ts';
import { kindNameOf } from '../../../../layers/core/manifest/object/values.ts';
import { startTestApiServer, type TestApiServer } from '../../../support/api-server.ts';
import { lacks } from '../../../support/programs.ts';
import { rule } from '../../rules/rule.ts';
import { deployment, doc } from './documents.ts';

const fixture = (name) =>
  stringifyJson(parse(readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8'), { intAsBigInt: true }));
const pod = fixture('pod-spec.yaml');
const written = parseJson(
  fixture('objects.yaml')
    .replaceAll('"POD"}', `${pod}}`)
    .replaceAll('"JOB_POD"', `{"restartPolicy":"Never",${pod.slice(1)}`),
);

function collectionOf({ apiVersion, kind, metadata }) {
  const resource = kind
    .toLowerCase()
    .replace(/ss$/, 'sse')
    .replace(/y$/, 'ie')
    .replace(/endpoints/, 'endpoint');
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${resource}s`;
}
const pathOf = (object) => `${collectionOf(object)}/${object.metadata.name}`;
const WAIT = { timeout: 90_000, interval: 50 };
const CONTROLLERS = ['deployment', 'persistentvolume-binder', 'clusterrole-aggregation', 'horizontalpodautoscaling'];

async function create(server, object, { text = stringifyJson(object), query = '', type = 'application/json' } = {}) {
  const post = () =>
    server.request('admin', 'POST', `${collectionOf(object)}?fieldValidation=Strict${query}`, text, {
      'content-type': type,
    });
  // A new custom type, or an account that admission has not seen yet, takes a moment.
  const reply = await vi.waitUntil(() => post().then((reply) => ![403, 404].includes(reply.status) && reply), WAIT);
  expect(reply.status, reply.text).toBe(201);
  return reply.body;
}

/** The concrete paths that a table's path names in an object. */
function expand(value, [step, ...rest]) {
  if (step === undefined) return value === undefined ? [] : [[]];
  const keys = step === '*' && Array.isArray(value) ? value.keys() : [step];
  return [...keys].flatMap((key) => expand(valueAt(value, [key]), rest).map((path) => [key, ...path]));
}

/** Leaves out what each server makes up for itself. */
function comparable({ status: _, metadata: { name, namespace, labels, annotations, finalizers, uid }, ...rest }) {
  return stringifyJson({ ...rest, metadata: { name, namespace, labels, annotations, finalizers } })
    .replaceAll(uid, 'UID')
    .replace(/kube-api-access-\w+|"10\.[\d.]+"|ode[pP]ort":(?!30007)\d+/g, 'ALLOCATED');
}

describe.skipIf(lacks('etcd', 'kube-apiserver'))('against real API servers', () => {
  let first: TestApiServer;
  let second: TestApiServer;
  const created = [];
  const read = async (path) => (await first.request('admin', 'GET', path)).body;

  beforeAll(async () => {
    [first, second] = await Promise.all([startTestApiServer(), startTestApiServer()]);
    for (const object of written) created.push(await create(first, object));
  }, 180_000);
  afterAll(() => Promise.all([first?.stop(), second?.stop()]));

  it('cleaning gives back exactly what was written', () => {
    expect(created.map((live) => cleanObject(live).document)).toEqual(written);
  });

  it('every entry of the defaults table was left out somewhere, and the server filled it in', () => {
    const unproven = Object.entries(defaultTables()).flatMap(([kind, table]) =>
      Object.keys(table)
        .filter((entry) =>
          created.every(
            (live, i) =>
              kindNameOf(live) !== kind ||
              expand(live, entry.split('.')).every((path) => valueAt(written[i], path) !== undefined),
          ),
        )
        .map((entry) => `${kind} ${entry}`),
    );
    expect(unproven).toEqual([]);
  });

  it('a file may leave out each default that cleaning spells out', async () => {
    for (const [kind, table] of Object.entries(explicitDefaultTables())) {
      const object = written.find(
        (item) => kindNameOf(item) === kind && (kind !== 'Job.batch' || item.metadata.name === 'queue'),
      );
      const wanted = { ...object, metadata: { ...object.metadata, name: 'brief' } };
      const existing = parseJson(stringifyJson(wanted));
      for (const entry of Object.keys(table)) {
        const paths = expand(existing, entry.split('.'));
        expect(paths, `${kind} ${entry}`).not.toEqual([]);
        for (const path of paths) delete valueAt(existing, path.slice(0, -1))[path.at(-1)];
      }
      expect(cleanObject(await create(first, existing, { query: '&dryRun=All' })).document).toEqual(wanted);
      expect(reviseDocument({ existing, wanted, keep: [], tracked: false }).document).toBe(existing);
    }
  });

  it('cleaned objects, written as YAML and created in a second server, are equal there', async () => {
    expect(new Set(written.map(kindNameOf)).size).toBeGreaterThanOrEqual(25);
    for (const live of created) {
      const text = emitYaml(cleanObject(live).document);
      expect(comparable(await create(second, live, { text, type: 'application/yaml' }))).toBe(comparable(live));
    }
  }, 120_000);

  it('an inventory sees from metadata alone that a field was removed', async () => {
    const [seen, unseen] = [[], []];
    for (const live of await Promise.all(created.map((object) => read(pathOf(object))))) {
      const { apiVersion, kind: _kind, metadata: _metadata, ...fields } = cleanObject(live).document;
      const pointers = [...Object.keys(fields), ...Object.keys(fields.spec ?? {}).map((key) => `spec/${key}`)];
      const before = readMetadata(live);
      const entry = { live: { ...before, metadataHash: metadataHash(before) } };
      const [group, resource] = [apiVersion.split('/').at(-2) ?? '', collectionOf(live).split('/').at(-1)];
      const object = { group, resource, namespace: before.namespace, name: before.name };
      const rules = [rule({ resources: [resource], namespace: before.namespace, includeGenerated: true })];
      for (const pointer of pointers) {
        const patch = [{ op: 'remove', path: `/${pointer}` }];
        const { status, body } = await first.request('admin', 'PATCH', `${pathOf(live)}?dryRun=All`, patch, {
          'content-type': 'application/json-patch+json',
        });
        if (status !== 200 || emitYaml(cleanObject(body).document) === emitYaml(cleanObject(live).document)) continue;
        // A dry run keeps the version.
        const metadata = { ...readMetadata(body), resourceVersion: `${before.resourceVersion}0` };
        const result = compare({ object, metadata, item: body }, entry, { rules, snapshot: false }, {});
        (result === 'changed' ? seen : unseen).push(`${live.kind} ${pointer}`);
      }
    }
    expect(unseen).toEqual([]);
    expect(seen.length).toBeGreaterThan(30);
  });

  it('a file that is a dump of the live object needs no revision', () => {
    for (const live of created) {
      expect(
        reviseDocument({ existing: live, wanted: cleanObject(live).document, keep: [], tracked: false }).document,
      ).toBe(live);
    }
  });

  it('values that the server respells or forgets need no revision', async () => {
    const existing = deployment({
      metadata: 'namespace: shop, labels: {}, creationTimestamp: null',
      spec: 'paused: false, minReadySeconds: 0',
      pod: `hostNetwork: false, nodeSelector: {}, tolerations: [], priorityClassName: "", serviceAccount: app,
        volumes: [{name: a, emptyDir: {medium: "", sizeLimit: 1024Ki}}]`,
      container: `image: a, args: [], tty: false, env: [{name: A, value: ""}], volumeMounts: [{name: a, mountPath: /a, readOnly: false}],
        resources: {limits: {cpu: 1.5, memory: 1.5Gi, ephemeral-storage: 1e9}, requests: {cpu: 0.0001, memory: 1000000}}`,
    });
    const { document: wanted } = cleanObject(await create(first, existing, { query: '&dryRun=All' }));
    expect(reviseDocument({ existing, wanted, keep: [], tracked: false }).document).toBe(existing);
  });

  it('everything that a new API server holds is skipped', async () => {
    const kept = [];
    let seen = 0;
    for (const path of new Set(written.map((object) => collectionOf({ ...object, metadata: {} })))) {
      const [, group = '', resource] = /^\/(?:api|apis\/([^/]+))\/[^/]+\/(.+)$/.exec(path);
      for (const item of (await read(path)).items.filter(isJsonObject)) {
        const { name, namespace = '', uid } = item.metadata;
        if (created.some((live) => live.metadata.uid === uid)) continue;
        seen++;
        if (!skipReason({ group, resource, namespace, name }, item)) kept.push(`${resource}/${name}`);
      }
    }
    expect(seen).toBeGreaterThan(100);
    expect(kept).toEqual([]);
  });

  describe.skipIf(lacks('kube-controller-manager'))('with controllers at work', () => {
    beforeAll(async () => {
      await first.request('admin', 'DELETE', pathOf(written.at(-1)));
      await first.startControllers(CONTROLLERS);
    }, 120_000);

    it('cleaning still gives back what was written', async () => {
      const find = (kind, name = 'a') =>
        written.find((object) => object.kind === kind && object.metadata.name === name);
      const signs = [
        [find('Deployment'), ['metadata', 'annotations', 'deployment.kubernetes.io/revision']],
        [find('PersistentVolumeClaim'), ['metadata', 'annotations', 'pv.kubernetes.io/bind-completed']],
        [find('PersistentVolume', 'host'), ['spec', 'claimRef', 'uid']],
        [find('ClusterRole', 'all'), ['rules', 0]],
      ];
      for (const [object, sign] of signs) {
        const live = await vi.waitUntil(() => read(pathOf(object)).then((live) => valueAt(live, sign) && live), WAIT);
        expect(cleanObject(live).document).toEqual(object);
      }
    }, 120_000);

    it("an autoscaler's replica count is left out, and a person's is not", async () => {
      const workload = await create(first, deployment({ metadata: 'namespace: shop' }));
      await first.request('admin', 'PATCH', `${pathOf(workload)}/scale`, { spec: { replicas: 2 } });
      expect(cleanObject(await read(pathOf(workload)))).toMatchObject({
        document: { spec: { replicas: 2 } },
        keep: [],
      });

      await create(
        first,
        doc(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop},
        spec: {minReplicas: 3, maxReplicas: 7, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`),
      );
      const live = await vi.waitUntil(
        () => read(pathOf(workload)).then((live) => live.spec.replicas === 3 && live),
        WAIT,
      );
      expect(cleanObject(live)).toEqual({ document: cleanObject(workload).document, keep: [['spec', 'replicas']] });
    }, 120_000);
  });
});
