import { type FieldPath, itemsAt, type Json, type JsonObject, matchesGlob, textAt, valueAt } from '#core/data';
import type { Folder } from '#core/manifest/folder';
import { joinPath, parentOf } from '#core/paths';
import type { ReleaseSources } from './contract.ts';
import { pathIn } from './read-layers.ts';
import { namesChart, sourcesOf, sourceTypesOf } from './release-of.ts';

/** One of an `Application`'s sources that is a chart. */
export interface ChartSource {
  readonly source: JsonObject;
  readonly index: number;
  /** Where the document has it. */
  readonly at: FieldPath;
  /** The chart's folder, if it is in this repository. */
  readonly directory: string | undefined;
  /** The `ref`s of the sources that are this repository. */
  readonly ownRefs: readonly string[];
  /** Fills in Argo CD's build environment. */
  expand(text: string): string;
}

export type FilePlace =
  { readonly type: 'repository' | 'chart'; readonly path: string } | { readonly type: 'elsewhere' };

function expander(application: JsonObject, source: JsonObject, live: JsonObject | undefined): ChartSource['expand'] {
  const revision = textAt(live, ['status', 'sync', 'revision']) ?? '';
  const environment: Json = {
    ARGOCD_APP_NAME: textAt(application, ['metadata', 'name']) ?? '',
    ARGOCD_APP_NAMESPACE: textAt(application, ['spec', 'destination', 'namespace']) ?? '',
    ARGOCD_APP_PROJECT_NAME: textAt(application, ['spec', 'project']) ?? '',
    ARGOCD_APP_REVISION: revision,
    ARGOCD_APP_REVISION_SHORT: revision.slice(0, 7),
    ARGOCD_APP_REVISION_SHORT_8: revision.slice(0, 8),
    ARGOCD_APP_SOURCE_PATH: textAt(source, ['path']) ?? '',
    ARGOCD_APP_SOURCE_REPO_URL: textAt(source, ['repoURL']) ?? '',
    ARGOCD_APP_SOURCE_TARGET_REVISION: textAt(source, ['targetRevision']) ?? '',
  };
  return (text) =>
    text.replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, (mark, braced?: string, bare?: string) =>
      mark === '$$' ? '$' : (textAt(environment, [braced ?? bare ?? '']) ?? ''),
    );
}

export async function chartSourcesOf(
  { folder, isOwnRepository }: ReleaseSources,
  application: JsonObject,
  live: JsonObject | undefined,
): Promise<ChartSource[]> {
  const isOwn = (source: JsonObject): boolean =>
    !source.chart &&
    isOwnRepository({ url: textAt(source, ['repoURL']) ?? '', revision: textAt(source, ['targetRevision']) || 'HEAD' });
  const all = sourcesOf(application);
  const ownRefs = all.flatMap(({ source }) => (isOwn(source) && textAt(source, ['ref'])) || []);
  const charts: ChartSource[] = [];
  for (const [index, { source, at }] of all.entries()) {
    const path = textAt(source, ['path']);
    const directory = path !== undefined && isOwn(source) ? pathIn('', path) : undefined;
    const hasChartFile = async (): Promise<boolean> =>
      directory !== undefined &&
      sourceTypesOf(live).length === 0 &&
      !['directory', 'kustomize', 'plugin'].some((type) => source[type]) &&
      (await folder.listFiles(directory)).includes(joinPath(directory, 'Chart.yaml'));
    if (namesChart(source) || sourceTypesOf(live)[index] === 'Helm' || (await hasChartFile()))
      charts.push({ source, index, at, directory, ownRefs, expand: expander(application, source, live) });
  }
  return charts;
}

/** Where an entry of `valueFiles` or `fileParameters` is. `$name/…` starts at the top of the source with that `ref`. */
export function resolveFile({ directory, ownRefs, expand, source }: ChartSource, entry: string): FilePlace {
  const [, ref, rest = ''] = /^\$(?!ARGOCD_|\{)([^/]+)\/(.*)$/s.exec(entry) ?? [];
  if (entry.includes('://') || (ref !== undefined && !ownRefs.includes(ref))) return { type: 'elsewhere' };
  if (ref === undefined && directory === undefined)
    return source.chart || textAt(source, ['repoURL'])?.startsWith('oci://')
      ? { type: 'chart', path: expand(entry) }
      : { type: 'elsewhere' };
  const path = ref === undefined ? pathIn(directory ?? '', expand(entry)) : pathIn('', expand(rest));
  return path === undefined ? { type: 'elsewhere' } : { type: 'repository', path };
}

function matchesLevels(glob: readonly string[], path: readonly string[]): boolean {
  // The depths in the path at which the pattern so far can end.
  let ends = [0];
  for (const level of glob) {
    ends =
      level === '**'
        ? [...path.keys(), path.length].filter((depth) => depth >= Math.min(...ends))
        : ends
            .filter((depth) => depth < path.length && matchesGlob(level, path[depth] ?? ''))
            .map((depth) => depth + 1);
  }
  return ends.includes(path.length);
}

/** The entries of `valueFiles`, each glob replaced by its matches. A file that is also named keeps that position. */
export async function valueFilesOf(folder: Folder, source: ChartSource, entries: readonly Json[]): Promise<string[]> {
  const places = entries.map(String).map((entry) => ({ entry, place: resolveFile(source, entry) }));
  const named = places.map(({ place }) => place.type === 'repository' && place.path);
  const files: string[] = [];
  for (const { entry, place } of places) {
    if (place.type !== 'repository' || !place.path.includes('*')) {
      files.push(entry);
      continue;
    }
    const top = /^\$[^/]+\//.exec(entry)?.[0] ?? '/';
    const below = await folder.listFiles(parentOf(place.path.slice(0, place.path.indexOf('*') + 1)));
    const matches = below.filter(
      (path) => matchesLevels(place.path.split('/'), path.split('/')) && !named.includes(path),
    );
    files.push(...matches.map((path) => top + path.replaceAll('$', '$$$$')));
  }
  return [...new Set(files)];
}

/** The files of this repository from which a chart gets values, its own defaults first. */
export async function valuesFilesIn(folder: Folder, source: ChartSource): Promise<string[]> {
  const entries = await valueFilesOf(folder, source, itemsAt(valueAt(source.source, ['helm']), ['valueFiles']));
  const places = [...(source.directory === undefined ? [] : ['values.yaml']), ...entries].map((entry) =>
    resolveFile(source, entry),
  );
  return places.flatMap((place) => (place.type === 'repository' ? place.path : []));
}
