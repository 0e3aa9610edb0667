import { LRUCache } from 'lru-cache';
import { digest, type JsonObject, MINUTE, Problem, stringifyJson } from '#core/data';
import { identityOf, keyOf } from '#core/manifest/kustomize';
import type { Renderer } from '#core/manifest/render';
import { emitYaml } from '#core/manifest/yaml';
import { parentOf } from '#core/paths';
import { Build, type BuiltObject } from './build.ts';
import { type Declaration, traceOrigins } from './origins.ts';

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
  declarations(): Promise<Declaration[]>;
}

const cache = /* @__PURE__ */ new LRUCache<string, Build | Problem>({ maxSize: CACHED_TEXT });

async function render(
  renderer: Renderer,
  { root, documents, read, declarations }: BuildInputs,
): Promise<BuiltObject[]> {
  const files = await read();
  for (const [path, values] of documents)
    files.set(path, Buffer.from(values.map((value) => emitYaml(value)).join('---\n')));
  const objects = (await renderer.kustomize({ files, root: parentOf(root) })).flatMap((document) => {
    const identity = identityOf(document);
    return identity ? { key: keyOf(identity), document } : [];
  });
  const origins = traceOrigins(
    objects.map(({ key }) => key),
    await declarations(),
  );
  return objects.map((object) => ({ ...object, origin: origins.get(object.key) }));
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
