import { RENDER_LIMITS, type Renderer } from './contract.ts';
import { readOutput } from './read-output.ts';
import { runHelm } from './run-helm.ts';
import { runKustomize } from './run-kustomize.ts';

/** Builds on this machine, with `kubectl` and `helm` from `PATH`. */
export function localRenderer(): Renderer {
  return {
    kustomize: async (request) => readOutput(await runKustomize(request, RENDER_LIMITS), request.root),
    helm: (request) => runHelm(request, RENDER_LIMITS),
  };
}
