import { type Command, Option } from 'commander';
import { duration, parseInput } from '#core/records';

export interface CommandText {
  /** Such as `get <kind> [names...]`. */
  readonly usage: string;
  readonly summary: string;
  /** Each is what follows `backflow`. */
  readonly examples: readonly string[];
}

export function addNamespaceOption(command: Command): Command {
  return command.option('-n, --namespace <namespace>', 'the namespace (or set BACKFLOW_NAMESPACE)');
}

export function addAwsOptions(command: Command): Command {
  return command
    .optionsGroup('Finding the installation:')
    .option('--profile <name>', 'the AWS profile')
    .option('--region <region>', 'the AWS region')
    .option('--stack <name>', 'the stack whose outputs describe it (default: backflow)')
    .option('--installation <name>', 'its name, which needs no stack (or set BACKFLOW_INSTALLATION)')
    .optionsGroup('Options:');
}

/** A command that needs no installation. */
export function offlineCommand(program: Command, { usage, summary, examples }: CommandText): Command {
  const lines = examples.map((example) => `  backflow ${example}`);
  return program
    .command(usage)
    .description(summary)
    .addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
}

/** A command that works on an installation. */
export function defineCommand(program: Command, text: CommandText): Command {
  return addAwsOptions(addNamespaceOption(offlineCommand(program, text)));
}

/** A command that also calls the repositories or clusters that records name. */
export function remoteCommand(program: Command, text: CommandText): Command {
  return defineCommand(program, text).option('--allow-local-remotes', 'call loopback and plain-HTTP addresses too');
}

export function allNamespacesOption(): Option {
  return new Option('-A, --all-namespaces', 'look in every namespace');
}

export function outputOption(...more: string[]): Option {
  return new Option('-o, --output <format>', 'print in this format').choices(['json', 'yaml', ...more]);
}

/** Its value is in milliseconds. */
export function timeoutOption(fallback: string): Option {
  const read = (text: string): number => parseInput(duration, text, '--timeout');
  return new Option('--timeout <duration>', 'how long to wait').argParser(read).default(read(fallback), fallback);
}

/** An option that may be repeated. Its value is a list. */
export function repeatedOption(flags: string, description: string): Option {
  return new Option(flags, description).argParser((value, earlier: string[] = []) => [...earlier, value]);
}

export function addFileOptions(command: Command): Command {
  return command
    .addOption(repeatedOption('-f, --filename <path>', 'a YAML or JSON file, a folder of them, or - (repeatable)'))
    .option('-R, --recursive', 'read subfolders too');
}
