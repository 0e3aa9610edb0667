import * as z from 'zod';
import { isJsonObject, type JsonObject, listOf, mergeValues, messageOf, valueAt } from '#core/data';
import { readHelmYaml } from '#core/manifest/render';
import type { ChartBudget } from './chart-budget.ts';
import type { Chart } from './contract.ts';

type Files = ReadonlyMap<string, Buffer>;

const text = z
  .union([z.string(), z.number()])
  .nullish()
  .transform((value) => String(value ?? ''));
const dependenciesSchema = listOf(z.object({ name: z.string(), version: text, repository: text, alias: text }));
const metadataSchema = z.object({ name: z.string().min(1), version: text, dependencies: dependenciesSchema });

export type Metadata = z.infer<typeof metadataSchema>;
export type Dependency = Metadata['dependencies'][number];

/** A YAML file of maps, merged as Helm merges the documents of a values file. A missing file is empty. */
export function readMaps(content: Buffer | undefined, path: string, budget: ChartBudget): JsonObject {
  try {
    const documents = readHelmYaml(content?.toString() ?? '');
    if (documents.every(isJsonObject)) return documents.reduce(mergeValues, {});
  } catch (error) {
    throw budget.refuse(`has a ${path} that cannot be read: ${messageOf(error)}`);
  }
  throw budget.refuse(`has a ${path} that is not a map; correct it`);
}

export function metadataOf(files: Files, budget: ChartBudget): Metadata {
  const read = (path: string): JsonObject => readMaps(files.get(path), path, budget);
  const metadata = metadataSchema.safeParse({ ...read('Chart.yaml'), ...read('requirements.yaml') });
  if (metadata.success) return metadata.data;
  throw budget.refuse('lacks a Chart.yaml with a name and valid dependencies; check the path, and run helm lint');
}

/** The dependencies at the versions that the chart's lock file gives. */
export function lockedDependencies(files: Files, budget: ChartBudget): Dependency[] {
  const path = files.has('Chart.lock') ? 'Chart.lock' : 'requirements.lock';
  return dependenciesSchema.safeParse(readMaps(files.get(path), path, budget).dependencies).data ?? [];
}

/** The files of each chart in `charts`. */
export function subchartsOf(files: Files): Files[] {
  const subcharts = new Map<string, Map<string, Buffer>>();
  for (const [path, content] of files) {
    const [, directory, rest] = /^charts\/([^/_.][^/]*)\/(.+)$/s.exec(path) ?? [];
    if (directory && rest) subcharts.set(directory, (subcharts.get(directory) ?? new Map()).set(rest, content));
  }
  return [...subcharts.values()].filter((subchart) => subchart.has('Chart.yaml'));
}

/** Reads a chart's name and default values from its files. */
export function openChart(files: Files, budget: ChartBudget, depth: number = 0): Chart {
  budget.checkDepth(depth);
  const { name, version, dependencies } = metadataOf(files, budget);
  let values = readMaps(files.get('values.yaml'), 'values.yaml', budget);
  for (const subchart of subchartsOf(files).map((own) => openChart(own, budget, depth + 1))) {
    const uses = dependencies.filter((dependency) => dependency.name === subchart.name);
    for (const key of uses.length > 0 ? uses.map((use) => use.alias || use.name) : [subchart.name]) {
      const over = valueAt(values, [key]);
      values = { ...values, [key]: mergeValues(subchart.values, isJsonObject(over) ? over : {}) };
    }
  }
  return { name, version, files, values };
}
