import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { findOnPath } from '#core/manifest/render';
import { DemoRun } from '../../lib/demo/demo-run.ts';
import { provideKubernetes } from '../../lib/demo/kubernetes-programs.ts';

const PROGRAMS = ['kube-apiserver', 'etcd', 'kubectl'];
const { PATH } = process.env;
const home = process.cwd();
let dir = '';

function addProgram(folder, name, script = '') {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `#!/bin/sh\nPATH='${PATH}'\n${script}\n`, { mode: 0o755 });
}

const INSTALL = `echo "$@" >arguments; mkdir -p .tools/bin; for p in ${PROGRAMS.join(' ')}; do cp "$0" .tools/bin/$p; done`;
const provide = () => provideKubernetes(new DemoRun(dir));

beforeEach(() => {
  dir = realpathSync(mkdtempSync(join(tmpdir(), 'backflow-programs-')));
  process.chdir(dir);
  vi.stubEnv('PATH', join(dir, 'bin'));
  vi.spyOn(console, 'log').mockReturnValue();
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  process.chdir(home);
  rmSync(dir, { recursive: true });
});

it.each(['bin', '.tools/bin'])('installs nothing when the programs are in %s', async (folder) => {
  for (const program of PROGRAMS) addProgram(folder, program);
  addProgram('bin', 'micromamba', 'exit 1');
  expect(await provide()).toBeUndefined();
  expect(findOnPath('etcd')).toBe(join(dir, folder, 'etcd'));
});

it.each(['micromamba', 'mamba', 'conda'])('installs them with %s, from conda-forge alone', async (installer) => {
  addProgram('bin', installer, INSTALL);
  expect(await provide()).toBeUndefined();
  expect(readFileSync('arguments', 'utf8')).toMatch(/^create .*--override-channels --channel conda-forge kubernetes/);
  expect(findOnPath('kube-apiserver')).toBe(join(dir, '.tools/bin/kube-apiserver'));
});

it('adds to an environment that is already there', async () => {
  mkdirSync('.tools/conda-meta', { recursive: true });
  addProgram('bin', 'conda', INSTALL);
  await provide();
  expect(readFileSync('arguments', 'utf8')).toMatch(/^install /);
});

it.each([
  ['echo nothing provides etcd >&2; exit 1', /^conda could not install.*nothing provides etcd/s],
  ['exit 0', /^conda ended without installing kube-apiserver/],
])('gives the reason when the installer does "%s"', async (script, reason) => {
  addProgram('bin', 'conda', script);
  expect(await provide()).toMatch(reason);
});
