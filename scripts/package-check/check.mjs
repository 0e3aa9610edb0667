// Installs the package as its users do, from `npm pack` and from a git URL, and uses each installation.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { copyFile, cp, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { root } from '../checkout.mjs';

const PATIENCE_MS = 300_000;
const ENV = {
  ...process.env,
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'local',
  AWS_SECRET_ACCESS_KEY: 'local',
  AWS_PROFILE: undefined,
  // `cdk synth` checks the same template against CloudFormation's schemas, which takes seconds.
  CDK_VALIDATION: 'false',
  // A git install would compile ssh2's optional add-ons. The package must not need them, nor Node's headers for them.
  CC: 'false',
  CXX: 'false',
  npm_config_nodedir: join(process.execPath, '../..'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
};

const readJson = async (file) => JSON.parse(await readFile(file, 'utf8'));

function run(cwd, program, args, env = {}) {
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, env: { ...ENV, ...env }, timeout: PATIENCE_MS }, (error, stdout) => {
      if (!error) return resolve(stdout);
      reject(new Error(`${error.message}\n${error.killed ? `It was stopped after ${PATIENCE_MS / 1000} s.` : stdout}`));
    });
  });
}

/** The working tree as a repository of its own, so that uncommitted work is checked and `dist` is left alone. */
async function snapshot(source) {
  const listed = await run(root, 'git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  const files = listed.split('\0').filter((file) => file && existsSync(join(root, file)));
  await Promise.all(files.map((file) => cp(join(root, file), join(source, file))));
  const settings = ['user.name=check', 'user.email=check@example.com', 'commit.gpgSign=false'];
  const git = (...args) => run(source, 'git', [...settings.flatMap((setting) => ['-c', setting]), ...args]);
  await git('init', '--quiet');
  await git('add', '--all');
  await git('commit', '--quiet', '--no-verify', '--message', 'Snapshot');
}

async function pack(source) {
  await symlink(join(root, 'node_modules'), join(source, 'node_modules'));
  const output = await run(source, 'npm', ['pack', '--silent']);
  return join(source, output.trim().split('\n').at(-1));
}

async function checkConstruct(dir) {
  const { dependencies, peerDependencies } = await readJson(join(dir, 'node_modules/backflow/package.json'));
  for (const name of ['aws-cdk-lib', 'constructs'])
    assert(peerDependencies?.[name] && !dependencies[name], `${name} must be a peer dependency, and only that`);
  await copyFile(new URL('user-app.ts', import.meta.url), join(dir, 'app.ts'));
  const nodeTypes = ['--typeRoots', join(root, 'node_modules/@types'), '--types', 'node'];
  await run(dir, join(root, 'node_modules/.bin/tsc'), ['--strict', '--module', 'nodenext', ...nodeTypes, 'app.ts']);
  await run(dir, process.execPath, ['app.js']);
  const { Resources } = await readJson(join(dir, 'cdk.out/Mine.template.json'));
  const commit = Object.values(Resources).find(({ Properties }) => Properties?.FunctionName === 'mine-commit');
  assert(commit, 'the template has no commit function');
  const asset = `asset.${commit.Properties.Code.S3Key.replace('.zip', '')}`;
  assert(existsSync(join(dir, 'cdk.out', asset, 'index.mjs')), "the commit function's code was not staged");
  const render = Object.values(Resources).find(({ Properties }) => Properties?.FunctionName === 'mine-render');
  const [layer, tools] = render.Properties.Layers.map(({ Ref }) => Resources[Ref]);
  assert(existsSync(join(dir, 'cdk.out', `asset.${tools.Properties.Content.S3Key}`)), 'kubectl was not staged');
  await checkNotices(join(dir, 'cdk.out', `asset.${layer.Properties.Content.S3Key.replace('.zip', '')}`));
}

async function checkNotices(folder) {
  assert.match(await readFile(join(folder, 'THIRD-PARTY-NOTICES.txt'), 'utf8'), /^isomorphic-git \d/m);
}

/** A record becomes Ready only if the command line, the local cloud and the packaged functions all work. */
async function checkCommand(dir) {
  const backflow = join(dir, 'node_modules/.bin/backflow');
  const dev = spawn(backflow, ['dev', '--dir', 'cloud'], {
    cwd: dir,
    env: ENV,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(dev, 'exit');
  try {
    const ready = join(dir, 'cloud/dev.json');
    for (const deadline = Date.now() + PATIENCE_MS; !existsSync(ready); await sleep(100))
      assert(dev.exitCode === null && Date.now() < deadline, '"backflow dev" did not become ready');
    const { env } = await readJson(ready);
    const record = { apiVersion: 'backflow/v1', kind: 'Namespace', metadata: { name: 'shop' }, spec: {} };
    await writeFile(join(dir, 'record.json'), JSON.stringify(record));
    await run(dir, backflow, ['apply', '-f', 'record.json'], env);
    await run(dir, backflow, ['wait', 'Namespace', 'shop', '--timeout', '2m'], env);
  } finally {
    dev.kill();
    await exited;
  }
}

/** Unlike `Promise.all`, it leaves nothing running when it fails. */
async function all(promises) {
  const failures = (await Promise.allSettled(promises)).filter(({ status }) => status === 'rejected');
  if (failures.length > 0) throw new Error(failures.map(({ reason }) => reason.message).join('\n'));
}

async function check(origin, dir, type, specifier) {
  try {
    await mkdir(dir);
    await writeFile(join(dir, 'package.json'), JSON.stringify({ private: true, type }));
    await run(dir, 'npm', ['install', await specifier()]);
    await all([checkConstruct(dir), checkCommand(dir), checkNotices(join(dir, 'node_modules/backflow/dist'))]);
  } catch (error) {
    throw new Error(`From ${origin}: ${error.message}`);
  }
  console.log(
    `From ${origin}: the command and the construct (type: ${type}) work, at ${Math.round(process.uptime())} s`,
  );
}

const work = await mkdtemp(join(tmpdir(), 'backflow-package-'));
try {
  const source = join(work, 'source');
  await snapshot(source);
  // `cdk init` makes a CommonJS app, so one of the two is that.
  await all([
    check('npm pack', join(work, 'packed'), 'commonjs', () => pack(source)),
    check('a git URL', join(work, 'cloned'), 'module', () => `git+${pathToFileURL(source)}`),
  ]);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await rm(work, { recursive: true, force: true });
}
