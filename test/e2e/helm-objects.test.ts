import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  CLAIM_PROGRAMS,
  type Claimed,
  type ClaimsWorld,
  manifestOf,
  startClaimsWorld,
} from '../support/appliers/claimed.ts';
import { pathOf } from '../support/appliers/crds.ts';
import { personsFile, workloadChart } from '../support/appliers/fixtures.ts';
import { eventually, PATIENCE } from '../support/installation.ts';
import { lacks } from '../support/programs.ts';

describe
  .skipIf(lacks(...CLAIM_PROGRAMS))
  .concurrent('a hot-fix of what Helm renders', { timeout: 4 * PATIENCE }, () => {
    let world: ClaimsWorld;
    beforeAll(async () => {
      world = await startClaimsWorld();
    });
    afterAll(() => world?.stop());

    const values = { image: { tag: '1.1' } };
    const rules = [{ resources: ['deployments', 'helmreleases'] }];
    const SET_IMAGE = ['set', 'image', 'deployment/web', 'web=registry.invalid/web:1.10'];
    const SET_ENV = ['set', 'env', 'deployment/web', 'DEBUG=on'];
    const IMAGE = 'Update Deployment NAMESPACE/web: spec.template.spec.containers[web].image';

    function helmRelease(namespace: string, spec = {}) {
      const chart = { spec: { chart: 'chart', sourceRef: { kind: 'GitRepository', name: 'repo' } } };
      // No kubelet makes a Deployment ready.
      const waits = { install: { disableWait: true }, upgrade: { disableWait: true } };
      return manifestOf('HelmRelease', namespace, 'web', { interval: '1h', chart, ...waits, values, ...spec });
    }

    /** Waits until the Deployment comes from this version of the chart, and gives it. */
    const deployed = ({ namespace }: Claimed, version: string) =>
      eventually(async () => {
        const live = await world.call('GET', `/apis/apps/v1/namespaces/${namespace}/deployments/web`);
        expect(live?.metadata.labels.chart).toBe(`v${version}`);
        return { ...live.metadata, replicas: live.spec.replicas, ...live.spec.template.spec.containers[0] };
      }, 200);

    /** `author: subject` of the mirror's commits. */
    const mirrored = async (site: Claimed) =>
      (await site.commits())
        .filter((line) => !line.includes('(undefined)'))
        .map((line) => line.replace(/ \(.*?\)/, '').replace(site.namespace, 'NAMESPACE'));

    const notices = (site: Claimed, pattern: RegExp) =>
      eventually(async () => expect(JSON.stringify((await site.target.status()).notices)).toMatch(pattern));

    const liveFiles = async (site: Claimed) => (await site.repo.files()).filter((path) => path.startsWith('live/'));

    it("becomes a HelmRelease's values or patch, and survives the next upgrade", async () => {
      const namespace = 'released';
      const files = { ...workloadChart(), 'live/web.yaml': personsFile(helmRelease(namespace)) };
      const site = await world.claimed('Flux', namespace, { files, rules });
      await deployed(site, '1.0.0');
      await site.settled();

      await site.kubectl('alice', SET_IMAGE);
      await site.kubectl('bob', ['scale', 'deployment/web', '--replicas=5']);
      await site.kubectl('alice', SET_ENV);
      const live = () => world.call('GET', pathOf('HelmRelease', namespace, 'web'));
      await eventually(async () => expect((await live()).spec.postRenderers).toHaveLength(1), 200);
      expect((await live()).spec.values).toEqual({ image: { tag: '1.10' }, replicaCount: 5 });

      // The stand-in upgrades only for a change of the release.
      const text = (await site.repo.read('live/web.yaml')).replace('interval: 1h', 'interval: 2h');
      await site.push({ ...workloadChart('2.0.0'), 'live/web.yaml': text });
      expect(await deployed(site, '2.0.0')).toMatchObject({
        image: 'registry.invalid/web:1.10',
        replicas: 5,
        env: [{ name: 'DEBUG', value: 'on' }],
      });
      await site.settled();
      await site.kubectl('bob', ['delete', 'deployment/web']);
      await notices(site, /bob's delete of .*HelmRelease released\/web gives it/);
      expect(await mirrored(site)).toEqual([
        'alice: Update Deployment NAMESPACE/web: spec.template.spec.containers[web].image',
        'bob: Scale Deployment NAMESPACE/web to 5',
        expect.stringMatching(/^alice: Update Deployment NAMESPACE\/web/),
      ]);
      expect(await liveFiles(site)).toEqual(['live/web.yaml']);
    });

    it("becomes an application's values, from events without bodies, or is refused by name", async () => {
      const namespace = 'applied';
      const site = await world.claimed('ArgoCD', namespace, {
        files: { ...workloadChart(), 'live/values.yaml': personsFile(values) },
        rules,
        createApplier({ spec: { source, ...spec }, ...manifest }) {
          const git = { repoURL: source.repoURL, targetRevision: 'main' };
          const sources = [
            { ...git, path: 'chart', helm: { valueFiles: ['$git/live/values.yaml'] } },
            { ...git, ref: 'git' },
          ];
          return world.call('POST', pathOf('Application', namespace), { ...manifest, spec: { ...spec, sources } });
        },
      });
      site.audit.edit = ({ requestObject, responseObject, ...event }) => ({ ...event, level: 'Metadata' });
      await deployed(site, '1.0.0');
      await site.settled();

      await site.kubectl('alice', SET_IMAGE);
      await site.operation({ phase: 'Succeeded', reasons: ['Values'] });
      expect(await site.repo.read('live/values.yaml')).toBe(personsFile({ image: { tag: '1.10' } }));
      await site.kubectl('bob', SET_ENV);
      await notices(site, /NoHelmValue.*bob's patch of .*env/);

      const commit = await site.push(workloadChart('2.0.0'));
      expect(await deployed(site, '2.0.0')).toMatchObject({ image: 'registry.invalid/web:1.10' });
      await site.settled();
      expect((await site.applier()).status.operationState.operation.sync.revisions).toEqual([commit, commit]);
      expect([await mirrored(site), await liveFiles(site)]).toEqual([[`alice: ${IMAGE}`], ['live/values.yaml']]);
    });
  });
