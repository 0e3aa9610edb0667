import { deflateRawSync, inflateRawSync } from 'node:zlib';
import * as z from 'zod';
import { digest, tryReading } from '#core/data';
import type { FileTree } from '#core/git';
import { isWithin, normalizeFolder, type Placement } from '#core/paths';
import type { FolderOptions } from './contract.ts';
import { Exclusions } from './exclusions.ts';
import { type Changes, Files } from './files.ts';
import { attributeFilesAbove, Filters } from './filters.ts';
import { type Findings, findingsSchema } from './findings.ts';
import { type Graph, loadGraph } from './graph.ts';
import { Locations, packedLocationsSchema } from './locations.ts';
import { PathCases } from './path-cases.ts';
import { type Scan, scanFolder } from './scan.ts';

const SUMMARY_PREFIX = 'v1.';
const MAX_SUMMARY_LENGTH = 100_000;
const MAX_INFLATED_BYTES = 32 * 1024 * 1024;

/** What is stored of a `Catalog`. */
const summarySchema = z.object({
  folder: z.string(),
  /** From `inputsDigest`. Once that changes, only `claims` is still used. */
  state: z.string(),
  /** `Catalog.assumedNamespaces`. */
  claims: z.array(z.tuple([z.string(), z.string()])),
  facts: findingsSchema,
  locations: packedLocationsSchema,
  /** The paths that are not in lower case, unless `locations` implies them. */
  spellings: z.array(z.string()),
});
type Summary = z.infer<typeof summarySchema>;

/** A digest of everything that a scan depends on: the folder, the files and attributes outside it, and the right to read. */
async function inputsDigest(
  tree: FileTree,
  folder: string,
  outside: readonly string[],
  mayRead: (path: string) => boolean,
): Promise<string> {
  const state: unknown[] = [
    await tree.directoryId(folder),
    await attributeFilesAbove(tree, folder, outside.filter(mayRead)),
  ];
  for (const path of outside) state.push(mayRead(path) && ((await tree.stat(path)) ?? null));
  return digest(state);
}

function encodeSummary(summary: Summary): string | undefined {
  const text = SUMMARY_PREFIX + deflateRawSync(JSON.stringify(summary)).toString('base64');
  return text.length < MAX_SUMMARY_LENGTH ? text : undefined;
}

/** `undefined` for a summary that is damaged or of another version. */
function decodeSummary(text: string | undefined): Summary | undefined {
  if (!text?.startsWith(SUMMARY_PREFIX)) return undefined;
  const packed = Buffer.from(text.slice(SUMMARY_PREFIX.length), 'base64');
  const unpack = (): string => inflateRawSync(packed, { maxOutputLength: MAX_INFLATED_BYTES }).toString();
  return tryReading(() => summarySchema.parse(JSON.parse(unpack())));
}

/** What comes from either a scan or a summary. A summary has no graph, and only the paths not in lower case. */
type Known = Pick<Scan, 'findings' | 'locations' | 'paths'> & { readonly graph?: Graph };

type Basics = Pick<Catalog, 'files' | 'folder' | 'mayRead' | 'assumedNamespaces'>;

/** What is known about an open folder, from a scan or from a summary, kept up to date through edits. */
export class Catalog {
  readonly files: Files;
  readonly folder: string;
  readonly mayRead: (path: string) => boolean;
  /** The namespace that each document without one was written for, by `group/kind/name`. */
  readonly assumedNamespaces: Map<string, string>;
  readonly placement: Placement;
  readonly namespaces: readonly string[] | undefined;
  readonly findings: Findings;
  readonly exclusions: Exclusions;
  readonly filters: Filters;
  readonly pathCases: PathCases;
  locations: Locations;
  #graph: Graph | undefined;

  private constructor({ files, folder, mayRead, assumedNamespaces }: Basics, options: FolderOptions, known: Known) {
    this.files = files;
    this.folder = folder;
    this.mayRead = mayRead;
    this.assumedNamespaces = assumedNamespaces;
    this.placement = options.placement ?? {};
    this.namespaces = options.namespaces;
    this.findings = known.findings;
    this.exclusions = new Exclusions(known.findings);
    this.filters = new Filters(known.findings);
    this.pathCases = new PathCases(known.paths);
    this.locations = known.locations;
    this.#graph = known.graph;
  }

  static async open(tree: FileTree, options: FolderOptions): Promise<Catalog> {
    const folder = normalizeFolder(options.path);
    const mayRead = (path: string): boolean => isWithin(folder, path) || options.mayRead(path);
    const decoded = decodeSummary(options.summary);
    const summary = decoded?.folder === folder ? decoded : undefined;
    const basics = { files: new Files(tree), folder, mayRead, assumedNamespaces: new Map(summary?.claims) };
    if (!summary || summary.state !== (await inputsDigest(tree, folder, summary.facts.outside, mayRead))) {
      return new Catalog(basics, options, await scanFolder(basics.files, folder, mayRead));
    }
    const locations = new Locations(summary.locations);
    return new Catalog(basics, options, { findings: summary.facts, locations, paths: summary.spellings });
  }

  async graph(): Promise<Graph> {
    this.#graph ??= await loadGraph(this, this.folder, this.findings.kustomizations);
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
    for (const [path, file] of changes) if (file) this.pathCases.add(path);
  }

  async summary(): Promise<string | undefined> {
    const implied = new Set<string>();
    const locations = this.locations.pack(implied);
    return encodeSummary({
      folder: this.folder,
      state: await inputsDigest(this.files.tree, this.folder, this.findings.outside, this.mayRead),
      claims: [...this.assumedNamespaces],
      facts: this.findings,
      locations,
      spellings: this.pathCases.paths.filter((path) => !implied.has(path)),
    });
  }
}
