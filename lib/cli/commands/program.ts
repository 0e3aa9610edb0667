import { Command, CommanderError } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { type ProcessIo, Session } from '../session.ts';
import { addApply } from './apply.ts';
import { addBlame } from './blame.ts';
import { addCommit } from './commit.ts';
import { addConnect } from './connect.ts';
import { addAwsOptions, addNamespaceOption } from './define-command.ts';
import { addDelete } from './delete.ts';
import { addDescribe } from './describe.ts';
import { addDev } from './dev.ts';
import { addDiff } from './diff.ts';
import { addDoctor } from './doctor.ts';
import { addExport } from './export.ts';
import { addGet } from './get.ts';
import { addLog } from './log.ts';
import { addPrune } from './prune.ts';
import { addReconcile } from './reconcile.ts';
import { addRestore } from './restore.ts';
import { addRetry } from './retry.ts';
import { addScan } from './scan.ts';
import { addSchema } from './schema.ts';
import { addStatus } from './status.ts';
import { addValidate } from './validate.ts';
import { addWait } from './wait.ts';

const GROUPS = {
  'Setting up:': [addScan, addConnect, addDoctor, addValidate, addSchema, addDev],
  'Who changed what:': [addStatus, addLog, addBlame, addDiff, addRestore],
  'Records:': [addApply, addGet, addDescribe, addWait, addDelete, addExport],
  'Targets:': [addReconcile, addCommit, addRetry, addPrune],
};

export function createProgram(session: Session): Command {
  const { stdout, stderr } = session.io;
  const program = new Command('backflow')
    .description('Every Kubernetes API change as a Git commit by the person who made it.')
    .version(manifest.version, '-V, --version', "print this command's version")
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ writeOut: (text) => stdout.write(text), writeErr: (text) => stderr.write(text) })
    .showHelpAfterError('(add --help for the options and examples)')
    .helpCommand('help [command]', 'Show the options and examples of a command')
    .hook('preAction', (_program, command) => session.configure(command.optsWithGlobals()));
  addAwsOptions(addNamespaceOption(program));
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of commands) add(program, session);
  }
  return program;
}

/** Runs the arguments that follow `backflow`, and gives the exit code. */
export async function runCommandLine(args: readonly string[], io: ProcessIo): Promise<number> {
  const session = new Session(io);
  try {
    await createProgram(session).parseAsync(args, { from: 'user' });
    return session.exitCode;
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) return error.exitCode;
    session.terminal.error(session.explain(error));
    return session.failureCode;
  }
}
