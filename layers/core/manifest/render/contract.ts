import { type JsonObject, Problem } from '#core/data';

export interface BuildRequest {
  /** By repository path. */
  readonly files: ReadonlyMap<string, Buffer>;
  /** The directory of the kustomization to build; `''` is the top. */
  readonly root: string;
}

export interface Renderer {
  /**
   * The objects as kustomize prints them, in order. A build that fails or passes a limit is a `Problem` with the
   * reason `BuildFailed`.
   */
  kustomize(request: BuildRequest): Promise<JsonObject[]>;
}

export const MIB = 1024 * 1024;

export const RENDER_LIMITS = {
  files: 20_000,
  inputBytes: 64 * MIB,
  outputBytes: 32 * MIB,
  memoryBytes: 1536 * MIB,
  timeMs: 30_000,
};
export type RenderLimits = Readonly<typeof RENDER_LIMITS>;

export function buildFailed(root: string, cause: string): Problem<'BuildFailed'> {
  return new Problem('BuildFailed', `kustomize cannot build ${root || 'the top folder'}: ${cause}`);
}

export function checkSize({ files, root }: BuildRequest, limits: RenderLimits): void {
  if (files.size > limits.files) throw buildFailed(root, `it reads more than ${limits.files} files; split the folder`);
  let bytes = 0;
  for (const content of files.values()) bytes += content.length;
  if (bytes > limits.inputBytes) {
    throw buildFailed(root, `its files hold more than ${limits.inputBytes / MIB} MiB; split the folder`);
  }
}
