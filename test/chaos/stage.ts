import { join } from 'node:path';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import pLimit from 'p-limit';
import { type Stage as ApplierStage, clientOf } from '../support/appliers/controller.ts';
import { apiVersionOf, installApplierTypes, pathOf } from '../support/appliers/crds.ts';
import { FLUX_USER, startFlux } from '../support/appliers/flux.ts';
import { installImagePolicies, setPolicy } from '../support/image-policies.ts';
import {
  type InstallationOptions,
  record,
  secret,
  startInstallation,
  type TestInstallation,
} from '../support/installation.ts';
import { recordActs } from './acts.ts';
import { watchHost } from './git-host.ts';
import { startReview } from './review.ts';
import {
  BLIND,
  CLAIMED,
  GRACE_MS,
  IDLE_USER,
  IMAGE_FILE,
  imageFile,
  ODD_USERS,
  OWNER,
  previewOf,
  REVIEWED,
  SCALED_OBJECTS,
  SHARED_OBJECTS,
  TENANTS,
} from './tenants.ts';
import { watchCluster } from './truth.ts';

export const FUNCTIONS = ['ingress', 'commit', 'inventory', 'reconcile'];
const CONTROLLERS = ['namespace', 'garbagecollector', 'deployment', 'serviceaccount', 'root-ca-cert-publisher'];
const verbs = ['create', 'update', 'patch', 'delete', 'deletecollection'];

const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    {
      level: 'None',
      resources: [
        { group: '', resources: ['events', 'serviceaccounts/token'] },
        { group: 'apps', resources: ['replicasets/status'] },
        { group: 'coordination.k8s.io' },
      ],
    },
    { level: 'Metadata', verbs, namespaces: [BLIND, previewOf(BLIND)] },
    { level: 'RequestResponse', verbs },
  ],
};

export type Overrides = InstallationOptions['overrides'];

/** Runs the functions that the checkout in `directory` has built. */
export function functionsOf(directory: string): Overrides {
  const file = (name: string) => join(directory, 'dist/lambda/functions', name, 'index.mjs');
  return Object.fromEntries(FUNCTIONS.map((name) => [name, { file: file(name) }]));
}

const accessFrom = { names: [...TENANTS, REVIEWED] };

/** Odd seeds have inventories that race the events. */
export function clusterRecords({ api }: TestInstallation, seed: number, namespace: string) {
  return [
    secret(namespace, 'prod', { kubeconfig: api.kubeconfig('backflow') }),
    secret(namespace, 'audit', { token: 'audit-token' }),
    record('KubeProvider', namespace, 'prod', {
      secretRef: { name: 'prod' },
      client: { qps: 500, burst: 500 },
      audit: { secretRef: { name: 'audit' }, grace: `${GRACE_MS / 1000}s` },
      inventory: { interval: seed % 2 ? '15s' : '1h' },
      accessFrom,
    }),
  ];
}

/** Counts the injected faults of each kind. */
export function faultTally() {
  const faults: Record<string, number> = {};
  return {
    faults,
    faultCount: () => Object.values(faults).reduce((sum, count) => sum + count, 0),
    count(kind: string) {
      faults[kind] = (faults[kind] ?? 0) + 1;
    },
  };
}

/** Odd seeds have a commit window. */
function records(world: TestInstallation, seed: number, url: string, recipient: string) {
  const gitBranchRef = { name: 'main', namespace: OWNER };
  const kubeProviderRef = { name: 'prod', namespace: OWNER };
  const target = (namespace: string, spec: object, rules: object[]) => [
    record('GitTarget', namespace, 'live', { gitBranchRef, kubeProviderRef, path: namespace, ...spec }),
    record('WatchRule', namespace, 'rules', { targetRef: { name: 'live' }, rules }),
  ];
  const resources = ['configmaps', 'deployments'];
  return [
    ...clusterRecords(world, seed, OWNER),
    ...clusterRecords(world, seed, BLIND),
    record('GitProvider', OWNER, 'repo', {
      url,
      allowedBranches: ['main'],
      accessFrom,
      push: { commitWindow: seed % 2 ? '1s' : '0s', minInterval: '0s' },
    }),
    record('GitBranch', OWNER, 'main', { gitProviderRef: { name: 'repo' }, branch: 'main' }),
    ...target(OWNER, { encryption: { age: { recipients: [recipient] } } }, [
      { resources: [...resources, 'secrets'] },
      { resources, sourceNamespace: previewOf(OWNER) },
    ]),
    ...target(BLIND, { kubeProviderRef: { name: 'prod' } }, [
      { resources },
      { resources, sourceNamespace: previewOf(BLIND) },
    ]),
    ...target('team', {}, [{ resources }]),
    ...target('odd', {}, [{ resources }]),
    ...target(CLAIMED, { applierClaimRef: { kind: 'FluxClaim', name: 'claim' } }, [{ resources }]),
    record('FluxClaim', CLAIMED, 'claim', { kubeProviderRef, kustomizationRef: { name: 'app' }, interval: '20s' }),
    // A tenant that was granted nothing, and asks for every object.
    ...target('outsider', {}, [{ resources: ['*'], sourceNamespace: '*' }]),
    record('ImageUpdateAutomation', OWNER, 'images', {
      gitBranchRef,
      kubeProviderRef,
      interval: '20s',
      update: { path: './apps' },
    }),
  ];
}

async function createKustomization({ api }: TestInstallation, url: string) {
  const specs = {
    GitRepository: { url, interval: '1h', ref: { branch: 'main' } },
    Kustomization: { sourceRef: { kind: 'GitRepository', name: 'app' }, path: CLAIMED, prune: true, interval: '1h' },
  };
  for (const kind of ['GitRepository', 'Kustomization'] as const) {
    const body = { apiVersion: apiVersionOf(kind), kind, metadata: { name: 'app' }, spec: specs[kind] };
    await clientOf(api, 'admin', 'test-client')('POST', pathOf(kind, CLAIMED), body);
  }
}

/** Starts the servers, controllers and records of a campaign, and waits until every first snapshot is in Git. */
export async function startStage(seed: number, overrides: Overrides) {
  const users = [FLUX_USER, IDLE_USER, ...ODD_USERS];
  const world = await startInstallation({ overrides, users, auditPolicy, nodeFlags: [] });
  const { api } = world;
  const stops: (() => unknown)[] = [world.stop];
  const stop = async () => {
    for (const one of stops.toReversed()) await one();
  };
  try {
    const repo = await world.git.createRepository('chaos');
    const host = await watchHost(repo);
    repo.intercept = (request, _body, serve) =>
      request.url?.endsWith('/git-receive-pack') ? host.move('Backflow', serve) : serve();
    await host.commit(() => ({ 'README.md': 'A repository that people use too.\n', [IMAGE_FILE]: imageFile(0) }));

    // `kubectl wait` fails on a definition that has no conditions yet.
    await Promise.all([installApplierTypes(api), installImagePolicies(api)]);
    await api.startControllers(CONTROLLERS);
    for (const name of TENANTS) await api.request('admin', 'POST', '/api/v1/namespaces', { metadata: { name } });
    const truth = await watchCluster(api);
    stops.push(truth.stop);
    const actor = recordActs(api);
    await pLimit(8).map([...SHARED_OBJECTS, ...SCALED_OBJECTS], (object) => actor.create('admin', object));
    await setPolicy(api, { namespace: OWNER, name: 'web' }, { latestRef: { name: 'example.com/web', tag: '1.0' } });

    const repositories = new Map([[repo.url, repo]]);
    const flux: ApplierStage = { api, repositories, remotes: new Map(), gates: new Map(), applies: [], errors: [] };
    stops.push(startFlux(flux));
    await createKustomization(world, repo.url);
    const review = await startReview(world);
    stops.push(review.server.stop);
    // These objects are older than the rules, so their events are never sent.
    (await api.flushAudit()).length = 0;

    const identity = await generateX25519Identity();
    await world.apply(...records(world, seed, repo.url, await identityToRecipient(identity)), ...review.records);
    const targets = new Map(TENANTS.map((tenant) => [tenant, world.handle('GitTarget', tenant, 'live')]));
    await Promise.all([...targets.values(), review.target].map((target) => target.ready()));

    return {
      world,
      repo,
      host,
      truth,
      actor,
      flux,
      review,
      identity,
      targets,
      branch: world.handle('GitBranch', OWNER, 'main'),
      claim: world.handle('FluxClaim', CLAIMED, 'claim'),
      automation: world.handle('ImageUpdateAutomation', OWNER, 'images'),
      /** The image's newest release is `1.<lastTag>`. */
      lastTag: 0,
      ...faultTally(),
      /** Each is led by the name of the check that found it. */
      violations: [] as string[],
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

export type Stage = Awaited<ReturnType<typeof startStage>>;
