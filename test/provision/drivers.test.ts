import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parseJson } from '#core/data';
import { argoCd } from '../../functions/provision/drivers/argo-cd.ts';
import { flux } from '../../functions/provision/drivers/flux.ts';
import { lacks } from '../support/programs.ts';
import { argoStatus, fluxStatus } from '../support/provision/cd-tools.ts';
import { releaseOf } from './releases.ts';

const specsOf = (driver, ...given) => driver.render(releaseOf(...given)).map(({ spec }) => spec);
const ignoreDifferences = [{ group: 'networking.k8s.io', kind: 'Ingress', jsonPointers: ['/spec/tls'] }];

describe('Argo CD', () => {
  it('gets no empty field, which it would drop and so look like drift', () => {
    expect(specsOf(argoCd, { releaseName: 'r' }, { repo: 'oci://registry.example.com/charts' })).toEqual([
      {
        project: 'default',
        source: {
          repoURL: 'registry.example.com/charts',
          chart: 'cache',
          targetRevision: '1.2.0',
          helm: { releaseName: 'r' },
        },
        destination: { server: 'https://kubernetes.default.svc', namespace: 'default' },
        syncPolicy: { automated: { prune: true, selfHeal: true } },
      },
    ]);
  });

  it('gets the options of the catalogue', () => {
    const [{ syncPolicy }] = specsOf(argoCd, { ignoreDifferences }, { createNamespace: true, serverSideApply: true });
    expect(syncPolicy.syncOptions).toEqual([
      'CreateNamespace=true',
      'ServerSideApply=true',
      'RespectIgnoreDifferences=true',
    ]);
  });

  const [spec] = specsOf(argoCd, { values: { a: 1 } });
  const [earlier] = specsOf(argoCd, { values: { a: 2 } });
  const synced = argoStatus(spec, 'healthy');
  const outOfSync = { ...synced, sync: { ...synced.sync, status: 'OutOfSync' } };
  const failedAt = ({ source }) => ({ ...outOfSync, operationState: { phase: 'Failed', syncResult: { source } } });

  it.each([
    ['synced and healthy', synced, 'healthy'],
    ['not seen yet', undefined, 'progressing'],
    ['healthy before it is synced', outOfSync, 'progressing'],
    ['synced with earlier values', argoStatus(earlier, 'healthy'), 'progressing'],
    ['degraded with earlier values', argoStatus(earlier, 'degraded'), 'progressing'],
    ['synced to another namespace', argoStatus({ ...spec, destination: { namespace: 'x' } }, 'healthy'), 'progressing'],
    ['running its last hooks', { ...synced, operationState: { phase: 'Running' } }, 'progressing'],
    ['rolling out', { ...synced, health: { status: 'Progressing' } }, 'progressing'],
    ['failed on this spec', failedAt(spec), 'failed'],
    ['failed on an earlier spec', failedAt(earlier), 'progressing'],
  ])('that is %s', (_name, status, state) => {
    expect(argoCd.health([{ spec, status }]).state).toBe(state);
  });
});

describe('Flux', () => {
  it('gets an OCI source, the options of the catalogue, and targets that match literally', () => {
    const entry = {
      repo: 'oci://registry.example.com/charts',
      createNamespace: true,
      serverSideApply: false,
      fluxSecretName: 'pull',
    };
    const [source, release] = specsOf(flux, { ignoreDifferences, allowDegraded: true, namespace: 'cache' }, entry);
    expect(source).toMatchObject({ type: 'oci', url: entry.repo, secretRef: { name: 'pull' } });
    expect(release).toMatchObject({
      targetNamespace: 'cache',
      storageNamespace: 'cache',
      install: { createNamespace: true, serverSideApply: false, disableWait: true },
      upgrade: { serverSideApply: 'disabled', disableWait: true },
      driftDetection: {
        ignore: [{ paths: ['/spec/tls'], target: { group: 'networking\\.k8s\\.io', kind: 'Ingress' } }],
      },
    });
  });

  it('refuses to label a namespace on a remote cluster', () => {
    const spec = { destination: { name: 'edge' }, namespaceMetadata: { labels: { a: 'b' } } };
    expect(() => specsOf(flux, spec)).toThrow('remove namespaceMetadata');
  });

  const at = (observed, outcome) => ({ metadata: { generation: 2 }, status: fluxStatus(observed, outcome) });
  const withoutChart = (why) => ({
    metadata: { generation: 2 },
    status: fluxStatus(2, 'failed', `HelmChart 'flux-system/cache' is not ready: ${why}`),
  });

  it.each([
    ['ready', at(2, 'healthy'), at(2, 'healthy'), 'healthy'],
    ['ready with an earlier spec', at(2, 'healthy'), at(1, 'healthy'), 'progressing'],
    ['failed with an earlier spec', at(2, 'healthy'), at(1, 'failed'), 'progressing'],
    ['ready from an earlier source', at(1, 'healthy'), at(2, 'healthy'), 'progressing'],
    ['asking for its chart', {}, withoutChart('latest generation of object has not been reconciled'), 'progressing'],
    ['fetching its chart', {}, withoutChart('does not have an artifact'), 'progressing'],
    ['without its chart', {}, withoutChart('invalid chart reference'), 'failed'],
    ['without its source', at(2, 'failed'), at(2, 'healthy'), 'failed'],
  ])('that is %s', (_name, source, release, state) => {
    expect(flux.health([source, release]).state).toBe(state);
  });
});

it.each([undefined, 'edge'])('both drivers tell which release an object stands for, on the cluster %s', (name) => {
  for (const driver of [argoCd, flux]) {
    const spec = specsOf(driver, { destination: { name }, namespace: 'cache', releaseName: 'one' }).at(-1);
    expect(driver.identify({ spec })).toEqual({ destination: name, namespace: 'cache', releaseName: 'one' });
  }
});

describe.skipIf(lacks('helm'))('parameters', () => {
  it('mean under Flux what Helm makes of them under Argo CD', () => {
    const texts = [
      'TRUE',
      'false',
      '0',
      '007',
      '-3',
      '+4',
      '1.5',
      '9007199254740993',
      '9'.repeat(20),
      '',
      'a,b=c',
      '{a,b}',
      'C:\\x\\,',
      '$HOME $$',
    ];
    const parameters = [
      ...texts.map((value, index) => ({ name: `typed.v${index}`, value })),
      { name: 'text', value: 'true', forceString: true },
      { name: 'labels.example\\.com/a', value: 'x' },
      { name: 'hosts[1].name', value: 'b' },
      { name: 'grid[1][1]', value: 'c' },
      { name: '__proto__.a', value: 'd' },
    ];
    const values = { hosts: [{ name: 'a' }, { name: 'old', tls: true }], labels: { kept: 'yes' } };
    const [{ source }] = specsOf(argoCd, { parameters, values });

    const dir = mkdtempSync(join(tmpdir(), 'backflow-chart-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    mkdirSync(join(dir, 'templates'));
    writeFileSync(join(dir, 'Chart.yaml'), 'apiVersion: v2\nname: echo\nversion: 1.0.0\n');
    writeFileSync(join(dir, 'templates/echo.yaml'), 'seen: {{ toJson .Values }}\n');
    writeFileSync(join(dir, 'given.json'), JSON.stringify(source.helm.valuesObject));
    // Argo CD's substitution: `$$` is a dollar, and an unknown variable is empty.
    const expand = (text = '') => text.replace(/\$(\$|\w+)/g, (_all, name) => (name === '$' ? '$' : ''));
    const flags = source.helm.parameters.flatMap(({ name, value, forceString }) => [
      forceString ? '--set-string' : '--set',
      `${name}=${expand(value)}`,
    ]);
    const env = { PATH: process.env.PATH, HOME: dir };
    const output = execFileSync('helm', ['template', dir, '-f', join(dir, 'given.json'), ...flags], {
      env,
      encoding: 'utf8',
    });

    const seen = parseJson(/^seen: (.*)$/m.exec(output)[1]);
    expect(Object.entries(specsOf(flux, { parameters, values })[1].values).sort()).toEqual(Object.entries(seen).sort());
    expect([seen.typed.v0, seen.typed.v10, seen.typed.v13]).toEqual([true, 'a,b=c', '$HOME $$']);
  });
});
