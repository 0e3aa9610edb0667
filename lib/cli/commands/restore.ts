import type { Command } from 'commander';
import { listSome, Problem, timestamp } from '#core/data';
import { commitAt, restore } from '#core/mirror';
import { describeRef } from '#core/records';
import { parseObjectName, parseRestorePoint, parseTarget } from '../arguments.ts';
import { openMirror } from '../open-mirrors.ts';
import { shortCommit } from '../output/cells.ts';
import { yamlStream } from '../output/formats.ts';
import { count } from '../output/terminal.ts';
import { readAgeKeys } from '../read-files.ts';
import { RecordAccess } from '../record-access.ts';
import type { Session } from '../session.ts';
import { remoteCommand } from './define-command.ts';

interface Options {
  readonly at?: string;
  readonly ageKey?: string;
  readonly objectNamespace?: string;
}

async function run(session: Session, target: string, words: readonly string[], options: Options): Promise<void> {
  const { terminal } = session;
  const ref = parseTarget([target], session.namespace);
  const name = words.length > 0 ? parseObjectName(words) : undefined;
  const point = parseRestorePoint(options.at, Date.now());
  const ageKeys = await readAgeKeys(session, options.ageKey);
  const access = await RecordAccess.of(session);
  const { commit, documents, encrypted, faults } = await terminal.during(`Reading ${describeRef(ref)}`, async () => {
    const mirror = await openMirror(access, await access.load(ref));
    const commit = await commitAt(mirror, point);
    return { commit, ...(await restore(mirror, commit.oid, { name, namespace: options.objectNamespace, ageKeys })) };
  });
  const when = `${shortCommit(commit.oid)} (${timestamp(commit.committer.time)})`;
  const found = documents.length + encrypted.length + faults.length;
  if (found === 0) {
    const what = name ? `${name.type}/${name.name}` : 'object';
    throw new Problem('NotFound', `${describeRef(ref)} holds no ${what} at ${when}; see "backflow log"`);
  }
  if (name && found > 1) {
    throw new Problem('Usage', `${name.type}/${name.name} is in several namespaces; choose with --object-namespace`);
  }
  terminal.data(yamlStream(documents));
  if (encrypted.length > 0) terminal.warn(`Left out without --age-key: ${listSome(encrypted, 10)}`);
  for (const fault of faults) terminal.error(`Left out: ${fault}`);
  terminal.note(`${count(documents.length, 'object')} of ${describeRef(ref)} at ${when}`);
  if (faults.length > 0 || documents.length === 0) session.exitCode = 1;
}

export function addRestore(program: Command, session: Session): void {
  remoteCommand(program, {
    usage: 'restore <target> [object...]',
    summary: 'Print an earlier state in dependency order, for kubectl apply',
    examples: [
      'restore live -n shop --at 2h | kubectl apply -f -',
      'restore live -n shop --at 3f2a9c1 deployment/web',
      'restore live -n shop --at 2026-03-01T14:30:00Z --age-key key.txt',
    ],
  })
    .usage('[options] TARGET [TYPE/NAME]')
    .option('--at <time|commit>', 'a commit, a time ago such as 2h, a date or an RFC 3339 time (default: now)')
    .option('--age-key <file>', 'a private key, to decrypt Secrets (or set SOPS_AGE_KEY_FILE)')
    .option('--object-namespace <namespace>', 'only the objects in this namespace of the cluster')
    .action((target: string, words: string[], options: Options) => run(session, target, words, options));
}
