import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Problem } from '#core/data';
import { checkReferences } from './check-references.ts';
import { type BuildRequest, buildFailed, checkSize, MIB, type RenderLimits } from './contract.ts';
import { explainFailure } from './explain-failure.ts';
import { findOnPath } from './on-path.ts';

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

/** Only Linux holds a process to a limit on its memory, and Node has no option that sets one. */
function withMemoryLimit(program: string, args: string[], bytes: number): [string, string[]] {
  if (process.platform !== 'linux') return [program, args];
  return ['/bin/sh', ['-c', `ulimit -d ${bytes / 1024}; exec "$0" "$@"`, program, ...args]];
}

function run(kubectl: string, request: BuildRequest, directory: string, limits: RenderLimits): Promise<Buffer> {
  const args = ['kustomize', '--load-restrictor', 'LoadRestrictionsNone', join(directory, request.root)];
  const options = {
    // With no PATH, kustomize finds no git. Collecting garbage later saves a third of a build's time.
    env: { GOGC: '400', GOMEMLIMIT: String(limits.memoryBytes / 2) },
    // With no HOME, kubectl looks here for .kube/kuberc, which can add flags.
    cwd: dirname(directory),
    encoding: 'buffer',
    timeout: limits.timeMs,
    maxBuffer: limits.outputBytes,
    killSignal: 'SIGKILL',
  } as const;
  return new Promise((resolve, reject) => {
    execFile(...withMemoryLimit(kubectl, args, limits.memoryBytes), options, (error, stdout, stderr) => {
      const fail = (cause: string): void => reject(buildFailed(request.root, cause));
      const said = stderr.toString();
      if (!error) resolve(stdout);
      else if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') {
        fail(`it gives more than ${limits.outputBytes / MIB} MiB; split the folder`);
      } else if (error.killed) fail(`it takes more than ${limits.timeMs / 1000} s; split the folder`);
      else if (/^(fatal error|runtime).*(out of memory|cannot allocate memory)/m.test(said)) {
        fail(`it needs more than ${limits.memoryBytes / MIB} MiB of memory; split the folder, or use fewer aliases`);
      } else if (error.code === 1 || error.code === 2) fail(explainFailure(said, directory));
      else reject(new Error(`${kubectl} did not run: it ended with ${error.signal ?? error.code}`));
    });
  });
}

/** What `kubectl kustomize`, from `PATH`, prints for a request. It is built in a directory of its own. */
export async function runKustomize(request: BuildRequest, limits: RenderLimits): Promise<Buffer> {
  const kubectl = findOnPath(process.platform === 'win32' ? 'kubectl.exe' : 'kubectl');
  if (!kubectl)
    throw new Problem('KubectlMissing', 'kubectl builds kustomizations, and is not on the PATH; install it');
  checkSize(request, limits);
  checkReferences(request);
  const temporary = realpathSync(mkdtempSync(join(tmpdir(), 'backflow-build-')));
  try {
    const directory = join(temporary, 'repository');
    writeFiles(request, directory);
    return await run(kubectl, request, directory, limits);
  } finally {
    rmSync(temporary, { recursive: true, force: true });
  }
}
