import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import type { JsonObject } from '#core/data';
import { type JournalEntry, parseJournalKey } from '#core/state';
import type { TestApiServer } from '../api-server.ts';
import type { BareRepository } from '../git-repository.ts';
import { configMap, eventually, type MirrorOptions, record, SERVERS, startInstallation } from '../installation.ts';
import { ARGO_USER, startArgoCD } from './argocd.ts';
import { clientOf, type Resource, type Stage } from './controller.ts';
import { type ApplierKind, apiVersionOf, installApplierTypes, pathOf } from './crds.ts';
import { FLUX_USER, startFlux } from './flux.ts';
import { HELM_USER, startHelmController } from './helm-controller.ts';
import { REAL_CONTROLLERS, startRealControllers } from './real-controllers.ts';

export const DRIVERS = {
  Flux: { claim: 'FluxClaim', applier: 'Kustomization', ref: 'kustomizationRef' },
  ArgoCD: { claim: 'ArgoCDClaim', applier: 'Application', ref: 'applicationRef' },
} as const;
export type DriverName = keyof typeof DRIVERS;

export interface ClaimedOptions extends MirrorOptions {
  /** Merged into the specs of the applier `app` and the claim `claim`. */
  applier?: object;
  claim?: object;
  /** Runs once the applier exists, before the claim does. */
  beforeClaim?: () => unknown;
  /** Creates the applier, in place of a request that creates it directly. */
  createApplier?: (manifest: Resource, repository: BareRepository) => Promise<unknown>;
  /** The cluster that is mirrored and applied to, if it is not the applier's. */
  spoke?: TestApiServer;
  /** Merged into the spec of Flux's `GitRepository`. */
  source?: object;
  /** In place of the repository on the installation's own Git server. */
  repository?: { url: string; bare: BareRepository };
}

/** A ConfigMap as the file that the mirror would give it. */
export function configMapFile(namespace: string, name: string, data: Record<string, string>) {
  return { [`live/${namespace}/configmaps/${name}.yaml`]: stringify(configMap(name, data, { namespace })) };
}

export function manifestOf(kind: ApplierKind, namespace: string, name: string, spec: object) {
  return { apiVersion: apiVersionOf(kind), kind, metadata: { namespace, name }, spec };
}

/** What `startClaimsWorld` needs on `PATH`. */
export const CLAIM_PROGRAMS = [
  ...SERVERS,
  'kube-controller-manager',
  'kustomize',
  'helm',
  'flux',
  'sops',
  ...(REAL_CONTROLLERS ? ['redis-server'] : []),
];
/** An identity that an applier may sign in as, and that nothing shows to be one. */
export const ROLE_USER = 'arn:aws:sts::123456789012:assumed-role/deployer/session';

const EVERYWHERE = { sourceRepos: ['*'], sourceNamespaces: ['*'], destinations: [{ server: '*', namespace: '*' }] };

/** An inventory that races an event journals a finding, which then waits for minutes although the event has come. */
function awaitsGrace({ sk, value }: { sk: string; value: JournalEntry }) {
  const isFinding =
    value.type === 'changes' && value.changes.every(({ change }) => ['found', 'missed'].includes(change.op));
  return isFinding && parseJournalKey(sk).dueAt > Date.now();
}

/** An installation whose cluster also has Flux and Argo CD: the stand-ins, or the real ones. */
export async function startClaimsWorld() {
  const world = await startInstallation({
    users: [FLUX_USER, HELM_USER, ARGO_USER, ROLE_USER],
    schedule: false,
  });
  const { api } = world;
  // Argo CD prunes in the foreground, which the garbage collector has to finish.
  await api.startControllers(['garbagecollector', 'ttl-after-finished']);
  await installApplierTypes(api, REAL_CONTROLLERS && join(REAL_CONTROLLERS, 'crds'));
  const stage: Stage = { api, repositories: new Map(), remotes: new Map(), gates: new Map(), applies: [], errors: [] };
  const call = clientOf(api, 'admin', 'test-client');

  const create = (kind: ApplierKind, namespace: string, name: string, spec: object) =>
    call('POST', pathOf(kind, namespace), manifestOf(kind, namespace, name, spec));
  const createProject = (name: string) =>
    create('AppProject', 'argocd', name, { ...EVERYWHERE, clusterResourceWhitelist: [{ group: '*', kind: '*' }] });
  const createSecret = (namespace: string, name: string, stringData: object, labels = {}) =>
    call('POST', `/api/v1/namespaces/${namespace}/secrets`, { metadata: { name, labels }, stringData });

  const labels = { 'app.kubernetes.io/part-of': 'argocd' };
  await call('POST', '/api/v1/namespaces', { metadata: { name: 'argocd' } });
  await call('POST', '/api/v1/namespaces/argocd/configmaps', { metadata: { name: 'argocd-cm', labels } });
  await createSecret('argocd', 'argocd-secret', { 'server.secretkey': 'test' }, labels);
  await createProject('default');
  const stops: (() => Promise<unknown>)[] = REAL_CONTROLLERS
    ? [await startRealControllers(stage, REAL_CONTROLLERS)]
    : [startFlux(stage), startHelmController(stage), startArgoCD(stage)];

  /** Registers a cluster with Argo CD, which signs in to it as `user`. */
  async function addArgoCluster(name: string, remote: TestApiServer, user: string) {
    const config = JSON.stringify({ bearerToken: remote.token(user), tlsClientConfig: { caData: btoa(remote.ca) } });
    stage.remotes.set(remote.url, { api: remote, user });
    const kind = { 'argocd.argoproj.io/secret-type': 'cluster' };
    await createSecret('argocd', name, { name, server: remote.url, config }, kind);
  }

  /** Delivers a namespace's audit events as they come, through `edit`. While `paused`, they are late. */
  function pump(namespace: string, api: TestApiServer) {
    const audit = {
      paused: false,
      edit: (event: JsonObject): JsonObject | undefined => event,
      next: api.events.length,
    };
    let stopped = false;
    async function deliver() {
      const until = api.events.length;
      const ours = api.events
        .slice(audit.next, until)
        .filter((event: Resource) => event.objectRef?.namespace === namespace);
      const events = ours
        .filter((event: Resource) => !event.objectRef.apiGroup?.includes('.'))
        .flatMap((event) => audit.edit(event) ?? []);
      if (events.length === 0 || (await world.postEvents(`${namespace}.prod`, events)).status === 200)
        audit.next = until;
    }
    const loop = (async () => {
      while (!stopped) {
        if (!audit.paused) await deliver().catch((error) => stage.errors.push(error));
        await sleep(200);
      }
    })();
    stops.push(() => {
      stopped = true;
      return loop;
    });
    return audit;
  }

  /** A mirror whose folder an applier in the same namespace applies, and a claim on that applier. */
  async function claimed(driver: DriverName, namespace: string, options: ClaimedOptions = {}) {
    const names = DRIVERS[driver];
    const { spoke = api } = options;
    const mirror = await world.mirror(namespace, {
      kubeconfig: spoke.kubeconfig('backflow'),
      rules: [{ resources: ['configmaps'] }],
      files: configMapFile(namespace, 'settings', { colour: 'red', size: 'small' }),
      ...options,
      target: { applierClaimRef: { kind: names.claim, name: 'claim' }, ...options.target },
      wait: false,
    });
    const audit = pump(namespace, spoke);
    const { url, bare } = options.repository ?? { url: mirror.repo.url, bare: mirror.repo };
    stage.repositories.set(url, bare);
    if (driver === 'Flux')
      await create('GitRepository', namespace, 'repo', {
        url,
        interval: '1h',
        ref: { branch: 'main' },
        ...options.source,
      });
    const spec = {
      Flux: { sourceRef: { kind: 'GitRepository', name: 'repo' }, path: './live', prune: true, interval: '1h' },
      ArgoCD: {
        project: 'default',
        source: { repoURL: url, path: 'live', targetRevision: 'main', directory: { recurse: true } },
        destination: { server: options.spoke?.url ?? 'https://kubernetes.default.svc', namespace },
        syncPolicy: { automated: { prune: true } },
      },
    }[driver];
    const applierPath = pathOf(names.applier, namespace, 'app');
    const applier = () => call('GET', applierPath);
    const manifest = manifestOf(names.applier, namespace, 'app', { ...spec, ...options.applier });
    await (options.createApplier?.(manifest, bare) ?? call('POST', pathOf(names.applier, namespace), manifest));
    const original = await eventually(async () => (await applier()) ?? Promise.reject(new Error('no applier yet')));
    await options.beforeClaim?.();
    const claimSpec = {
      kubeProviderRef: { name: 'prod' },
      [names.ref]: { name: 'app' },
      interval: '1h',
      ...options.claim,
    };
    const createClaim = (name = 'claim') => world.apply(record(names.claim, namespace, name, claimSpec));
    await createClaim();

    const claim = world.handle(names.claim, namespace, 'claim');
    const live = (name: string) =>
      clientOf(spoke, 'admin', 'test-client')('GET', `/api/v1/namespaces/${namespace}/configmaps/${name}`);
    /** Waits until the claim's operation matches, and gives it. */
    const operation = (expected: object) =>
      eventually(async () => {
        const status = await claim.status();
        expect(status.operation, JSON.stringify(status)).toMatchObject(expected);
        return status.operation;
      }, 200);
    const applies = () => stage.applies.filter((apply) => apply.namespace === namespace && apply.name === 'app');
    /** Waits until every event so far is published. */
    async function delivered() {
      const { length } = await spoke.flushAudit();
      await eventually(() => expect(audit.next).toBeGreaterThanOrEqual(length));
      await eventually(async () => expect((await mirror.journal()).filter((one) => !awaitsGrace(one))).toEqual([]), 40);
    }
    /** Waits until every event so far is published and a look by the claim finds nothing to do. */
    const settled = () =>
      eventually(async () => {
        const { id } = await operation({ phase: 'Succeeded' });
        await delivered();
        const status = await claim.reconcile();
        expect(status.operation, JSON.stringify(status)).toMatchObject({ id, phase: 'Succeeded' });
        return status.operation;
      }, 1000);
    return {
      ...mirror,
      audit,
      claim,
      createClaim,
      original,
      applierPath,
      applier,
      live,
      operation,
      applies,
      /** Waits until the ConfigMap has exactly this data in the cluster. */
      liveData: (name: string, data: object | undefined) =>
        eventually(async () => expect((await live(name))?.data).toEqual(data), 200),
      gitData: (name: string, data: object | undefined) =>
        eventually(async () => expect((await mirror.document(`configmaps/${name}`))?.data).toEqual(data), 200),
      /** A person's commit, which a check then finds. */
      async push(files: Parameters<BareRepository['commit']>[0]) {
        const commit = await bare.commit(files);
        await claim.reconcile();
        return commit;
      },
      /** Waits until the applier is as it was made, with nothing of the claim on it. */
      handedBack: (spec = original.spec) =>
        eventually(async () => {
          const now = await applier();
          expect(now.spec).toEqual(spec);
          const keys = Object.keys(now.metadata.annotations ?? {});
          expect(keys.filter((key) => key !== 'backflow/release' && !original.metadata.annotations?.[key])).toEqual([]);
        }, 200),
      delivered,
      settled,
      /** Expects no commit and no apply for ten intervals of the claim, and an inventory. */
      async staysQuiet() {
        await claim.edit({ interval: '1s' });
        const activity = async () => [(await settled()).id, await bare.tip(), applies().length];
        const before = await activity();
        await sleep(10_000);
        await mirror.target.reconcile();
        expect(await activity()).toEqual(before);
        await claim.edit({ interval: '1h' });
      },
      /** Expects no commit for as long, and no apply but the one that an applier makes when it is handed back. */
      async staysQuietUnheld() {
        await delivered();
        const [tip, before] = [await bare.tip(), applies().length];
        await sleep(10_000);
        await delivered();
        await mirror.target.reconcile();
        expect(await bare.tip()).toBe(tip);
        expect(applies().length - before).toBeLessThanOrEqual(1);
      },
    };
  }

  return {
    ...world,
    stage,
    call,
    create,
    createProject,
    createSecret,
    addArgoCluster,
    claimed,
    async stop() {
      await Promise.all(stops.map((stop) => stop()));
      await world.stop();
      expect(stage.errors).toEqual([]);
    },
  };
}

export type ClaimsWorld = Awaited<ReturnType<typeof startClaimsWorld>>;
export type Claimed = Awaited<ReturnType<ClaimsWorld['claimed']>>;

export function isHeld(applier: Resource) {
  return applier.kind === 'Kustomization'
    ? applier.spec.suspend === true
    : applier.spec.syncPolicy.automated.enabled === false;
}

/** Runs the guide's commands for an emergency release. */
export async function releaseAsDocumented(api: TestApiServer, applier: string) {
  const guide = readFileSync('docs/guides/both-directions.md', 'utf8');
  const [, commands] = /```sh\napplier=.*\n([^`]*)```/.exec(guide) ?? [];
  const env = { PATH: process.env.PATH, HOME: api.dir, KUBECONFIG: api.kubeconfigFile('alice'), applier };
  await promisify(execFile)('sh', ['-ec', commands], { env });
}
