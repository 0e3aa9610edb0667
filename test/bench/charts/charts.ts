import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { mergeValues } from '#core/data';
import { helm, writeFolder } from '../../support/helm.ts';

/** A line for each chart: its folder, and after a colon any values, as in `charts/web:hooks.enabled=false,size=2`. */
export const GIVEN = (process.env.BENCH_CHARTS ?? '').split('\n').filter(Boolean);

/** The chart is installed at the first of these, and upgraded to the others. */
export const VERSIONS = ['100.0.0', '100.1.0', '100.2.0'];

const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];

function valuesOf(settings: string) {
  const nested = (setting: string) => {
    const [path, value] = setting.split('=');
    return path.split('.').reduceRight((inner, key) => ({ [key]: inner }), parse(value));
  };
  return settings.split(',').filter(Boolean).map(nested).reduce(mergeValues, {});
}

/** Packages each chart at each version, in one folder with an index. */
export async function packageCharts() {
  const home = mkdtempSync(join(tmpdir(), 'backflow-charts-'));
  const charts = [];
  for (const given of GIVEN) {
    const [folder, settings = ''] = given.split(':');
    const { name, version } = parse(readFileSync(join(folder, 'Chart.yaml'), 'utf8'));
    for (const own of VERSIONS) await helm(home, 'package', resolve(folder), `--version=${own}`);
    charts.push({ name, version, values: valuesOf(settings), archive: join(home, `${name}-${VERSIONS[0]}.tgz`) });
  }
  await helm(home, 'repo', 'index', '.');
  return {
    home,
    charts,
    /** What is edited: the first Deployment that the chart itself gives, or else its first StatefulSet or DaemonSet. */
    async workloadOf({ name, values, archive }, release: string, namespace: string) {
      writeFolder(home, { [`${name}.yaml`]: stringify(values) });
      const text = await helm(home, 'template', release, archive, `--values=${name}.yaml`, `--namespace=${namespace}`);
      const own = text.split(/^---\n/m).filter((part) => !/^# Source: [^/]+\/charts\//.test(part));
      const objects = parseAllDocuments(own.join('---\n'), { uniqueKeys: false }).map((document) => document.toJS());
      return KINDS.flatMap((kind) => objects.filter((object) => object?.kind === kind))[0];
    },
    remove: () => rmSync(home, { recursive: true }),
  };
}

export const containerOf = (workload) => workload.spec.template.spec.containers[0];

/** A tag that YAML would take for a number. */
export const fixedImage = (workload) => `${containerOf(workload).image.replace(/(:[^:/@]+)?(@.*)?$/, '')}:1.10`;

export const REPLICAS = 7;

/** Each with its `kubectl` command, and a test of whether a workload has it. */
export function hotFixes(workload) {
  const object = `${workload.kind}/${workload.metadata.name}`;
  const { name } = containerOf(workload);
  const image = fixedImage(workload);
  const fixes = {
    image: [['set', 'image', object, `${name}=${image}`], (live) => containerOf(live).image === image],
    replicas: [['scale', object, `--replicas=${REPLICAS}`], (live) => live.spec.replicas === REPLICAS],
    resources: [
      ['set', 'resources', object, `--containers=${name}`, '--limits=memory=777Mi'],
      (live) => containerOf(live).resources?.limits?.memory === '777Mi',
    ],
    environment: [
      ['set', 'env', object, `--containers=${name}`, 'HOT_FIX=on'],
      (live) => containerOf(live).env?.some((one) => one.name === 'HOT_FIX' && one.value === 'on') === true,
    ],
  };
  return Object.entries(fixes)
    .filter(([what]) => what !== 'replicas' || workload.kind !== 'DaemonSet')
    .map(([what, [command, isIn]]) => ({ what, command, isIn }));
}
