import { RENDER_LIMITS, type Renderer } from './contract.ts';
import { readOutput } from './read-output.ts';
import { runKustomize } from './run-kustomize.ts';

/** Builds on this machine, with `kubectl` from `PATH`. */
export function localRenderer(): Renderer {
  return { kustomize: async (request) => readOutput(await runKustomize(request, RENDER_LIMITS), request.root) };
}
