import { spawnSync } from 'node:child_process';
import { findOnPath } from '#core/manifest/render';

/** Older ones ignore `AWS_ENDPOINT_URL`, and all of version 1 does for SQS. They would call the real AWS. */
export const AWS_CLI = 'aws>=2.13';

function isInstalled(wanted: string) {
  const [program, least] = wanted.split('>=');
  if (!findOnPath(program)) return false;
  if (!least) return true;
  const args = program === 'kubectl' ? ['version', '--client'] : ['--version'];
  const { stdout } = spawnSync(program, args, { encoding: 'utf8' });
  const [version = '0'] = /\d+\.\d+/.exec(stdout) ?? [];
  return version.localeCompare(least, 'en', { numeric: true }) >= 0;
}

/**
 * For `describe.skipIf(lacks('etcd', 'kubectl>=1.33'))`. Names what is missing or too old; under CI, that is a failure.
 */
export function lacks(...programs: string[]) {
  const missing = programs.filter((program) => !isInstalled(program));
  if (missing.length === 0) return false;
  const message = `${missing.join(', ')} not found on PATH`;
  if (process.env.CI === 'true') throw new Error(`${message}, and no test may be skipped under CI`);
  process.stderr.write(`Skipping tests: ${message}\n`);
  return true;
}
