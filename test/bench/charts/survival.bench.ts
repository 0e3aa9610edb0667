// Whether hot-fixes of public charts survive upgrades by the real controllers. docs/tested.md has the method.
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { groupBy, sameJson } from '#core/data';
import { listenOnLoopback } from '../../../lib/local/server-process.ts';
import { type ClaimsWorld, manifestOf, startClaimsWorld } from '../../support/appliers/claimed.ts';
import { pathOf } from '../../support/appliers/crds.ts';
import { REAL_CONTROLLERS } from '../../support/appliers/real-controllers.ts';
import { eventually } from '../../support/installation.ts';
import { GIVEN, hotFixes, packageCharts, VERSIONS } from './charts.ts';

const FILE = 'live/release.yaml';
const RULES = [{ resources: ['deployments', 'statefulsets', 'daemonsets', 'services', 'configmaps'] }];

/** How each tool is told to install a chart, and how it shows that it has applied the release's present spec. */
const TOOLS = {
  Flux: {
    kind: 'HelmRelease',
    files(namespace: string, url: string, { name, values }) {
      const chart = {
        spec: { chart: name, version: VERSIONS[0], sourceRef: { kind: 'HelmRepository', name: 'charts' } },
      };
      // No kubelet makes a workload ready.
      const noWait = { disableWait: true };
      const spec = { interval: '1h', chart, install: noWait, upgrade: noWait, values };
      return {
        'live/source.yaml': stringify(manifestOf('HelmRepository', namespace, 'charts', { url, interval: '1h' })),
        [FILE]: stringify(manifestOf('HelmRelease', namespace, namespace, spec), { aliasDuplicateObjects: false }),
      };
    },
    isApplied: ({ metadata, status }) =>
      status?.conditions?.some(
        (one) => one.type === 'Ready' && one.status === 'True' && one.observedGeneration === metadata.generation,
      ),
  },
  ArgoCD: {
    kind: 'Application',
    files(namespace: string, repoURL: string, { name, values }) {
      const spec = {
        project: 'default',
        source: { repoURL, chart: name, targetRevision: VERSIONS[0], helm: { valuesObject: values } },
        destination: { server: 'https://kubernetes.default.svc', namespace },
        syncPolicy: { automated: {} },
      };
      return { [FILE]: stringify(manifestOf('Application', namespace, namespace, spec)) };
    },
    isApplied: ({ spec, status, operation }) =>
      !operation &&
      sameJson(status?.sync?.comparedTo?.source, spec.source) &&
      (status.sync.status === 'Synced' || sameJson(status.operationState?.syncResult?.source, spec.source)) &&
      status.operationState?.phase === 'Succeeded',
  },
};

describe.runIf(GIVEN.length > 0 && REAL_CONTROLLERS).each(Object.keys(TOOLS))('hot-fixes under %s', (driver) => {
  const tool = TOOLS[driver];
  const outcomes: string[] = [];
  let packaged: Awaited<ReturnType<typeof packageCharts>>;
  let world: ClaimsWorld;
  let url: string;
  const server = createServer(async (request, response) => {
    const content = await readFile(join(packaged.home, basename(request.url))).catch(() => undefined);
    response.writeHead(content ? 200 : 404).end(content);
  });

  // Charts have objects of fixed names, so each tool gets a cluster of its own.
  beforeAll(async () => {
    [packaged, world] = await Promise.all([packageCharts(), startClaimsWorld()]);
    url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  });

  afterAll(async () => {
    const counts = [...groupBy(outcomes, String)].map(([outcome, all]) => `${all.length} ${outcome}`);
    console.log(`${driver}: ${counts.join(', ')}`);
    server.close();
    await world?.stop();
    packaged?.remove();
  });

  it.concurrent.for(GIVEN)('survive upgrades of %s', async (given) => {
    const index = GIVEN.indexOf(given);
    const chart = packaged.charts[index];
    const namespace = `chart-${index}`;
    const workload = await packaged.workloadOf(chart, namespace, namespace);
    const path = `/apis/apps/v1/namespaces/${namespace}/${workload.kind.toLowerCase()}s/${workload.metadata.name}`;
    const site = await world.claimed(driver, namespace, { files: tool.files(namespace, url, chart), rules: RULES });
    const specInGit = async () => parse(await site.repo.read(FILE)).spec;
    const pick = ({ values = {}, postRenderers, source, chart }) => ({
      values,
      postRenderers,
      source,
      version: chart?.spec.version,
    });

    /** Waits until the controller has applied what Git has, and Backflow has seen all that this wrote. */
    async function applied() {
      await eventually(async () => {
        const live = await world.call('GET', pathOf(tool.kind, namespace, namespace));
        expect(pick(live.spec)).toEqual(pick(await specInGit()));
        expect(
          tool.isApplied(live),
          JSON.stringify(live.status?.conditions ?? live.status?.operationState?.message),
        ).toBe(true);
      }, 500);
      await site.delivered();
    }

    async function outcomeOf({ command }, before): Promise<string> {
      const told = async () => ((await site.target.status()).notices ?? []).map((notice) => JSON.stringify(notice));
      const known = await told();
      await site.kubectl('alice', command);
      return eventually(async () => {
        const after = await specInGit();
        if (!sameJson(after.postRenderers, before.postRenderers)) return 'patch';
        if (!sameJson(after, before)) return 'values';
        const refusal = (await told()).find((notice) => !known.includes(notice) && notice.includes('alice'));
        expect(refusal, JSON.stringify((await site.target.status()).setAside)).toBeDefined();
        console.log(`${chart.name}: ${refusal}`);
        return 'refused';
      }, 500);
    }

    await applied();
    await site.settled();
    const fixes = [];
    for (const fix of hotFixes(workload)) {
      fixes.push({ ...fix, outcome: await outcomeOf(fix, await specInGit()) });
      await applied();
    }
    const written = fixes.filter(({ outcome }) => outcome !== 'refused');
    const cells = fixes.map(({ what, outcome }) => `${what}: ${outcome}`);
    console.log(`| ${driver} | ${chart.name} ${chart.version} | ${cells.join(' | ')} |`);

    for (const [step, version] of VERSIONS.slice(1).entries()) {
      // An upgrade may leave a field that it does not know alone. So the second has to make the workload anew.
      if (step > 0) await world.call('DELETE', path);
      await site.push({ [FILE]: (await site.repo.read(FILE)).replace(VERSIONS[step], version) });
      await applied();
      const live = await world.call('GET', path);
      const kept = (step > 0 ? fixes : written).filter(({ isIn }) => isIn(live));
      expect(
        kept.map(({ what }) => what),
        `at ${version}`,
      ).toEqual(written.map(({ what }) => what));
    }
    await site.settled();
    const mirrored = (await site.repo.log()).filter(({ trailers }) => trailers['Backflow-Target']);
    expect(mirrored.map(({ author }) => author.name)).toEqual(written.map(() => 'alice'));
    expect((await site.repo.files()).sort()).toEqual(Object.keys(tool.files(namespace, url, chart)).sort());
    outcomes.push(...fixes.map(({ outcome }) => outcome));
  });
});
