import { collect } from '#core/data';
import type { TreeFile } from '#core/git';
import {
  identityAfter,
  KUSTOMIZATION_FILES,
  type Layer,
  notModelledAt,
  type Route,
  unknownObjectsReason,
} from '#core/manifest/kustomize';
import { baseName, isWithin, parentOf } from '#core/paths';
import type { FolderDocument } from './contract.ts';
import { Exclusions, IGNORE_FILE } from './exclusions.ts';
import type { Files } from './files.ts';
import { ATTRIBUTES_FILE, attributeFilesAbove, Filters } from './filters.ts';
import type { Findings } from './findings.ts';
import { type Graph, loadGraph } from './graph.ts';
import { identify } from './identify.ts';
import { Locations } from './locations.ts';

const MANIFEST_FILE = /\.(yaml|yml|json)$/;

export interface Scan {
  readonly findings: Findings;
  readonly graph: Graph;
  readonly locations: Locations;
  /** Every file of the folder. */
  readonly paths: string[];
  /** What plain files declare. Kustomize may drop an object, so those that pass through it are not here. */
  readonly plain: FolderDocument[];
}

const rootOf = (route: Route): string => route.layers.at(-1)?.file ?? '';

function noteGenerators(findings: Findings, layer: Layer, route: Route): void {
  const { settings } = layer;
  for (const [field, kind] of [
    ['configMapGenerator', 'ConfigMap'],
    ['secretGenerator', 'Secret'],
  ] as const) {
    for (const { name, namespace, options } of settings[field]) {
      const built = identityAfter({ group: '', version: 'v1', kind, namespace: namespace ?? '', name }, route);
      const object = { root: rootOf(route), kind, namespace: built.namespace, message: notModelledAt(layer, field) };
      findings.generated.push({ ...object, name: built.name });
      const hashed = !options?.disableNameSuffixHash && !settings.generatorOptions?.disableNameSuffixHash;
      if (hashed || built.name !== name) findings.renamed.push({ ...object, name });
    }
  }
}

function noteLayer(findings: Findings, graph: Graph, layer: Layer): void {
  if (layer.broken) findings.problems.push(layer.broken);
  for (const message of [...layer.missing, ...layer.unreadable]) {
    findings.problems.push({ path: layer.file, line: layer.lines.get('resources'), message });
  }
  const message = unknownObjectsReason(layer);
  for (const route of graph.routesFrom(layer)) {
    noteGenerators(findings, layer, route);
    // Kustomize leaves the namespaces of a chart's objects as the chart gave them.
    const namespaced = layer.settings.helmCharts.length > 0 ? [] : route.steps;
    const namespace = namespaced.findLast(({ settings }) => settings.namespace)?.settings.namespace ?? '';
    if (message) findings.opaque.push({ namespace, layers: route.steps.map(({ file }) => file), message });
  }
}

/** A layer's own file and its patches. */
function noteFilteredInputs(findings: Findings, filters: Filters, { file, broken, patches }: Layer): void {
  for (const path of new Set([file, broken?.path, ...patches.map((patch) => patch.path)])) {
    if (path && filters.reason(path)) findings.filtered.push({ path, hidden: path === broken?.path });
  }
}

async function textsByDirectory(files: Files, entries: readonly TreeFile[]): Promise<[string, string][]> {
  return (await collect(files.read(entries))).map(([{ path }, { content }]) => [parentOf(path), content.toString()]);
}

/** Lists a folder and finds the identity of every document that it builds. */
export async function scanFolder(files: Files, folder: string, mayRead: (path: string) => boolean): Promise<Scan> {
  const listed = await files.tree.list(folder);
  const regular = listed.filter(({ type }) => type === 'file');
  const named = (names: readonly string[]): TreeFile[] => regular.filter(({ path }) => names.includes(baseName(path)));
  const findings: Findings = {
    ignoreFiles: await textsByDirectory(files, named([IGNORE_FILE])),
    attributeFiles: [],
    filtered: [],
    charts: named(['Chart.yaml']).map(({ path }) => parentOf(path)),
    kustomizations: [],
    broken: [],
    problems: [],
    outside: [],
    opaque: [],
    templated: [],
    generated: [],
    renamed: [],
  };
  const exclusions = new Exclusions(findings);
  // A kustomization that is ignored by name still decides what its directory builds.
  findings.kustomizations = named(KUSTOMIZATION_FILES)
    .map(({ path }) => path)
    .filter((path) => parentOf(path) === folder || !exclusions.reason(`${parentOf(path)}/`));

  const outside = new Set<string>();
  const trackedMayRead = (path: string): boolean => {
    if (!isWithin(folder, path)) outside.add(path);
    return mayRead(path);
  };
  const graph = await loadGraph({ files, mayRead: trackedMayRead }, folder, findings.kustomizations);
  findings.outside = [...outside];
  // Attributes hold for a folder whether or not its target was granted the files that set them.
  const above = await attributeFilesAbove(files.tree, folder, findings.outside.filter(mayRead));
  findings.attributeFiles = await textsByDirectory(files, [...above, ...named([ATTRIBUTES_FILE])]);
  const filters = new Filters(findings);
  const wanted = new Map<string, TreeFile>();
  for (const layer of graph.layers.values()) {
    noteLayer(findings, graph, layer);
    noteFilteredInputs(findings, filters, layer);
    for (const path of layer.members) {
      const entry = await files.tree.stat(path);
      if (entry) wanted.set(path, entry);
    }
  }
  for (const entry of regular) {
    const { path } = entry;
    if (!MANIFEST_FILE.test(path) || KUSTOMIZATION_FILES.includes(baseName(path)) || exclusions.reason(path)) continue;
    if (graph.routesOf(path).length > 0) wanted.set(path, entry);
  }

  const locations = new Locations();
  const plain: FolderDocument[] = [];
  for (const [path, { identities, broken }] of await identify(files, [...wanted.values()])) {
    for (const route of graph.routesOf(path)) {
      const renamer = route.steps.find(({ settings }) => settings.namePrefix || settings.nameSuffix);
      for (const identity of identities) {
        const built = identityAfter(identity, route);
        locations.add(built, path);
        if (`${built.namespace}/${built.name}`.includes('${')) findings.templated.push({ ...built, path });
        if (route.layers.length === 0) plain.push({ ...identity, path });
        if (!renamer) continue;
        const message = notModelledAt(renamer, renamer.settings.namePrefix ? 'namePrefix' : 'nameSuffix');
        const { kind, name } = identity;
        findings.renamed.push({ root: rootOf(route), kind, namespace: built.namespace, name, message });
      }
    }
    if (!filters.reason(path)) {
      if (broken) findings.broken.push({ ...broken, path });
    } else if (!isWithin(folder, path) || !exclusions.reason(path)) {
      findings.filtered.push({ path, hidden: identities.length === 0 });
    }
  }
  for (const list of [findings.broken, findings.filtered]) list.sort((a, b) => (a.path < b.path ? -1 : 1));
  return { findings, graph, locations, plain, paths: listed.map(({ path }) => path) };
}
