import { type Command, Option } from 'commander';
import { HOST_TYPES } from '#core/hosts';
import { usageError } from '../arguments.ts';
import { type ConnectOptions, connect } from '../connect/connect.ts';
import { AUDIT_SOURCES } from '../connect/plan.ts';
import type { Session } from '../session.ts';
import { remoteCommand, repeatedOption, timeoutOption } from './define-command.ts';

export function addConnect(program: Command, session: Session): void {
  remoteCommand(program, {
    usage: 'connect <arguments...>',
    summary: 'Set up a cluster and a repository: RBAC, secrets, records and audit',
    examples: [
      'connect prod https://github.com/acme/live.git -n platform --git-token-file token.txt',
      'connect prod git@github.com:acme/live.git --ssh-key deploy-key --known-hosts known_hosts --appliers',
      'connect https://github.com/acme/live.git --source-namespace shop --resources deployments,configmaps --dry-run',
      'connect prod https://github.com/acme/apps.git --path apps/prod --dry-run',
      'connect prod https://github.com/acme/apps.git --path apps/prod --git-token-file token.txt --pull-requests',
    ],
  })
    .usage('[options] [CONTEXT] URL')
    .option('--name <name>', "of the provider, the target and its rules (default: the context's)")
    .option('--dry-run', 'print everything, without secrets, and what the first push would change; change nothing')
    .addOption(timeoutOption('5m'))
    .optionsGroup('The cluster:')
    .option('--context <name>', "kubectl's context (default: the current one)")
    .option('--kubeconfig <file>', "kubectl's configuration")
    .option('--server <url>', "the API server's address as the functions reach it")
    .addOption(repeatedOption('--source-namespace <names>', "mirror only these (default: all but Kubernetes' own)"))
    .addOption(repeatedOption('--resources <names>', 'mirror only these namespaced types, in the plural'))
    .addOption(
      repeatedOption('--cluster-resources <names>', 'cluster-scoped types (default: all, or none if narrowed)'),
    )
    .addOption(repeatedOption('--age-recipient <key>', 'mirror Secrets too, encrypted to this public key'))
    .option('--appliers', 'add the rights that claims, image updates and applications need')
    .optionsGroup('The repository:')
    .option('--branch <name>', 'the branch to write (default: main, or backflow/history with a base)')
    .option('--base <name>', 'a branch to start from and follow (default with --pull-requests: main)')
    .option('--path <folder>', 'the folder to write, or an existing one to adopt (default: clusters/NAME)')
    .option('--git-token-file <file>', 'an access token or password, or - (or set BACKFLOW_GIT_TOKEN)')
    .option('--git-username <name>', "the token's user (default: the URL's, or git)")
    .option('--git-ca <file>', "the Git host's private CA")
    .option('--ssh-key <file>', 'a private key that may push')
    .option('--known-hosts <file>', "the Git host's SSH keys")
    .optionsGroup('A protected branch:')
    .addOption(
      new Option('--pull-requests [type]', 'propose changes to the base (default type: ask the host)').choices(
        HOST_TYPES,
      ),
    )
    .option('--api-token-file <file>', 'a token for the API, if not the Git one (or set BACKFLOW_API_TOKEN)')
    .option('--api-url <url>', "the host's API (default: from the repository's URL)")
    .addOption(repeatedOption('--reviewer <names>', 'ask these to review each pull request'))
    .addOption(repeatedOption('--label <names>', 'add these to each pull request'))
    .optionsGroup('Audit events:')
    .addOption(new Option('--audit <source>', 'default: eks for an EKS context, else webhook').choices(AUDIT_SOURCES))
    .option('--output-dir <folder>', "for the API server's files (default: backflow-NAME)")
    .option('--ingress-ca <file>', 'the CA of the ingress, such as the ca.pem of "backflow dev"')
    .action((words: string[], options: ConnectOptions) => {
      const [url = '', context = options.context, extra] = words.toReversed();
      if (extra !== undefined) throw usageError('Give a kubectl context and then a repository URL, or only the URL');
      return connect(session, url, { ...options, context });
    });
}
