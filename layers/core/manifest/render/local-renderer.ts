import { Problem } from '#core/data';
import { RENDER_LIMITS, type Renderer } from './contract.ts';
import { findOnPath } from './on-path.ts';
import { readOutput } from './read-output.ts';
import { runKustomize } from './run-kustomize.ts';

/** Builds on this machine, with `kubectl` from `PATH`. */
export function localRenderer(): Renderer {
  return {
    async kustomize(request) {
      const kubectl = findOnPath(process.platform === 'win32' ? 'kubectl.exe' : 'kubectl');
      if (!kubectl)
        throw new Problem('KubectlMissing', 'kubectl builds kustomizations, and is not on the PATH; install it');
      return readOutput(await runKustomize(kubectl, request, RENDER_LIMITS), request.root);
    },
  };
}
