import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Problem } from '#core/data';
import { checkReferences } from './check-references.ts';
import { type BuildRequest, buildFailed, checkSize, folderTooLarge, type RenderLimits } from './contract.ts';
import { explainFailure } from './explain-failure.ts';
import { findOnPath } from './on-path.ts';
import { describeLimit, inTemporaryDirectory, runTool } from './run-tool.ts';

function writeFiles({ files, root }: BuildRequest, directory: string): void {
  for (const [path, content] of files) {
    try {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      // Where the file system ignores case, a file must not replace one that was checked.
      writeFileSync(join(directory, path), content, { flag: 'wx' });
    } catch (error) {
      const code = error instanceof Error && 'code' in error ? error.code : undefined;
      if (code !== 'EEXIST' && code !== 'ENOTDIR' && code !== 'ENAMETOOLONG') throw error;
      throw buildFailed(root, `the name ${path} is too long, or clashes with another file's; rename it`);
    }
  }
}

/** What `kubectl kustomize`, from `PATH`, prints for a request. It is built in a directory of its own. */
export async function runKustomize(request: BuildRequest, limits: RenderLimits): Promise<Buffer> {
  const { files, root } = request;
  const kubectl = findOnPath(process.platform === 'win32' ? 'kubectl.exe' : 'kubectl');
  if (!kubectl)
    throw new Problem('KubectlMissing', 'kubectl builds kustomizations, and is not on the PATH; install it');
  checkSize(files, limits, folderTooLarge(root));
  checkReferences(request);
  return inTemporaryDirectory(async (temporary) => {
    const directory = join(temporary, 'repository');
    writeFiles(request, directory);
    const args = ['kustomize', '--load-restrictor', 'LoadRestrictionsNone', join(directory, root)];
    // With no PATH, kustomize finds no git. With no HOME, kubectl looks in its directory for .kube/kuberc, which can
    // add flags, so that is not the repository's.
    const end = await runTool({ program: kubectl, args, directory: temporary }, limits);
    if (end.type === 'output') return end.output;
    if (end.type === 'error') throw buildFailed(root, explainFailure(end.stderr, directory));
    const orFewerAliases = end.limit === 'memoryBytes' ? ', or use fewer aliases' : '';
    throw buildFailed(root, `${describeLimit(end.limit, limits)}; split the folder${orFewerAliases}`);
  });
}
