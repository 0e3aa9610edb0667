import type { Command } from 'commander';
import { describeRef, KIND_NAMES, parseInput, type RecordRef, recordName } from '#core/records';
import { label, parseKind, parseNames, recordRef, spellsKind, usageError } from '../arguments.ts';
import { type FileOptions, readRecordFiles } from '../read-files.ts';
import { deleteSecret, RECOVERY_DAYS, usersOf } from '../secrets.ts';
import type { Session } from '../session.ts';
import { notFound, requestReconcile } from '../wait.ts';
import { addFileOptions, defineCommand } from './define-command.ts';

type Doomed = RecordRef | { readonly kind: 'Secret'; readonly namespace: string; readonly name: string };

async function select(session: Session, words: readonly string[], options: FileOptions): Promise<Doomed[]> {
  const { namespace } = session;
  const named = parseNames(words);
  if (options.filename ? words.length > 0 : named.length === 0) {
    throw usageError('Say what to delete, either as KIND NAME or with -f');
  }
  if (!options.filename) {
    return named.map(({ kind, name }) =>
      spellsKind(kind, 'Secret')
        ? { kind: 'Secret', namespace, name: parseInput(recordName, name, 'the name') }
        : recordRef(parseKind(kind), name, namespace),
    );
  }
  // Records go before what they refer to.
  const { records, secrets } = await readRecordFiles(session, options);
  const refs = records.map(({ ref }) => ref).sort((a, b) => KIND_NAMES.indexOf(b.kind) - KIND_NAMES.indexOf(a.kind));
  return [...refs, ...secrets.map(({ namespace, name }) => ({ kind: 'Secret' as const, namespace, name }))];
}

async function remove(session: Session, doomed: Doomed): Promise<boolean> {
  const installation = await session.installation();
  if (doomed.kind !== 'Secret') return installation.records.delete(doomed);
  const { namespace, name } = doomed;
  if (!(await deleteSecret(installation, namespace, name))) return false;
  for (const user of await usersOf(installation, namespace, name)) {
    await requestReconcile(installation, user);
    session.terminal.warn(
      `${describeRef(user)} still uses the secret ${name}; apply it again, or restore it in Secrets Manager within ${RECOVERY_DAYS} days`,
    );
  }
  return true;
}

export function addDelete(program: Command, session: Session): void {
  const command = defineCommand(program, {
    usage: 'delete [kind] [names...]',
    summary: 'Remove records or secrets; clean-up follows, and files stay in Git',
    examples: ['delete gittarget live -n shop', 'delete secret/git -n shop', 'delete -f records.yaml'],
  });
  addFileOptions(command)
    .option('--ignore-not-found', 'succeed for what is already gone')
    .action(async (kind: string | undefined, names: string[], options: FileOptions & { ignoreNotFound?: boolean }) => {
      for (const doomed of await select(session, kind === undefined ? [] : [kind, ...names], options)) {
        if (await remove(session, doomed)) session.terminal.print(`${label(doomed)} deleted`);
        else if (!options.ignoreNotFound) {
          const secret = `Secret ${doomed.namespace}/${doomed.name} does not exist; check the name and -n`;
          session.terminal.error(doomed.kind === 'Secret' ? secret : notFound(doomed).message);
          session.exitCode = 1;
        }
      }
    });
}
