import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { messageOf } from '#core/data';
import { findOnPath } from '#core/manifest/render';
import type { DemoRun } from './demo-run.ts';

const PROGRAMS = ['kube-apiserver', 'etcd', 'kubectl'];
const INSTALLERS = ['micromamba', 'mamba', 'conda'];
const PACKAGES = ['kubernetes-server=1.34', 'kubernetes-client=1.34', 'etcd'];
const PREFIX = '.tools';

const missingPrograms = (): string[] => PROGRAMS.filter((program) => !findOnPath(program));

/** Gets the API server, etcd and kubectl onto `PATH`, installing them if need be. Gives the reason if it cannot. */
export async function provideKubernetes(demoRun: DemoRun): Promise<string | undefined> {
  const prefix = resolve(PREFIX);
  if (missingPrograms().length > 0) process.env.PATH = join(prefix, 'bin') + delimiter + process.env.PATH;
  const missing = missingPrograms();
  if (missing.length === 0) return undefined;

  const installer = INSTALLERS.find(findOnPath);
  if (!installer) return `PATH has no ${missing.join(', ')}, and no micromamba, mamba or conda to install with.`;
  console.log(`Installing a Kubernetes API server from conda-forge into ${PREFIX} with ${installer}, this once...`);
  const verb = existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create';
  const source = ['--override-channels', '--channel', 'conda-forge'];
  try {
    await demoRun.run(installer, [verb, '--yes', '--quiet', '--prefix', prefix, ...source, ...PACKAGES]);
  } catch (error) {
    return `${installer} could not install the API server. ${messageOf(error).trim()}`;
  }
  const [absent] = missingPrograms();
  return absent && `${installer} ended without installing ${absent}; remove ${PREFIX} and try again.`;
}
