import type { FileTree } from '#core/git';
import { isWithin, normalizeFolder, type Placement } from '#core/paths';
import type { FolderOptions } from './contract.ts';
import { Exclusions } from './exclusions.ts';
import type { Facts } from './facts.ts';
import { type Changes, Files } from './files.ts';
import { type Graph, loadGraph } from './graph.ts';
import { Locations } from './locations.ts';
import { layerReader, type Scan, scanFolder } from './scan.ts';
import { Spellings } from './spellings.ts';
import { decodeSummary, encodeSummary, stateOf } from './summary.ts';

interface Known {
  readonly facts: Facts;
  readonly locations: Locations;
  readonly graph?: Graph;
  /** At least the paths that are not in lower case. */
  readonly paths: string[];
}

interface Setting {
  readonly files: Files;
  readonly folder: string;
  readonly mayRead: (path: string) => boolean;
  readonly claims: Map<string, string>;
}

/** What is known about an open folder, from a scan or from a summary, kept up to date through edits. */
export class Catalog {
  readonly files: Files;
  readonly folder: string;
  readonly mayRead: (path: string) => boolean;
  /** The namespace that each document without one was written for, by `group/kind/name`. */
  readonly claims: Map<string, string>;
  readonly placement: Placement;
  readonly namespaces: readonly string[] | undefined;
  readonly facts: Facts;
  readonly exclusions: Exclusions;
  readonly spellings: Spellings;
  locations: Locations;
  #graph: Graph | undefined;

  private constructor({ files, folder, mayRead, claims }: Setting, options: FolderOptions, known: Known) {
    this.files = files;
    this.folder = folder;
    this.mayRead = mayRead;
    this.claims = claims;
    this.placement = options.placement ?? {};
    this.namespaces = options.namespaces;
    this.facts = known.facts;
    this.exclusions = new Exclusions(known.facts);
    this.spellings = new Spellings(known.paths);
    this.locations = known.locations;
    this.#graph = known.graph;
  }

  static async open(tree: FileTree, options: FolderOptions): Promise<Catalog> {
    const folder = normalizeFolder(options.path);
    const mayRead = (path: string): boolean => isWithin(folder, path) || options.mayRead(path);
    const decoded = decodeSummary(options.summary);
    const summary = decoded?.folder === folder ? decoded : undefined;
    const setting = { files: new Files(tree), folder, mayRead, claims: new Map(summary?.claims) };
    if (!summary || summary.state !== (await stateOf(tree, folder, summary.facts.outside, mayRead))) {
      return new Catalog(setting, options, await scanFolder(setting.files, folder, mayRead));
    }
    const { facts, locations, spellings } = summary;
    return new Catalog(setting, options, { facts, locations: new Locations(locations), paths: spellings });
  }

  async graph(): Promise<Graph> {
    this.#graph ??= await loadGraph(layerReader(this.files, this.mayRead), this.folder, this.facts.kustomizations);
    return this.#graph;
  }

  /** Looks at the whole folder again, after which `locations` lists every object. */
  async rescan(): Promise<Scan> {
    const scan = await scanFolder(this.files, this.folder, this.mayRead);
    this.locations = scan.locations;
    return scan;
  }

  async apply(changes: Changes, graph: Graph): Promise<void> {
    await this.files.apply(changes);
    this.#graph = graph;
    for (const [path, file] of changes) if (file) this.spellings.add(path);
  }

  async summary(): Promise<string | undefined> {
    const explained = new Set<string>();
    const locations = this.locations.pack(explained);
    return encodeSummary({
      folder: this.folder,
      state: await stateOf(this.files.tree, this.folder, this.facts.outside, this.mayRead),
      claims: [...this.claims],
      facts: this.facts,
      locations,
      spellings: this.spellings.paths.filter((path) => !explained.has(path)),
    });
  }
}
