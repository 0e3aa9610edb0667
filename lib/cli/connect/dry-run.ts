import { attempt } from '#core/data';
import { openRepository } from '#core/git';
import { previewFirstPush } from '#core/mirror';
import { firstPushLines } from '../output/first-push.ts';
import { yamlStream } from '../output/formats.ts';
import type { Session } from '../session.ts';
import { auditSteps } from './audit-setup.ts';
import { accessManifests } from './cluster-access.ts';
import { adopting, auditFiles, branchTree, type Connection, PLACEHOLDER, validateRedacted } from './connection.ts';
import { chooseNames, viewOfPlan } from './records.ts';

function printSetUp({ terminal }: Session, connection: Connection): void {
  const { plan, folder } = connection;
  const documents = validateRedacted(connection, chooseNames(plan, { items: [] }));
  terminal.data(`# For kubectl apply\n${yamlStream(accessManifests(plan))}`);
  terminal.data(`# For backflow apply\n${yamlStream(documents)}`);
  const url = `https://INGRESS/audit-webhook/${plan.namespace}.${plan.name}`;
  for (const [file, text] of Object.entries(auditFiles(connection, url, PLACEHOLDER)))
    terminal.data(`---\n# ${file}\n${text}`);
  for (const line of auditSteps(plan, folder)) terminal.print(`# ${line}`);
}

/** Prints what would be stored, and then the first push. Without the repository or the cluster it warns, and has no push. */
export async function dryRun(session: Session, given: Connection): Promise<void> {
  const { terminal, network } = session;
  validateRedacted(given, chooseNames(given.plan, { items: [] }));
  const { value: tree, issue } = await terminal.during('Reading the cluster and the repository', () =>
    attempt(async () => {
      await given.cluster.check();
      return branchTree(openRepository({ url: given.plan.url, secret: given.credential, network }), given.plan);
    }),
  );
  const connection = tree ? await adopting(session, given, tree) : given;
  printSetUp(session, connection);
  if (!tree) {
    return terminal.warn(`The first push is not shown, and the rules are those for an empty folder: ${issue?.message}`);
  }
  const { plan, cluster } = connection;
  const access = {
    destination: { provider: { spec: plan }, branch: { spec: plan } },
    network,
    connect: async () => cluster,
    mayReadNamespace: () => true,
    mayReadPath: () => true,
  };
  const preview = await terminal.during('Trying the first push', () =>
    attempt(() => previewFirstPush(viewOfPlan(plan), tree, cluster, access)),
  );
  for (const line of preview.value ? firstPushLines(preview.value) : []) terminal.print(`# ${line}`);
  for (const fault of preview.value?.faults ?? [preview.issue?.message]) terminal.warn(`Not previewed: ${fault}`);
}
