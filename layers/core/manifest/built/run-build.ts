import { posix } from 'node:path';
import { LRUCache } from 'lru-cache';
import { digest, itemsAt, type JsonObject, MINUTE, Problem, stringifyJson, textAt } from '#core/data';
import { identityOf, withValueAt } from '#core/manifest/kustomize';
import type { Renderer } from '#core/manifest/render';
import { emitYaml, readManifestFile } from '#core/manifest/yaml';
import { parentOf } from '#core/paths';
import { Build, type BuiltObject } from './build.ts';
import { withoutHash } from './hashes.ts';

const ORIGIN = ['metadata', 'annotations', 'config.kubernetes.io/origin'];
const ORIGIN_OPTION = 'originAnnotations';
/** Of JSON text. The parsed objects take a few times as much. */
const CACHED_TEXT = 12_000_000;
/** A build that ran out of time may succeed later. */
const FAILURE_KEPT = 5 * MINUTE;

export interface BuildInputs {
  /** The kustomization to build. */
  readonly root: string;
  /** By path, every kustomization and each file that is built in another form than Git has it. */
  readonly documents: ReadonlyMap<string, readonly JsonObject[]>;
  /** By path, the blob id of each other file. */
  readonly blobs: ReadonlyMap<string, string>;
  /** The contents of `blobs`, by path. */
  read(): Promise<Map<string, Buffer>>;
}

const cache = /* @__PURE__ */ new LRUCache<string, Build | Problem>({ maxSize: CACHED_TEXT });

function builtObject(printed: JsonObject, directory: string, keepsOrigin: boolean): BuiltObject[] {
  const identity = identityOf(printed);
  if (!identity) return [];
  const origin = readManifestFile(textAt(printed, ORIGIN) ?? '', 'yaml').documents[0]?.value;
  const maker = textAt(origin, ['configuredBy', 'kind']) ?? '';
  // A patch that replaces all annotations takes the origin with them, and is then named itself.
  const isLost = maker.endsWith('Transformer');
  const path = isLost ? undefined : (textAt(origin, ['configuredIn']) ?? textAt(origin, ['path']));
  const { version: _version, ...key } = identity;
  return [
    {
      key,
      document: keepsOrigin || origin === undefined ? printed : withValueAt(printed, ORIGIN, undefined),
      origin: path ? posix.join(directory, path) : '',
      generated: isLost ? withoutHash(key.name) !== key.name : maker !== '',
    },
  ];
}

async function render(renderer: Renderer, { root, documents, read }: BuildInputs): Promise<BuiltObject[]> {
  const files = await read();
  const [top = {}] = documents.get(root) ?? [];
  const options = itemsAt(top, ['buildMetadata']);
  const keepsOrigin = options.includes(ORIGIN_OPTION);
  const traced = { ...top, buildMetadata: keepsOrigin ? options : [...options, ORIGIN_OPTION] };
  for (const [path, values] of new Map(documents).set(root, [traced]))
    files.set(path, Buffer.from(values.map((value) => emitYaml(value)).join('---\n')));
  const directory = parentOf(root);
  const printed = await renderer.kustomize({ files, root: directory });
  return printed.flatMap((object) => builtObject(object, directory, keepsOrigin));
}

/** What the real kustomize makes of some files. A process remembers recent results, and failures too. */
export async function runBuild(renderer: Renderer, inputs: BuildInputs): Promise<Build> {
  const id = digest([inputs.root, [...inputs.documents], [...inputs.blobs]]);
  const known = cache.get(id);
  if (known instanceof Problem) throw known;
  if (known) return known;
  try {
    const objects = await render(renderer, inputs);
    const build = Build.of(objects);
    cache.set(id, build, { size: stringifyJson(objects).length });
    return build;
  } catch (error) {
    if (!(error instanceof Problem) || error.reason !== 'BuildFailed') throw error;
    const failure = new Problem(error.reason, `${inputs.root}: ${error.message}`);
    cache.set(id, failure, { size: failure.message.length, ttl: FAILURE_KEPT });
    throw failure;
  }
}
