import * as z from 'zod';
import { jsonObjectSchema, listOf, parseJson, stringifyJson, textAt, tryReading } from '#core/data';
import { emitYaml } from '#core/manifest/yaml';
import { ChartBudget } from './chart-budget.ts';
import { type ClusterSources, SECRETS, secretText } from './cluster-sources.ts';
import type { Chart } from './contract.ts';
import { metadataOf, openChart } from './open-chart.ts';
import { gunzip } from './read-archive.ts';

// A record also holds the release's values and manifest, with any Secret in them. Only the chart leaves this file.

const bytes = z
  .string()
  .nullish()
  .transform((text) => Buffer.from(text ?? '', 'base64'));
const filesSchema = listOf(z.object({ name: z.string(), data: bytes }));
const recordSchema = z.object({
  chart: z.object({
    metadata: jsonObjectSchema,
    values: jsonObjectSchema.nullish(),
    schema: bytes,
    templates: filesSchema,
    files: filesSchema,
  }),
  manifest: z.string().default(''),
});

export interface RecordedChart {
  readonly chart: Chart;
  /** Helm records no subchart, so a chart that uses one cannot be rendered from its record. */
  readonly isWhole: boolean;
}

/** The chart of a release's deployed revision, if its record can be read. */
export async function recordedChart(
  sources: ClusterSources,
  namespace: string,
  releaseName: string,
): Promise<RecordedChart | undefined> {
  if (!/^[a-z\d]([-a-z\d.]{0,51}[a-z\d])?$/.test(releaseName)) return undefined;
  const records = await sources.list(SECRETS, namespace, `owner=helm,status=deployed,name=${releaseName}`);
  const revisionOf = (index: number): number => Number(textAt(records[index], ['metadata', 'labels', 'version']));
  const newest = records[[...records.keys()].sort((a, b) => revisionOf(b) - revisionOf(a))[0] ?? 0];
  const packed = Buffer.from(secretText(newest, 'release') ?? '', 'base64');
  const budget = new ChartBudget(`of the release ${namespace}/${releaseName}`);
  const record = tryReading(() => recordSchema.parse(parseJson(gunzip(packed, budget).toString())));
  if (!record) return undefined;
  const { metadata, values, schema, templates, files: others } = record.chart;
  const files = new Map([...templates, ...others].map(({ name, data }) => [name, data]));
  files.set('Chart.yaml', Buffer.from(stringifyJson(metadata)));
  files.set('values.yaml', Buffer.from(emitYaml(values ?? {})));
  if (schema.length > 0) files.set('values.schema.json', schema);
  const usesSubchart =
    metadataOf(files, budget).dependencies.length > 0 || /^# Source: [^/\n]+\/charts\//m.test(record.manifest);
  return { chart: openChart(files, budget), isWhole: !usesSubchart };
}
